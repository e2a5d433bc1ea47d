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

_COLOUR = (1 << RANKS) - 1
_Counts = tuple[int, int, int]
"""The sets of cards of which there are at least one, two and three copies."""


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
    actions = np.empty(len(rows), np.int64)
    theirs, known = np.empty((2, slots), np.int64)
    priority = np.empty(first_action(rules, HINT_RANK) + RANKS)
    for i, row in enumerate(rows):
        playable, useless, vital, unseen = _sort_cards(fireworks, discards, row)
        left = unseen[0]
        for slot in range(slots):
            card = hands[row, 1 - seat, slot, CARD]
            theirs[slot] = 0 if card == NONE else 1 << card
            known[slot] = hands[row, 1 - seat, slot, POSSIBLE] & left
            unseen = _without(unseen, theirs[slot])
        meaning, asked = _FACT, NONE
        if last[row, SEAT] != NONE and last[row, KIND] >= HINT_COLOUR:
            meaning = conventions[i, last[row, KIND] - HINT_COLOUR]
            asked = _pointed_slot(meaning, last[row, TOUCHED], slots)
        is_ending = board[row, DRAWN] == deck.shape[1]

        for slot in range(slots):
            possible = hands[row, seat, slot, POSSIBLE]
            total = _copies(unseen, possible)
            plays = _copies(unseen, possible & playable) / total
            is_junk = _copies(unseen, possible & useless) / total
            is_vital = _copies(unseen, possible & vital) / total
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

        priority[first_hint:] = -1
        for action in range(first_hint, len(priority) * (board[row, HINTS] > 0)):
            kind, touched = kind_of(rules, action), 0
            named = named_cards(kind, action - first_action(rules, kind))
            for slot in range(slots):
                touched |= (theirs[slot] & named != 0) << slot
            if touched:
                meaning = conventions[i, kind - HINT_COLOUR]
                priority[action] = _hint_priority(
                    theirs, known, named, touched, meaning, playable, useless, vital
                )
                is_preferred = kind - HINT_COLOUR == conventions[i, _PREFERRED_HINT]
                priority[action] += _PREFERENCE * (is_preferred and priority[action] > _GUESS)
        actions[i] = priority.argmax()
    return actions


@inlined
def _sort_cards(fireworks: Array, discards: Array, row: int) -> tuple[int, int, int, _Counts]:
    """The sets of cards that can be played now, that never can, and that are the last of their
    kind and still needed. Then the copies that are neither played nor discarded."""
    playable = played = one = two = three = 0
    for colour in range(fireworks.shape[1]):
        height = fireworks[row, colour]
        playable |= (1 << height & _COLOUR) << colour * RANKS
        played |= (1 << height) - 1 << colour * RANKS
        for rank in range(RANKS):
            card = colour * RANKS + rank
            copies = COPIES[rank] - discards[row, np.uint64(card)] - (rank < height)
            one |= (copies > 0) << card
            two |= (copies > 1) << card
            three |= (copies > 2) << card
    needed = 0
    for colour in range(fireworks.shape[1]):
        there = (played | one) >> colour * RANKS & _COLOUR
        # The ranks below the first one that is lost.
        needed |= (there & ~(there + 1)) << colour * RANKS
    needed &= ~played
    return playable, ~needed, needed & ~two, (one, two, three)


@inlined
def _without(counts: _Counts, cards: int) -> _Counts:
    """One copy fewer of each card in the set."""
    one, two, three = counts
    return one & ~cards | two, two & ~cards | three, three & ~cards


@inlined
def _copies(counts: _Counts, cards: int) -> int:
    return _size(counts[0] & cards) + _size(counts[1] & cards) + _size(counts[2] & cards)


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
    theirs: Array,
    known: Array,
    named: int,
    touched: int,
    meaning: int,
    playable: int,
    useless: int,
    vital: int,
) -> float:
    """How well the partner would do on hearing of the `named` cards. Each of its slots has a set
    in `theirs`, of the card that is there, and one in `known`, of those that it deems possible."""
    slots, news = len(theirs), 0.0
    sure_plays = told = 0
    # Sets in place of branches, which a processor could not predict here.
    for slot in range(slots):
        card, before = theirs[slot], known[slot]
        if card:
            after = before & (named if card & named else ~named)
            sure_plays |= card * ((before & ~playable != 0) & (after & ~playable == 0))
            told |= card * (after != before) & named
            news += (1 - _size(after) / _size(before)) / slots
    level = _USEFUL_HINT if told & vital else _IDLE_HINT
    level = _USEFUL_HINT + 1 if told & playable else level
    level = _PLAY_HINT if sure_plays & playable else level

    asked = _pointed_slot(meaning, touched, slots)
    if asked != NONE and theirs[asked]:
        card, before = theirs[asked], known[asked]
        after = before & (named if card & named else ~named)
        if meaning == _DISCARD_IT:
            if card & vital and after & ~vital:
                return _MISLEADING_HINT + 1
            if card & useless and before & ~useless:
                level = max(level, _USEFUL_HINT)
        elif card & playable:
            level = _PLAY_HINT if before & ~playable else level
        elif after & playable:
            return _MISLEADING_HINT * (1 - _size(after & playable) / _size(after))
    return level + news


@inlined
def _size(cards: int) -> int:
    size = 0
    while cards:
        cards, size = cards & cards - 1, size + 1
    return size
