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
    not_done = ~rollout["ends"]
    kept = torch.cat([torch.ones_like(not_done[:1]), not_done[:-1]])
    factors = kept * torch.where(rollout["valid"], gamma, 1.0)
    so_far = accumulate_backwards(reward.flip(0), factors.flip(0), before)
    return so_far.flip(0)[rollout["valid"] | rollout["ends"]][:, None], so_far[0] * not_done[-1]


def advantages(rollout: RolloutStorage, gamma: float, gae_lambda: float) -> Tensor:
    """GAE (arXiv 1506.02438), as [steps, rows]. With λ = 1, the discounted return less the value.

        δ_t = r_t + γ not_done_t V_{t+1} − V_t          A_t = δ_t + γ λ not_done_t A_{t+1}

    Where `ends` is set the return is cut, and goes on with `final_value` (zero unless it
    bootstraps). An invalid step takes no time: its reward and ending pass to the step before.
    """
    value, valid, not_done = rollout["value"], rollout["valid"], (~rollout["ends"]).float()
    # A truncated episode's last reward carries the value of the state in which it was cut.
    reward = rollout["training_reward"] + gamma * rollout.fields.get("final_value", 0.0)
    delta = reward + not_done * _gamma_next_value(rollout, reward, gamma) - value
    decay = not_done * torch.where(valid, gamma * gae_lambda, 1.0)
    # From the last step to the first: A[t] = delta[t] + decay[t] * A[t + 1].
    return accumulate_backwards(delta * valid, decay, torch.zeros_like(value[0])) * valid


def _gamma_next_value(rollout: RolloutStorage, reward: Tensor, gamma: float) -> Tensor:
    """γ V_{t+1}. Across invalid steps: their rewards, and then γ V of the next valid one."""
    assert rollout.last_value is not None
    valid, gamma_value, last = (
        rollout["valid"],
        gamma * rollout["value"],
        gamma * rollout.last_value,
    )
    if not valid.all():
        is_skipped = (~rollout["ends"] & ~valid).float()
        gamma_value = accumulate_backwards(
            torch.where(valid, gamma_value, reward), is_skipped, last
        )
    return torch.cat([gamma_value[1:], last[None]])
