"""Proximal policy optimisation. GAE is in storage/returns.py, and what PACE adds in pace.py."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor

from environment import EnvSpec
from environment.common.settings import Positive, Share, Threshold, Weight
from learning.algo.base import (
    ALGORITHMS,
    EpochAlgorithm,
    EpochSettings,
    RolledBack,
    refuse_vbpe_flags,
)
from learning.algo.fused_ppo import DirectGradients, FusedLoss, Terms
from learning.algo.optimiser import Optimiser, OptimiserSettings, Snapshot
from learning.algo.pace import ClassificationSettings
from learning.algo.parts import Feature, Steering, TrustRegion
from learning.model.encoder.batched import EncoderSettings
from learning.model.encoder.transformer import TransformerSettings
from learning.model.policy import Outputs, PolicyOutput
from learning.settings import Config, ModeSettings
from learning.storage.batch import Batch
from learning.storage.returns import advantages
from learning.storage.rollout import RolloutSettings, RolloutStorage

ADAPTIVE_FACTOR = 1.5
ADAPTIVE_RANGE = (1e-6, 1e-2)


class PPOSettings(EpochSettings):
    """PPO (--algo ppo)"""

    clip_param: Threshold = 0.2
    """Clip range of the ratio, and of the change in value."""
    value_loss_coef: Weight = 0.5
    """Weight of the value loss, which is half the squared error."""
    disable_clipped_value_loss: bool = False
    """Do not clip the change in value."""
    use_gae: bool = False
    """Generalised advantage estimation, in place of discounted returns."""
    gae_lambda: Share = 0.95
    """Its λ."""
    disable_advantage_norm: bool = False
    """Do not standardise advantages."""
    minibatch_advantage_norm: bool = False
    """Standardise advantages in each minibatch, not over the rollout."""
    target_kl: Threshold | None = None
    """End an update at the first minibatch whose approximate KL is above this."""
    adaptive_lr_kl: Positive | None = None
    """Adapt the rates to keep each minibatch's KL between half and twice this (0.016 is usual)."""
    rollback_kl: Threshold | None = None
    """Undo a whole update, weights and optimiser, if a minibatch's KL is above this."""
    compiled_loss: bool = True
    """On a CPU, compute the loss and its gradient by compiled code, which differs only in rounding.
    Turn it off if you edit the loss in ppo.py."""

    def check(self, config: Config, spec: EnvSpec) -> None:
        super().check(config, spec)
        refuse_vbpe_flags(config)
        if not self.use_gae:
            self.needs("--use-gae", "gae_lambda")
        if self.disable_advantage_norm:
            self.needs("--no-disable-advantage-norm", "minibatch_advantage_norm")
        if self.adaptive_lr_kl:
            config[OptimiserSettings].needs("--adaptive-lr-kl none", "use_linear_lr_decay")
        if config[ModeSettings].individual and spec.num_policies > 1:
            reason = "a single policy (one opponent's KL would steer another's best response)"
            self.needs(reason, "target_kl", "adaptive_lr_kl", "rollback_kl")
        if self.num_epochs * self.num_mini_batch == 1:
            reason = "a second epoch or minibatch, on which the KL could show"
            self.needs(reason, "target_kl", "adaptive_lr_kl", "rollback_kl")
        if (
            config[EncoderSettings].encoder_base == "tf"
            and not config[ClassificationSettings].apart
        ):
            reason = "--auxiliary-policy-cls-coef inf (dropout would move PPO's first ratio off 1)"
            config[TransformerSettings].needs(reason, "tf_dropout")


