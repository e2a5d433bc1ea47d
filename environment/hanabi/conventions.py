"""What a hint can be agreed to mean, and the play that follows from such an agreement.

A player decides from its own observation alone, so a network without memory can play as it does.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from environment.common.arrays import Array, Rows, compiled, inlined
from environment.hanabi.state import (
    CARD,
    COPIES,
    DRAWN,
    HINT_COLOUR,
    HINT_RANK,
    HINTS,
    KIND,
    LIVES,
    NONE,
    POSSIBLE,
    RANKS,
    SEAT,
    TOUCHED,
    Rules,
    State,
    first_action,
    kind_of,
    named_cards,
)

MEANINGS = (
    "fact",
    "discard it",
    "play newest touched",
    "play oldest touched",
    "play untouched",
    "play newest",
    "play oldest",
)
"""What a hint asks for on the very next turn, beyond the fact that it states."""
_FACT, _DISCARD_IT, _NEWEST_TOUCHED, _OLDEST_TOUCHED, _UNTOUCHED, _NEWEST, _OLDEST = range(7)
DISCARDS, PREFERENCES = ("oldest", "newest"), ("colour", "rank")
_DISCARDS_NEWEST, _PREFERRED_HINT, CONVENTION_SIZE = 2, 3, 4

# A player takes the action of the highest priority. Smaller terms order those of one level.
_ASKED_PLAY, _SURE_PLAY, _PLAY_HINT, _ASKED_DISCARD, _SAFE_DISCARD = 90.0, 80.0, 70.0, 60.0, 50.0
_USEFUL_HINT, _BLIND_DISCARD, _IDLE_HINT, _GUESS, _MISLEADING_HINT = 40.0, 30.0, 20.0, 10.0, 5.0
_GOOD_ODDS, _PREFERENCE = 0.6, 0.5


def encode(parameters: Mapping[str, Any]) -> Array:
    """[CONVENTION_SIZE], from `colour` and `rank`, which are `MEANINGS`, and the quirks."""
    meanings = [MEANINGS.index(parameters[kind]) for kind in ("colour", "rank")]
    quirks = DISCARDS.index(parameters["discards"]), PREFERENCES.index(parameters["prefers"])
    return np.array([*meanings, *quirks])


@compiled
def decide(rules: Rules, state: State, conventions: Array, rows: Rows, seat: int) -> Array:
    """The legal action, for each row in which the seat is to move, that `conventions`
    [rows, CONVENTION_SIZE] call for. The partner is taken to hold the same ones."""
    deck, hands, fireworks, discards, board, last, _, _ = state
    slots, first_hint = rules.hand_size, first_action(rules, HINT_COLOUR)
    actions, unseen = np.empty(len(rows), np.int64), np.empty(rules.colours * RANKS, np.int64)
    priority = np.empty(first_action(rules, HINT_RANK) + RANKS)
    for i, row in enumerate(rows):
        playable, useless, vital, left = _sort_cards(fireworks, discards, row, unseen)
        for slot in range(slots):
            if hands[row, 1 - seat, slot, CARD] != NONE:
                unseen[hands[row, 1 - seat, slot, CARD]] -= 1
        meaning, asked = _FACT, NONE
        if last[row, SEAT] != NONE and last[row, KIND] >= HINT_COLOUR:
            meaning = conventions[i, last[row, KIND] - HINT_COLOUR]
            asked = _pointed_slot(meaning, last[row, TOUCHED], slots)
        is_ending = board[row, DRAWN] == deck.shape[1]

        for slot in range(slots):
            possible = hands[row, seat, slot, POSSIBLE]
            plays, is_junk, is_vital = _odds(unseen, possible, playable, useless, vital)
            play, discard = _GUESS * plays, _BLIND_DISCARD + is_junk - 4 * is_vital
            if slot == asked and meaning == _DISCARD_IT:
                discard = _ASKED_DISCARD if is_vital < 1 else discard
            elif slot == asked and plays > 0:
                play = _ASKED_PLAY
            if plays == 1:
                play = max(play, _SURE_PLAY)
            elif board[row, LIVES] > 1 and plays > (0 if is_ending else _GOOD_ODDS):
                play = max(play, _SAFE_DISCARD + 1 + plays)
            if is_junk == 1:
                discard = max(discard, _SAFE_DISCARD)
            discard += (0.1 if conventions[i, _DISCARDS_NEWEST] else -0.1) * slot
            priority[slot] = discard if board[row, HINTS] < rules.hints else -1
            priority[slots + slot] = play

        for action in range(first_hint, len(priority)):
            kind = kind_of(rules, action)
            priority[action] = -1
            if board[row, HINTS] > 0:
                named = named_cards(kind, action - first_action(rules, kind))
                meaning = conventions[i, kind - HINT_COLOUR]
                priority[action] = _hint_priority(
                    hands, row, 1 - seat, named, meaning, playable, useless, vital, left
                )
                is_preferred = kind - HINT_COLOUR == conventions[i, _PREFERRED_HINT]
                priority[action] += _PREFERENCE * (is_preferred and priority[action] > _GUESS)
        actions[i] = priority.argmax()
    return actions


@inlined
def _sort_cards(
    fireworks: Array, discards: Array, row: int, unseen: Array
) -> tuple[int, int, int, int]:
    """The sets of cards that can be played now, that never can, that are the last of their kind
    and still needed, and that have copies left. `unseen` is filled with the numbers of those."""
    playable = useless = vital = left = 0
    for colour in range(fireworks.shape[1]):
        is_reachable = True
        for rank in range(RANKS):
            card, is_played = colour * RANKS + rank, rank < fireworks[row, colour]
            unseen[card] = COPIES[rank] - discards[row, card] - is_played
            is_reachable &= is_played or unseen[card] > 0
            is_needed = is_reachable and not is_played
            playable |= (rank == fireworks[row, colour]) << card
            useless |= (not is_needed) << card
            vital |= (is_needed and unseen[card] == 1) << card
            left |= (unseen[card] > 0) << card
    return playable, useless, vital, left


@inlined
def _odds(
    unseen: Array, possible: int, playable: int, useless: int, vital: int
) -> tuple[float, float, float]:
    """The probabilities that a card with these possibilities is in each of the three sets."""
    total = plays = junk = needed = 0
    for card in range(len(unseen)):
        copies = unseen[card] * (possible >> card & 1)
        total += copies
        plays += copies * (playable >> card & 1)
        junk += copies * (useless >> card & 1)
        needed += copies * (vital >> card & 1)
    return plays / total, junk / total, needed / total


@inlined
def _pointed_slot(meaning: int, touched: int, slots: int) -> int:
    """The slot that a hint which touched this set asks about, or NONE."""
    if meaning == _FACT:
        return NONE
    among = ~touched if meaning == _UNTOUCHED else -1 if meaning >= _NEWEST else touched
    takes_oldest = meaning in (_DISCARD_IT, _OLDEST_TOUCHED, _OLDEST)
    found = NONE
    for slot in range(slots):
        if among >> slot & 1 and not (takes_oldest and found != NONE):
            found = slot
    return found


@inlined
def _hint_priority(
    hands: Array,
    row: int,
    partner: int,
    named: int,
    meaning: int,
    playable: int,
    useless: int,
    vital: int,
    left: int,
) -> float:
    """How well the partner would do on hearing of the `named` cards; -1 if it has none."""
    touched, slots = 0, hands.shape[2]
    for slot in range(slots):
        card = hands[row, partner, slot, CARD]
        touched |= (card != NONE and named >> card & 1 == 1) << slot
    if not touched:
        return -1.0
    asked, level, news = _pointed_slot(meaning, touched, slots), _IDLE_HINT, 0.0
    for slot in range(slots):
        card, before = hands[row, partner, slot, CARD], hands[row, partner, slot, POSSIBLE] & left
        if card == NONE:
            continue
        after, is_playable = (
            before & (named if touched >> slot & 1 else ~named),
            playable >> card & 1,
        )
        if slot == asked and meaning == _DISCARD_IT:
            if vital >> card & 1 and after & ~vital:
                return _MISLEADING_HINT + 1
            if useless >> card & 1 and before & ~useless:
                level = max(level, _USEFUL_HINT)
        elif slot == asked and not is_playable and after & playable:
            return _MISLEADING_HINT * (1 - _size(after & playable) / _size(after))
        is_asked_to_play = slot == asked and meaning != _DISCARD_IT
        if is_playable and before & ~playable and (is_asked_to_play or not after & ~playable):
            level = _PLAY_HINT
        elif (is_playable or vital >> card & 1) and touched >> slot & 1 and after != before:
            level = max(level, _USEFUL_HINT + is_playable)
        news += (1 - _size(after) / _size(before)) / slots
    return level + news


@inlined
def _size(cards: int) -> int:
    size = 0
    while cards:
        cards, size = cards & cards - 1, size + 1
    return size
