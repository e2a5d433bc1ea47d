"""The deals, moves, masks and observations of two-player Hanabi, compiled."""

import numpy as np

from environment.common.arrays import Array, Rows, below, compiled, inlined
from environment.hanabi.state import (
    CARD,
    COPIES,
    DISCARD,
    DRAWN,
    HINT_COLOUR,
    HINT_RANK,
    HINTS,
    KIND,
    LAST_TURNS,
    LIVES,
    MOVER,
    NONE,
    PLAY,
    POSSIBLE,
    RANKS,
    REFUNDED,
    SCORE,
    SCORED,
    SEAT,
    SHOWN,
    TOLD,
    TOUCHED,
    VALUE,
    Rules,
    State,
    first_action,
    kind_of,
    named_cards,
)


@compiled
def shuffle(deck: Array, streams: Array, rows: Rows) -> None:
    for row in rows:
        for place in range(deck.shape[1] - 1, 0, -1):
            other = below(streams, row, place + 1)
            deck[row, place], deck[row, other] = deck[row, other], deck[row, place]


@compiled
def deal(rules: Rules, state: State, rows: Rows) -> None:
    """Start from the deck as it lies: seat 0 takes its whole hand first."""
    deck, hands, fireworks, discards, board, last, hinted, _ = state
    for row in rows:
        fireworks[row] = discards[row] = board[row] = last[row] = hinted[row] = 0
        board[row, HINTS], board[row, LIVES] = rules.hints, rules.lives
        board[row, LAST_TURNS], last[row, SEAT] = 2, NONE
        for seat in range(2):
            for slot in range(rules.hand_size):
                _draw(rules, deck, hands, board, row, seat, slot)


