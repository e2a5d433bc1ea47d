"""What goes into an observation and into a history token."""

from environment import EnvSpec, UserError
from environment.common.settings import Positive
from learning.config import CheckedSettings, Config
from learning.mode import ModeSettings
from learning.model.encoders import reads_history


class TokenSettings(CheckedSettings):
    """History tokens (privileged unless they hold the ego's own observation and action)"""

    self_obs_mode: bool = False
    """Tokens hold the ego's observation, not the peers'."""
    self_action_mode: bool = False
    """Tokens hold the ego's action, not the peers' (which the ego may be unable to see)."""
    has_rew_done: bool = False
    """Tokens also hold the reward and whether the episode ended."""
    has_meta_time_step: bool = False
    """Tokens also hold the episode's number, as a fraction of the period."""

    def check(self, config: Config, spec: EnvSpec) -> None:
        if not reads_history(config):
            self.needs("an encoder that reads the history")
        elif not spec.peer_actions and not (self.self_obs_mode and self.self_action_mode):
            raise UserError("This task has no peers: add --self-obs-mode --self-action-mode.")
        elif not self.self_obs_mode:
            self.needs("--self-obs-mode", "self_action_mode")

    def size(self, spec: EnvSpec) -> int:
        obs = spec.obs_size if self.self_obs_mode else sum(spec.peer_obs_sizes)
        actions = [spec.action] if self.self_action_mode else spec.peer_actions
        extras = 2 * self.has_rew_done + self.has_meta_time_step
        return obs + sum(action.width for action in actions) + extras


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
    """Standardise observations by running statistics, and clip them to ±10."""
    normalize_reward: bool = False
    """Divide training rewards by the running deviation of the discounted return."""
    reward_scale: Positive = 1.0
    """Multiplies training rewards. Reported returns are never scaled."""

    def check(self, config: Config, spec: EnvSpec) -> None:
        if self.all_has_all_time_steps and spec.horizon is None:
            raise UserError("--all-has-all-time-steps needs an environment with a step limit.")
        is_shared = self.normalize_obs or self.normalize_reward
        if is_shared and config[ModeSettings].individual and spec.pool_size > 1:
            raise UserError(
                "A normaliser would let one opponent's data change another's best response: "
                "drop --normalize-obs and --normalize-reward, or use --joint-training."
            )

    def size(self, spec: EnvSpec) -> int:
        return (
            spec.obs_size * (1 + self.all_has_final_obs)
            + spec.action.width * self.all_has_last_action
            + 2 * (self.all_has_rew_done + self.all_has_all_time_steps)
        )


def is_privileged(config: Config) -> bool:
    """Whether the history holds facts about the peers that an agent in use would not have."""
    tokens = config[TokenSettings]
    return reads_history(config) and not (tokens.self_obs_mode and tokens.self_action_mode)
