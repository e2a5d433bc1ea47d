"""Exact values in Leduc poker, by its sequence form.

A strategy is an array [..., state, action] of probabilities over one seat's 144 information
states. Leading axes broadcast, and values are chips for a hand.
"""

import functools
from dataclasses import dataclass

import numpy as np

from environment.common.arrays import Array
from environment.leduc import rules
from environment.leduc.rules import IS_PUBLIC, MOVER, NOBODY, NODES, PUBLIC

__all__ = [
    "GAME_VALUE",
    "STATES",
    "best_fixed_strategy",
    "best_response",
    "expected_value",
    "exploitability",
    "nash_strategy",
    "regrets",
    "uniform_strategy",
]

GAME_VALUE = (-0.0856064, 0.0856064)
"""What each seat wins at an equilibrium."""
NUM_STATES = 144
_EMPTY = 3 * NUM_STATES
"""A seat's sequences of choices are numbered by their last, `3 * state + action`. This is the one
with no choice yet."""
_NASH_ITERATIONS = 1000


@dataclass(frozen=True)
class InformationStates:
    """All that one seat ever decides on, in the order of how many choices it has made before."""

    node: Array
    card: Array
    public: Array
    """0 while it lies face down."""
    parent: Array
    """The seat's own sequence that leads here."""
    legal: Array
    """[state, action]."""
    depths: list[slice]
    """The states of its first decision in a hand, of its second, and so on."""
    number: Array
    """[node, own card, public card]: the state, where the seat is to move."""
    sequence: Array
    """[node, own card, public card]: its sequence so far, at any node."""

    @classmethod
    def of(cls, seat: int) -> "InformationStates":
        depth = np.zeros(len(NODES), int)
        for at, node in enumerate(NODES[1:], 1):
            depth[at] = depth[node.parent] + (MOVER[node.parent] == seat)
        own = sorted(np.flatnonzero(seat == MOVER).tolist(), key=lambda at: depth[at])
        states = [(at, *cards) for at in own for cards in np.ndindex(3, 3 if IS_PUBLIC[at] else 1)]
        number, sequence = np.full((len(NODES), 3, 3), NOBODY), np.full((len(NODES), 3, 3), _EMPTY)
        for state, (at, card, public) in enumerate(states):
            number[at, card, public:] = state
        for at, action in np.argwhere(rules.NEXT != NOBODY).tolist():
            is_own = MOVER[at] == seat
            sequence[rules.NEXT[at, action]] = 3 * number[at] + action if is_own else sequence[at]
        nodes, cards, publics = np.transpose(states)
        edges = np.searchsorted(depth[nodes], range(depth[nodes].max() + 2)).tolist()
        parent, depths = sequence[nodes, cards, publics], list(map(slice, edges, edges[1:]))
        return cls(
            nodes, cards, publics, parent, rules.LEGAL[seat, nodes], depths, number, sequence
        )

    def observations(self, seat: int) -> Array:
        """[state, 27] float32."""
        cards = np.stack([self.card, self.card, self.public], 1)
        return rules.observe(cards, self.node, np.arange(NUM_STATES), seat)


STATES = (InformationStates.of(0), InformationStates.of(1))


def uniform_strategy(seat: int) -> Array:
    return _normalised(seat, np.zeros((NUM_STATES, 3)))


def expected_value(seat: int, strategy: Array, other: Array) -> Array:
    """[...]: what the seat wins with its strategy against the other seat's."""
    return np.asarray((reach(seat, strategy) * gains(seat, other)).sum(-1))


def best_response(seat: int, other: Array) -> tuple[Array, Array]:
    """The seat's best pure strategy against the other seat's, and its value."""
    return respond(seat, gains(seat, other))


def best_fixed_strategy(seat: int, others: Array) -> tuple[Array, Array]:
    """The strategy with the best mean value against [..., peers, state, action], and that mean."""
    return respond(seat, gains(seat, others).mean(-2))


def exploitability(seat: int, strategy: Array) -> Array:
    """[...]: how much less than its equilibrium value the seat wins against a best response.
    OpenSpiel's figure of that name is the mean over both seats."""
    return np.asarray(GAME_VALUE[seat] + best_response(1 - seat, strategy)[1])


