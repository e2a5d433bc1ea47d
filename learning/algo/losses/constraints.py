"""P3O: a penalty on the violation of each cost's limit, and the critics that it needs."""

import torch
from torch import Tensor, nn

from environment import UserError
from learning.algo.parts import (
    Feature,
    Loss,
    Setup,
)
from learning.algo.ppo import PPOSettings
from learning.model.costs import CostSettings
from learning.model.inputs import RunningMoments
from learning.model.policy import PolicyOutput
from learning.storage.returns import advantages, discounted_so_far
from learning.storage.rollout import RolloutStorage


class Constraints(Loss):
    """violation = mean max(r·Âc, clipped r·Âc) + ((1 − γc)(mean Rc − limit) + μ) / σ"""

    Settings = CostSettings
    settings: CostSettings
    requires = Feature.TRUST_REGION
    so_far: Tensor
    penalties: Tensor

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self._ppo, channels = setup.config[PPOSettings], len(self.settings.costs)
        self.moments = nn.ModuleList(
            RunningMoments(1) for _ in range(channels) if self.settings.normalize_costs
        )
        self.register_buffer("so_far", torch.zeros(channels, setup.num_rows))
        penalties = torch.tensor(self.settings.for_each("cost_penalties"))
        self.register_buffer("penalties", penalties, persistent=False)

    def prepare(self, rollout: RolloutStorage) -> None:
        whole, valid = rollout.whole(), rollout["valid"].flatten()
        whole.groups = self.setup.policy.actor.num_policies
        group = whole["policy_id"] * (whole.groups > 1)
        gammas, limits = (self.settings.for_each(name) for name in ("cost_gammas", "cost_limits"))
        channels = []
        for channel, (gamma, limit) in enumerate(zip(gammas, limits, strict=True)):
            cost, unit = self._normalised_cost(rollout, channel, gamma)
            advantage = self._advantage(rollout, channel, cost, gamma).flatten()
            total = advantage + whole["cost_values"][:, channel]
            mean = whole.mean(advantage, valid)[group]
            std = whole.mean((advantage - mean).square(), valid).sqrt()[group] + 1e-8
            excess = (1 - gamma) * (whole.mean(total, valid)[group] - limit / unit) + mean
            channels.append(torch.stack([total, (advantage - mean) / std, excess / std]))
        fields = torch.stack(channels, 2).unflatten(1, rollout.shape)
        rollout["cost_return"], rollout["cost_advantage"], rollout["cost_excess"] = fields

    def loss(self, out: PolicyOutput) -> Tensor:
        batch, clip_range = out.batch, self._ppo.clip_param
        ratio = (out.distribution.log_prob(batch["action"]) - batch["log_prob"]).exp()[:, None]
        advantage = batch["cost_advantage"]
        worst = torch.maximum(
            ratio * advantage, ratio.clamp(1 - clip_range, 1 + clip_range) * advantage
        )
        violation = torch.stack([batch.mean(each) for each in (worst + batch["cost_excess"]).T], 1)
        penalty = violation.relu() @ self.penalties
        value_loss = 0.5 * batch.mean((out.cost_values - batch["cost_return"]).square().sum(1))
        self.setup.logger.add("loss/constraint", penalty)
        self.setup.logger.add("loss/cost_value", value_loss)
        return penalty + self._ppo.value_loss_coef * value_loss

    def _normalised_cost(
        self, rollout: RolloutStorage, channel: int, gamma: float
    ) -> tuple[Tensor, Tensor | float]:
        cost = rollout.signal(self.settings.costs[channel], "--costs")
        if cost.min() < 0:
            raise UserError(
                f"--costs: {self.settings.costs[channel]} is negative, which no cost can be."
            )
        if not self.moments:
            return cost, 1.0
        moments = self.moments[channel]
        assert isinstance(moments, RunningMoments)
        sums, self.so_far[channel] = discounted_so_far(rollout, cost, gamma, self.so_far[channel])
        moments.update(sums)
        unit = moments.std.float()
        return cost / unit, unit

    def _advantage(
        self, rollout: RolloutStorage, channel: int, cost: Tensor, gamma: float
    ) -> Tensor:
        """GAE, with this channel in the reward's place."""
        assert rollout.last_cost_values is not None
        view = RolloutStorage({name: rollout[name] for name in ("valid", "ends")})
        view["training_reward"], view["value"] = cost, rollout["cost_values"][..., channel]
        if "final_cost_values" in rollout.fields:
            view["final_value"] = rollout["final_cost_values"][..., channel]
        view.last_value = rollout.last_cost_values[:, channel]
        return advantages(view, gamma, self._ppo.gae_lambda if self._ppo.use_gae else 1.0)
