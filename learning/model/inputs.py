"""What goes into an observation and into a history token, and how it is standardised."""

import math
from dataclasses import replace

import torch
from torch import Tensor, nn

from environment import EnvSpec, UserError
from environment.common.errors import NoEffect
from environment.common.settings import Positive, Threshold, Whole
from environment.pictures import Picture, find_pictures
from learning.kernels.acting import standardised
from learning.kernels.dense import is_plain
from learning.model.belief.settings import BeliefSettings
from learning.model.encoder.batched import reads_history
from learning.model.network import NetworkSettings
from learning.settings import CheckedSettings, Config, ModeSettings, RunSettings
from learning.storage.pixels import NO_PICTURES, PixelCodec

_NEVER_WAITS = "a learner that acts on every step (rewards arrive here while it waits)"


class TokenSettings(CheckedSettings):
    """History tokens (privileged unless they hold the ego's own observation and action)"""

    self_obs_mode: bool = False
    """Tokens hold the ego's observation, not the peers'."""
    self_action_mode: bool = False
    """Tokens hold the ego's action, not the peers' (which the ego may be unable to see)."""
    has_next_obs: bool = False
    """Tokens also hold the ego's next observation."""
    has_rew_done: bool = False
    """Tokens also hold the reward and whether the episode ended."""
    normalize_token_reward: bool = False
    """Standardise that reward by running statistics."""
    has_time_step: bool = False
    """Tokens also hold the episode's steps so far, as a fraction of the horizon."""
    has_meta_time_step: bool = False
    """Tokens also hold the episode's number, as a fraction of the period."""

    def check(self, config: Config, spec: EnvSpec) -> None:
        if not reads_history(config):
            self.needs("an encoder that reads the history")
        elif not spec.peer_actions and not (self.self_obs_mode and self.self_action_mode):
            raise UserError("This task has no peers: add --self-obs-mode --self-action-mode.")
        elif not self.self_obs_mode:
            self.needs("--self-obs-mode", "self_action_mode", "has_next_obs")
        if spec.waits:
            self.needs(_NEVER_WAITS, "has_rew_done", "has_next_obs")
        if token_pictures(config, spec):
            self.needs("--no-history-cnn", "has_next_obs")
        if not config[InputSettings].all_has_all_time_steps:
            self.needs("--all-has-all-time-steps", "has_time_step")
        if not self.has_rew_done:
            self.needs("--has-rew-done", "normalize_token_reward")

    def size(self, spec: EnvSpec) -> int:
        obs = spec.obs_size if self.self_obs_mode else sum(spec.peer_obs_sizes)
        actions = [spec.action] if self.self_action_mode else spec.peer_actions
        extras = self.outcome_size(spec) + self.time_size
        return obs + sum(action.width for action in actions) + extras

    def outcome_size(self, spec: EnvSpec) -> int:
        """The entries that say what the action led to. They follow it, and precede the times."""
        return spec.obs_size * self.has_next_obs + 2 * self.has_rew_done

    @property
    def time_size(self) -> int:
        """The entries at a token's end that say when it was made."""
        return self.has_time_step + self.has_meta_time_step


class InputSettings(CheckedSettings):
    """Observations and rewards"""

    all_has_rew_done: bool = False
    """Observations also hold the last reward and whether it ended an episode."""
    all_has_last_action: bool = False
    """Observations also hold the last action."""
    all_has_all_time_steps: bool = False
    """Observations also hold the step and the episode's number, as fractions."""
    all_has_final_obs: bool = False
    """An episode's first observation also holds the last one of the episode before, which a
    recurrent policy would never see otherwise (in Kuhn poker, the showdown)."""
    normalize_obs: bool = False
    """Standardise observations by running statistics, and critic-only state too."""
    normalize_final_obs: bool = False
    """Those statistics count each episode's final observation too. Otherwise what shows only at
    the end reaches a history clipped to its sign."""
    obs_clip: Threshold = 10.0
    """Standardised inputs are clipped to this size."""
    critic_only_obs: tuple[Whole, ...] = ()
    """Entries of the flattened observation, counted from 0, that the actor does not see."""
    normalize_reward: bool = False
    """Divide training rewards by the running std of the discounted return."""
    reward_scale: Positive = 1.0
    """Multiplies training rewards. Reported returns are never scaled."""

    def check(self, config: Config, spec: EnvSpec) -> None:
        if self.all_has_all_time_steps and spec.horizon is None:
            raise UserError("--all-has-all-time-steps needs an environment with a step limit.")
        is_shared = (self.normalize_obs or self.normalize_reward) and not config[ModeSettings].maker
        if is_shared and config[ModeSettings].individual and spec.num_policies > 1:
            raise NoEffect(
                "normalize_obs" if self.normalize_obs else "normalize_reward",
                "A normaliser would let one policy's data change another, so --normalize-obs "
                "and --normalize-reward need a single policy (--joint-training).",
            )
        if not self.normalize_obs:
            self.needs("--normalize-obs", "obs_clip", "normalize_final_obs")
            config[RunSettings].needs("--normalize-obs", "freeze_obs_normalizer")
        if spec.waits:
            self.needs(_NEVER_WAITS, "all_has_rew_done")
        if not (self.all_has_final_obs or config[TokenSettings].self_obs_mode):
            config[NetworkSettings].needs("--self-obs-mode or --all-has-final-obs", "history_cnn")
        if len({seat.obs_size for seat in spec.learning_seats}) > 1 or (
            len({seat.action for seat in spec.learning_seats}) > 1
        ):
            self.needs("seats with the same spaces", *self.additions)
        if max(self.critic_only_obs, default=0) >= spec.obs_size:
            raise UserError(f"--critic-only-obs: the entries are 0 to {spec.obs_size - 1}.")
        remembers = reads_history(config) or config[BeliefSettings].belief
        if self.critic_only_obs and (remembers or self.all_has_final_obs):
            raise UserError("--critic-only-obs: the actor would see them in what it remembers.")

    @property
    def additions(self) -> list[str]:
        """The switches that lengthen an observation."""
        return [name for name in type(self).model_fields if name.startswith("all_has_")]

    def size(self, spec: EnvSpec) -> int:
        return (
            spec.obs_size * (1 + self.all_has_final_obs)
            + spec.action.width * self.all_has_last_action
            + 2 * (self.all_has_rew_done + self.all_has_all_time_steps)
        )


