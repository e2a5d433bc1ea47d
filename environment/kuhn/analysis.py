"""Exact values in Kuhn poker.

A strategy is an array [..., card, stage] of chances to bet (stage 0) or call (stage 1), for the
ego and for a peer alike. Leading axes broadcast, and values are the ego's chips for a hand.
"""

import itertools

import numpy as np

from environment.common.arrays import Array
from environment.kuhn import rules
from environment.kuhn.peer import peer_strategy
from environment.pools.peers import Pool

__all__ = [
    "best_fixed_strategy",
    "best_response",
    "decision_observations",
    "expected_value",
    "exploitability",
    "hand_likelihood",
    "nash_strategy",
    "peer_strategy",
    "pool_strategies",
]

_ENDINGS = slice(rules.CHECK_CHECK, rules.STAGES)
_OTHER_CARD_CHANCE = (1 - np.eye(3)) / 2
_DEALT_PAYOFF = rules.PAYOFF[_ENDINGS] * _OTHER_CARD_CHANCE / 3
_PURE_STRATEGIES = np.array(list(itertools.product((0.0, 1.0), repeat=6))).reshape(-1, 3, 2)


def decision_observations() -> Array:
    """[card, stage, 13] float32: all that the ego ever acts on. A policy's chances of action 1
    on these are its strategy."""
    cards = np.repeat(np.arange(3), 2)[:, None].repeat(2, axis=1)
    nodes = np.tile((rules.OPENING, rules.FACING_BET), 3)
    return rules.observe(cards, nodes, np.arange(6), 0).reshape(3, 2, rules.OBS_SIZE)


def pool_strategies(pool: Pool) -> Array:
    """[peers, card, stage] for a pool of scripted peers."""
    return np.stack([peer_strategy(peer_set.peers[0].parameters) for peer_set in pool])


def nash_strategy(bluff: float = 0.0) -> Array:
    """The ego's equilibrium that bets a J with this chance, from 0 to 1/3. Each is worth -1/18
    against any peer that makes no dominated choice."""
    if not 0 <= bluff <= 1 / 3:
        raise ValueError(f"An equilibrium bluffs with a chance from 0 to 1/3, not {bluff}.")
    return np.array([[bluff, 0], [0, bluff + 1 / 3], [3 * bluff, 1]])


def expected_value(ego: Array, peer: Array) -> Array:
    """[...]: the mean over deals and over both players' choices."""
    return np.asarray(np.einsum("...ec,...ec->...", _ego_reach(ego), _ending_values(peer)))


def best_response(peer: Array) -> tuple[Array, Array]:
    """The best of the 64 pure strategies against each peer, and its value."""
    values = np.tensordot(_ending_values(peer), _ego_reach(_PURE_STRATEGIES), ((-2, -1), (1, 2)))
    return _PURE_STRATEGIES.take(values.argmax(-1), axis=0), values.max(-1)


def best_fixed_strategy(peers: Array) -> tuple[Array, Array]:
    """The strategy with the best mean value against [..., peers, card, stage], and that mean."""
    # A peer moves once in a hand, so values are linear in its strategy.
    return best_response(np.mean(peers, axis=-3))


def exploitability(bet: Array, call: Array) -> Array:
    """[...]: how much less than -1/18 the ego wins against the peer that plays best against it.

    `bet` is [..., card]. `call` is [..., card, peer's card], since a privileged ego may know both.
    """

    def worth(ending: int, chance: Array) -> Array:
        return np.asarray((rules.PAYOFF[ending] * _OTHER_CARD_CHANCE / 3 * chance).sum(-2))

    bets, checks = bet[..., None], 1 - bet[..., None]
    bet_into = worth(rules.CHECK_BET_CALL, checks * call)
    bet_into = bet_into + worth(rules.CHECK_BET_FOLD, checks * (1 - call))
    after_check = np.minimum(worth(rules.CHECK_CHECK, checks), bet_into)
    after_bet = np.minimum(worth(rules.BET_FOLD, bets), worth(rules.BET_CALL, bets))
    return np.asarray(-1 / 18 - (after_check + after_bet).sum(-1))


def hand_likelihood(final_obs: Array, peer: Array) -> Array:
    """[...]: the chance of what a hand's final observation [..., 13] shows of the peer, given the
    ego's card and actions. A Bayesian player's greedy choice is the best response to the mean of
    candidate peers, each weighted by the product of these."""
    ending = final_obs[..., _ENDINGS]
    own = final_obs[..., rules.OWN_CARD : rules.OTHER_CARD]
    shown = final_obs[..., rules.OTHER_CARD :]
    could_hold = np.where(shown.any(-1, keepdims=True), shown, 1) * (own @ _OTHER_CARD_CHANCE)
    joint = ending[..., :, None] * could_hold[..., None, :]
    return np.asarray(np.einsum("...ec,...ec->...", joint, _peer_reach(peer)))


def _ego_reach(ego: Array) -> Array:
    """[..., ending, card]: the chance that the ego plays its part in each ending."""
    bet, call = np.moveaxis(ego, -1, 0)
    check = 1 - bet
    return np.stack([check, check * (1 - call), check * call, bet, bet], axis=-2)


def _peer_reach(peer: Array) -> Array:
    bet, call = np.moveaxis(peer, -1, 0)
    return np.stack([1 - bet, bet, bet, 1 - call, call], axis=-2)


def _ending_values(peer: Array) -> Array:
    """[..., ending, ego's card]: what each ending adds to the value if the ego plays its part."""
    return np.asarray(np.einsum("eco,...eo->...ec", _DEALT_PAYOFF, _peer_reach(peer)))