def regrets(seat: int, other: Array) -> Array:
    """[..., state, action]: the chips that the action gives up beside the best one, given that
    the state has come about against the other seat's strategy."""
    states, values = STATES[seat], _action_values(seat, gains(seat, other))
    at, card, public = states.node[:, None], states.card[:, None], states.public[:, None]
    held, chance = np.arange(3), _deal_chances()
    chance = np.where(IS_PUBLIC[at], chance[card, held, public], chance.sum(PUBLIC)[card, held])
    arrival = (
        chance * reach(1 - seat, other)[..., STATES[1 - seat].sequence[at, held, public]]
    ).sum(-1)
    lost = np.where(states.legal, values.max(-1, keepdims=True) - values, 0)
    return np.asarray(lost / np.maximum(arrival, 1e-12)[..., None])


def nash_strategy(seat: int) -> Array:
    """[state, action]: an equilibrium, to within a thousandth of a chip."""
    return _solve()[seat].copy()


def reach(seat: int, strategy: Array) -> Array:
    """[..., sequence]: the probability that the seat makes all of these choices."""
    states, plan = STATES[seat], np.ones((*strategy.shape[:-2], NUM_STATES + 1, 3))
    flat = plan.reshape(*plan.shape[:-2], -1)
    for depth in states.depths:
        plan[..., depth, :] = flat[..., states.parent[depth], None] * strategy[..., depth, :]
    return flat[..., : _EMPTY + 1]


def gains(seat: int, other: Array) -> Array:
    """[..., sequence]: what the hands that end after each of the seat's sequences add to its value,
    if it plays its part."""
    payoffs = _payoff_matrix()
    return np.asarray(reach(1 - seat, other) @ (-payoffs if seat else payoffs.T))


def respond(seat: int, gain: Array) -> tuple[Array, Array]:
    """The pure strategy that makes the most of these `gains`, and its value."""
    values = _action_values(seat, gain)
    first = values[..., STATES[seat].depths[0], :]
    return np.eye(3)[values.argmax(-1)], first.max(-1).sum(-1)


def _action_values(seat: int, gain: Array, strategy: Array | None = None) -> Array:
    """[..., state, action]: counterfactual values, if the seat goes on by the strategy or else as
    well as it can. They are -inf where not legal."""
    states, total = STATES[seat], gain.copy()
    values = np.empty((*gain.shape[:-1], NUM_STATES, 3))
    for depth in reversed(states.depths):
        here = total[..., 3 * depth.start : 3 * depth.stop].reshape(*gain.shape[:-1], -1, 3)
        values[..., depth, :] = legal = np.where(states.legal[depth], here, -np.inf)
        worth = legal.max(-1) if strategy is None else (here * strategy[depth]).sum(-1)
        np.add.at(total.T, states.parent[depth], worth.T)
    return values


def _normalised(seat: int, weights: Array) -> Array:
    weights = np.where(weights.any(-1, keepdims=True), weights, STATES[seat].legal)
    return np.asarray(weights / weights.sum(-1, keepdims=True))


def _deal_chances() -> Array:
    first, second, public = np.indices((3, 3, 3))
    return np.asarray(
        2 * (2 - (second == first)) * (2 - (public == first) - (public == second)) / 120
    )


@functools.cache
def _payoff_matrix() -> Array:
    """[seat 0's sequence, seat 1's]: seat 0's winnings, times the probability of the deal."""
    payoffs = np.zeros((_EMPTY + 1, _EMPTY + 1))
    first, second = STATES[0].sequence[:, :, None], STATES[1].sequence[:, None]
    np.add.at(payoffs, (first, second), rules.PAYOFF * _deal_chances())
    return payoffs


@functools.cache
def _solve() -> list[Array]:
    """CFR+, with the later iterations weighted more."""
    regret, average = np.zeros((2, 2, NUM_STATES, 3))
    for iteration in range(1, _NASH_ITERATIONS + 1):
        for seat, states in enumerate(STATES):
            own, other = (_normalised(each, regret[each]) for each in (seat, 1 - seat))
            values = np.where(states.legal, _action_values(seat, gains(seat, other), own), 0)
            advantage = values - (values * own).sum(-1, keepdims=True)
            regret[seat] = np.maximum(regret[seat] + advantage, 0) * states.legal
            average[seat] += iteration**2 * reach(seat, own)[:_EMPTY].reshape(-1, 3)
    return [_normalised(seat, average[seat]) for seat in range(2)]
