"""Generalised advantage estimation."""

import torch
from torch import Tensor

from learning.storage.rollout import RolloutStorage


def accumulate_backwards(terms: Tensor, factors: Tensor, last: Tensor) -> Tensor:
    """x[t] = terms[t] + factors[t] * x[t + 1], where x[T] is `last`."""
    results = [last]
    for term, factor in zip(terms.unbind()[::-1], factors.unbind()[::-1], strict=True):
        results.append(torch.addcmul(term, factor, results[-1]))
    return torch.stack(results[:0:-1])


def discounted_so_far(
    rollout: RolloutStorage, reward: Tensor, gamma: float, before: Tensor
) -> tuple[Tensor, Tensor]:
    """G ← γG + reward at each valid step and each ending, as [steps, 1]; and each row's last G."""
    goes_on = ~rollout["ends"]
    kept = torch.cat([torch.ones_like(goes_on[:1]), goes_on[:-1]])
    factors = kept * torch.where(rollout["valid"], gamma, 1.0)
    so_far = accumulate_backwards(reward.flip(0), factors.flip(0), before)
    return so_far.flip(0)[rollout["valid"] | rollout["ends"]][:, None], so_far[0] * goes_on[-1]


def advantages(rollout: RolloutStorage, gamma: float, gae_lambda: float) -> Tensor:
    """[steps, rows]; with a lambda of 1, the discounted return less the value.

    Where `ends` is set the return is cut, and goes on with `final_value` (zero unless it
    bootstraps). An invalid step takes no time: its reward and ending pass to the step before.
    """
    assert rollout.last_value is not None
    value, valid, goes_on = rollout["value"], rollout["valid"], (~rollout["ends"]).float()
    gained = rollout["training_reward"] + gamma * rollout.fields.get("final_value", 0.0)
    last = gamma * rollout.last_value
    worth = gamma * value
    if not valid.all():
        worth = accumulate_backwards(torch.where(valid, worth, gained), goes_on * ~valid, last)
    surprise = gained + goes_on * torch.cat([worth[1:], last[None]]) - value
    decay = goes_on * torch.where(valid, gamma * gae_lambda, 1.0)
    return accumulate_backwards(surprise * valid, decay, torch.zeros_like(last)) * valid
