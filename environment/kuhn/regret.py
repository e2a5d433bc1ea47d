"""What each of the ego's choices costs against a known peer, for a reward without luck."""

import numpy as np

from environment.common.arrays import Array
from environment.kuhn import rules

_OTHER_CARD_CHANCE = (1 - np.eye(3)) / 2


def regrets(peer: Array) -> Array:
    """[..., card, stage, action]: the chips that the action gives up beside the best one, for a
    peer's strategy [..., card, stage]."""
    bets, calls = (_OTHER_CARD_CHANCE * peer[..., None, :, stage] for stage in range(2))

    def value(ending: int, probability: Array) -> Array:
        return np.asarray((rules.PAYOFF[ending] * probability).sum(-1))

    reply = np.stack([value(rules.CHECK_BET_FOLD, bets), value(rules.CHECK_BET_CALL, bets)], -1)
    check = value(rules.CHECK_CHECK, _OTHER_CARD_CHANCE - bets) + reply.max(-1)
    bet = value(rules.BET_FOLD, _OTHER_CARD_CHANCE - calls) + value(rules.BET_CALL, calls)
    reply = reply / np.maximum(bets.sum(-1, keepdims=True), 1e-12)
    values = np.stack([np.stack([check, bet], -1), reply], -2)
    return np.asarray(values.max(-1, keepdims=True) - values)