def input_pictures(config: Config, spec: EnvSpec) -> list[Picture]:
    """Those that the CNN of an actor or critic takes."""
    inputs, pictures = config[InputSettings], _cnn_pictures(config, spec)
    if not (inputs.all_has_final_obs and config[NetworkSettings].history_cnn):
        return pictures
    final_obs = inputs.size(spec) - spec.obs_size
    return [*pictures, *(replace(each, start=final_obs + each.start) for each in pictures)]


def token_pictures(config: Config, spec: EnvSpec) -> list[Picture]:
    """Those that the CNN of a history encoder takes."""
    is_wanted = config[TokenSettings].self_obs_mode and config[NetworkSettings].history_cnn
    return _cnn_pictures(config, spec) if is_wanted else []


def _cnn_pictures(config: Config, spec: EnvSpec) -> list[Picture]:
    pictures = config[NetworkSettings].cnn_pictures(spec)
    if config[InputSettings].normalize_obs:
        return [replace(each, top=each.scale) for each in pictures]
    return pictures


def pixel_codec(config: Config, spec: EnvSpec) -> PixelCodec:
    """For rows that start with the ego's observation. Standardised pixels are no longer bytes."""
    if config[InputSettings].normalize_obs:
        return NO_PICTURES
    return PixelCodec(find_pictures(spec.observation))


def is_privileged(config: Config) -> bool:
    """Whether the history holds facts about the peers that an agent in use would not have."""
    if config[BeliefSettings].belief_evidence == "peer":
        return True
    tokens = config[TokenSettings]
    return reads_history(config) and not (tokens.self_obs_mode and tokens.self_action_mode)


class RunningMoments(nn.Module):
    """Standardises [samples, size] inputs. Its statistics are buffers of the policy, so no
    checkpoint can lack them."""

    count: Tensor
    mean: Tensor
    variance: Tensor
    is_frozen = False

    def __init__(self, size: int, clip: float = math.inf) -> None:
        super().__init__()
        self._clip = float(clip)
        # A tiny first count keeps the variance away from zero after one sample.
        self.register_buffer("count", torch.tensor(1e-4, dtype=torch.float64))
        self.register_buffer("mean", torch.zeros(size, dtype=torch.float64))
        self.register_buffer("variance", torch.ones(size, dtype=torch.float64))

    def update(self, samples: Tensor) -> None:
        if self.is_frozen or not len(samples):
            return
        offsets = samples - self.mean
        share = len(samples) / self.count.add_(len(samples))
        shift = offsets.mean(0) * share
        self.variance.lerp_(offsets.square_().mean(0), share).addcmul_(shift, shift, value=-1)
        self.mean.add_(shift)

    @property
    def std(self) -> Tensor:
        return (self.variance + 1e-8).sqrt_()

    def forward(self, x: Tensor) -> Tensor:
        mean = self.mean
        if is_plain(x) and mean.is_cpu and x.shape[1:] == mean.shape and not x.requires_grad:
            arrays = x.contiguous().numpy(), mean.numpy(), self.variance.numpy()
            return torch.from_numpy(standardised(*arrays, self._clip))
        return (x - self.mean.float()).div_(self.std.float()).clamp_(-self._clip, self._clip)