@ALGORITHMS.register("ppo")
class PPO_(EpochAlgorithm):
    """Proximal policy optimisation: L = −min(r A, clip(r) A) + c_v ½ (V − R)² − c_e H, where
    r = π(a | o, z) / π_old(a | o, z). Minibatches are whole periods if there is a history."""

    Settings = PPOSettings
    settings: PPOSettings
    supports = frozenset(Feature)
    _before: Snapshot | None = None

    @classmethod
    def outputs(cls, config: Config) -> Outputs:
        return Outputs(q_head=config[ModeSettings].value_obj)

    def update(self, rollout: RolloutStorage) -> None:
        self.estimate_advantages(rollout)
        self._before = self.optimiser.snapshot() if self.settings.rollback_kl else None
        step = self._fast_step(rollout) or partial(self.gradient_step, own_loss=self.loss)
        for batch in self.minibatches(rollout):
            if not step(batch):
                break

    def estimate_advantages(self, rollout: RolloutStorage) -> None:
        """Add `advantage` and `return`, each [steps, rows], to the rollout."""
        settings, valid = self.settings, rollout["valid"]
        gamma = self.setup.config[RolloutSettings].gamma
        advantage = advantages(rollout, gamma, settings.gae_lambda if settings.use_gae else 1.0)
        rollout["return"] = advantage + rollout["value"]
        variance = rollout["return"][valid].var(correction=0)
        if variance > 0:
            unexplained = advantage[valid].var(correction=0)
            self.logger.add("value/explained_variance", 1 - unexplained / variance)
        if not (settings.disable_advantage_norm or settings.minibatch_advantage_norm):
            whole = rollout.whole()
            whole.groups = self.independent_policies
            advantage = whole.standardise(advantage.flatten(), valid.flatten()).view_as(valid)
        rollout["advantage"] = advantage

    def loss(self, out: PolicyOutput) -> Tensor | None:
        """None when the policy has moved too far for the update to go on.

        On a CPU a compiled copy runs in place of this and the two terms below, unless a subclass
        overrides one. For an edit to any of them to count, pass --no-compiled-loss.
        """
        log_prob = out.distribution.log_prob(out.batch["action"])
        log_ratio = log_prob.detach() - out.batch["log_prob"]
        if not self._watch_divergence(log_ratio):
            return None
        policy_loss, value_loss = self.policy_loss(out, log_prob), self.value_loss(out)
        self.logger.add("loss/policy", policy_loss)
        self.logger.add("loss/value", value_loss)
        return policy_loss + self.settings.value_loss_coef * value_loss + self.entropy_loss(out)

    def policy_loss(self, out: PolicyOutput, log_prob: Tensor) -> Tensor:
        """[groups]: the clipped surrogate, from the [steps] log-probabilities of the actions."""
        batch, advantage = out.batch, out.batch["advantage"]
        if self.settings.minibatch_advantage_norm:
            advantage = batch.standardise(advantage)
        region = TrustRegion(batch["log_prob"], self.settings.clip_param)
        for part in self.setup.parts(Steering):
            region = part.trust_region(batch, region)
        ratio = (log_prob - region.log_prob).exp()
        low, high = region.centre * (1 - region.width), region.centre * (1 + region.width)
        clipped = ratio.clamp(low, high)  # type: ignore[arg-type]
        self.logger.add("policy/clip_fraction", (clipped != ratio).float().mean())
        return -batch.mean(torch.minimum(ratio * advantage, clipped * advantage))

    def value_loss(self, out: PolicyOutput) -> Tensor:
        """[groups]: half the mean squared error of the value, clipped unless disabled."""
        batch, value, clip_range = out.batch, out.value, self.settings.clip_param
        error = (value - batch["return"]).square()
        if not self.settings.disable_clipped_value_loss:
            clipped = batch["value"] + (value - batch["value"]).clamp(-clip_range, clip_range)
            error = torch.maximum(error, (clipped - batch["return"]).square())
        return 0.5 * batch.mean(error)

    def _watch_divergence(self, log_ratio: Tensor) -> bool:
        return self._watch_kl((log_ratio.expm1() - log_ratio).mean())

    def _watch_kl(self, kl: Tensor | float) -> bool:
        """Log the approximate KL, adapt the rate to it, and say whether to go on."""
        settings = self.settings
        if self._before and settings.rollback_kl and not kl <= settings.rollback_kl:
            self.optimiser.restore(self._before)
            raise RolledBack
        self.logger.add("policy/kl", kl)
        # The first minibatch has not moved yet, so it says nothing about the rate.
        if settings.adaptive_lr_kl and kl > 1e-9:
            rate = self.optimiser.rate
            if kl > 2 * settings.adaptive_lr_kl:
                rate = max(rate / ADAPTIVE_FACTOR, ADAPTIVE_RANGE[0])
            elif kl < settings.adaptive_lr_kl / 2:
                rate = min(rate * ADAPTIVE_FACTOR, ADAPTIVE_RANGE[1])
            self.optimiser.scale_rates(rate / self.optimiser.settings.lr)
        return not (settings.target_kl and kl > settings.target_kl)

    def _fast_step(self, rollout: RolloutStorage) -> Callable[[Batch], bool] | None:
        """`gradient_step` on `loss` by compiled code, unless something changes what they do."""
        is_own = all(_runs(self, method) for method in _COMPILED)
        is_plain = is_own and self.groups == 1 and not self.setup.parts(Steering)
        if not (self.settings.compiled_loss and is_plain and FusedLoss.suits(self.policy)):
            return None
        fused = FusedLoss(self.policy, self.settings, self.entropy_coef)

        def should_continue(terms: Terms) -> bool:
            if is_near := self._watch_kl(terms.kl):
                terms.log(self.logger)
            return is_near

        def loss(out: PolicyOutput) -> Tensor | None:
            terms = fused.of_output(out)
            return terms.as_loss(out) if should_continue(terms) else None

        is_usual = _runs(self, EpochAlgorithm.minibatches) and _runs(self.optimiser, Optimiser.step)
        is_alone = is_usual and not self._losses
        direct = is_alone and DirectGradients.of(self.policy, self.optimiser.adam, rollout)
        if not direct:
            return partial(self.gradient_step, own_loss=loss)

        @torch.no_grad()
        def step(batch: Batch) -> bool:
            if not should_continue(terms := fused(batch, *direct.forward(batch))):
                return False
            direct.backward(terms)
            self.logger.add("optimiser/grad_norm", self.optimiser.follow_gradients())
            return True

        return step


PPO = PPO_


def _runs(owner: object, method: Callable[..., object]) -> bool:
    """Whether nothing has overridden or replaced this method of the owner."""
    return getattr(getattr(owner, method.__name__), "__func__", None) is method


_COMPILED = PPO_.gradient_step, PPO_.loss, PPO_.policy_loss, PPO_.value_loss, PPO_.entropy_loss