@compiled
def step(
    rules: Rules, state: State, rows: Rows, first: Array, second: Array
) -> tuple[Array, Array]:
    """Make each mover's legal action. Gives the rewards [rows, seats], and which games are over."""
    deck, hands, fireworks, discards, board, last, hinted, _ = state
    rewards, is_over = np.empty((len(rows), 2)), np.empty(len(rows), np.bool_)
    for i, row in enumerate(rows):
        seat, before = board[row, MOVER], board[row, SCORE]
        action = second[i] if seat else first[i]
        kind = kind_of(rules, action)
        value = action - first_action(rules, kind)
        last[row, SEAT], last[row, KIND], last[row, VALUE] = seat, kind, value
        last[row, TOUCHED] = last[row, SCORED] = last[row, REFUNDED] = 0
        hinted[row, seat, 0] = hinted[row, seat, 1] = 0
        has_cards = board[row, DRAWN] < deck.shape[1]
        board[row, LAST_TURNS] -= not has_cards
        if kind >= HINT_COLOUR:
            board[row, HINTS] -= 1
            last[row, TOUCHED] = _hint(hands, row, 1 - seat, kind, value)
            hinted[row, seat, kind - HINT_COLOUR] = last[row, TOUCHED]
        else:
            last[row, SHOWN] = card = _take(hands, row, seat, value)
            if kind == PLAY and fireworks[row, card // RANKS] == card % RANKS:
                fireworks[row, card // RANKS] += 1
                board[row, SCORE] += 1
                last[row, SCORED] = 1
                last[row, REFUNDED] = card % RANKS == RANKS - 1 and board[row, HINTS] < rules.hints
            else:
                discards[row, card] += 1
                board[row, LIVES] -= kind == PLAY
            board[row, HINTS] += (kind == DISCARD) + last[row, REFUNDED]
        if board[row, LIVES] == 0:
            board[row, SCORE] = 0
        is_perfect = board[row, SCORE] == rules.colours * RANKS
        is_over[i] = is_perfect or board[row, LIVES] == 0 or board[row, LAST_TURNS] == 0
        if kind < HINT_COLOUR and has_cards and not is_over[i]:
            _draw(rules, deck, hands, board, row, seat, rules.hand_size - 1)
        board[row, MOVER] = NONE if is_over[i] else 1 - seat
        rewards[i, 0] = rewards[i, 1] = board[row, SCORE] - before
    return rewards, is_over


@compiled
def action_mask(rules: Rules, hands: Array, board: Array, rows: Rows, seat: int) -> Array:
    """[rows, actions]. Nothing is legal out of turn."""
    mask = np.zeros((len(rows), first_action(rules, HINT_RANK) + RANKS), np.bool_)
    for i, row in enumerate(rows):
        if board[row, MOVER] != seat:
            continue
        for slot in range(rules.hand_size):
            # A mover's hand is full, since one who could not draw has no other turn.
            mask[i, first_action(rules, DISCARD) + slot] = board[row, HINTS] < rules.hints
            mask[i, first_action(rules, PLAY) + slot] = True
            card = hands[row, 1 - seat, slot, CARD]
            if card != NONE and board[row, HINTS] > 0:
                mask[i, first_action(rules, HINT_COLOUR) + card // RANKS] = True
                mask[i, first_action(rules, HINT_RANK) + card % RANKS] = True
    return mask


def observation_parts(rules: Rules) -> dict[str, int]:
    """The sizes, in order, of the Hanabi Learning Environment's canonical encoding."""
    colours, slots, cards = rules.colours, rules.hand_size, rules.colours * RANKS
    return {
        "hand": slots * cards + 2,
        "board": len(rules.deck) - 2 * slots + cards + rules.hints + rules.lives,
        "discards": len(rules.deck),
        "last move": 2 + 4 + 2 + colours + RANKS + 2 * slots + cards + 2,
        "knowledge": 2 * slots * (cards + colours + RANKS),
    }


@compiled
def observe(rules: Rules, state: State, rows: Rows, seat: int, size: int) -> Array:
    """[rows, size]. Wherever both seats appear, the observer comes first. Room beyond the
    canonical parts is for its own last hint."""
    deck, hands, fireworks, discards, board, last, hinted, _ = state
    colours, slots, cards = rules.colours, rules.hand_size, rules.colours * RANKS
    obs = np.zeros((len(rows), size), np.float32)
    for i, row in enumerate(rows):
        out = obs[i]
        for slot in range(slots):
            if hands[row, 1 - seat, slot, CARD] != NONE:
                out[slot * cards + hands[row, 1 - seat, slot, CARD]] = 1
        at = slots * cards
        for other in range(2):
            out[at + other] = hands[row, seat ^ other, slots - 1, CARD] == NONE

        at = _count(out, at + 2, deck.shape[1] - board[row, DRAWN], deck.shape[1] - 2 * slots)
        for colour in range(colours):
            if fireworks[row, colour]:
                out[at + colour * RANKS + fireworks[row, colour] - 1] = 1
        at = _count(out, at + cards, board[row, HINTS], rules.hints)
        at = _count(out, at, board[row, LIVES], rules.lives)
        for colour in range(colours):
            for rank in range(RANKS):
                at = _count(out, at, discards[row, colour * RANKS + rank], COPIES[rank])

        kind, value, by_other = last[row, KIND], last[row, VALUE], last[row, SEAT] ^ seat
        of_hint, of_card = at + 8, at + 8 + colours + RANKS + slots
        if last[row, SEAT] != NONE:
            out[at + by_other] = 1
            # The encoding lists plays before discards, unlike the actions.
            out[at + 2 + (kind if kind >= HINT_COLOUR else 1 - kind)] = 1
            if kind >= HINT_COLOUR:
                out[at + 7 - by_other] = out[of_hint + (kind == HINT_RANK) * colours + value] = 1
                _bits(out, of_hint + colours + RANKS, last[row, TOUCHED], slots)
            else:
                out[of_card + value] = out[of_card + slots + last[row, SHOWN]] = 1
                out[of_card + slots + cards] = last[row, SCORED]
                out[of_card + slots + cards + 1] = last[row, REFUNDED]
        at = of_card + slots + cards + 2

        for other in range(2):
            for slot in range(slots):
                card, told = (
                    hands[row, seat ^ other, slot, CARD],
                    hands[row, seat ^ other, slot, TOLD],
                )
                _bits(out, at, hands[row, seat ^ other, slot, POSSIBLE], cards)
                if told >> HINT_COLOUR & 1:
                    out[at + cards + card // RANKS] = 1
                if told >> HINT_RANK & 1:
                    out[at + cards + colours + card % RANKS] = 1
                at += cards + colours + RANKS
        if at < size:
            for hint in range(2):
                _bits(out, at + hint * slots, hinted[row, seat, hint], slots)
    return obs


@inlined
def _draw(
    rules: Rules, deck: Array, hands: Array, board: Array, row: int, seat: int, slot: int
) -> None:
    hands[row, seat, slot, CARD] = deck[row, board[row, DRAWN]]
    hands[row, seat, slot, POSSIBLE] = (1 << rules.colours * RANKS) - 1
    hands[row, seat, slot, TOLD] = 0
    board[row, DRAWN] += 1


@inlined
def _take(hands: Array, row: int, seat: int, slot: int) -> int:
    """The slot's card. Newer ones move down, and leave the last slot empty."""
    card, end = hands[row, seat, slot, CARD], hands.shape[2] - 1
    for later in range(slot, end):
        for entry in range(TOLD + 1):
            hands[row, seat, later, entry] = hands[row, seat, later + 1, entry]
    hands[row, seat, end, CARD] = NONE
    hands[row, seat, end, POSSIBLE] = hands[row, seat, end, TOLD] = 0
    return card


@inlined
def _hint(hands: Array, row: int, seat: int, kind: int, value: int) -> int:
    """Tell the seat, and give the set of slots that were touched."""
    named, touched = named_cards(kind, value), 0
    for slot in range(hands.shape[2]):
        card = hands[row, seat, slot, CARD]
        if card != NONE and named >> card & 1:
            hands[row, seat, slot, POSSIBLE] &= named
            hands[row, seat, slot, TOLD] |= 1 << kind
            touched |= 1 << slot
        else:
            hands[row, seat, slot, POSSIBLE] &= ~named
    return touched


@inlined
def _count(out: Array, at: int, count: int, most: int) -> int:
    """Write a number as so many ones, and give the place after its field."""
    # An unsigned index needs no check for a negative one, so the loop becomes vector code.
    for place in range(count):
        out[np.uint64(at + place)] = 1
    return at + most


@inlined
def _bits(out: Array, at: int, bits: int, count: int) -> None:
    for place in range(count):
        out[np.uint64(at + place)] = np.int32(bits) >> np.int32(place) & 1
