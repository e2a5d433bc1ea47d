"""Which belief a run keeps, and the games and settings that suit it."""

from typing import Literal

from environment import EnvSpec, UserError
from environment.common.settings import Count, Duration, steps_of
from learning.settings import CheckedSettings, Config, ModeSettings, RunSettings
from learning.storage.history import HistorySettings


class BeliefSettings(CheckedSettings):
    """Belief about the peer (the recipes plastic, meliba and gscu)"""

    belief: Literal["plastic", "meliba", "gscu"] | None = None
    """z comes from this method's belief about the peer, in place of the history encoder."""
    belief_evidence: Literal["own", "peer"] = "own"
    """What PLASTIC and GSCU update on: the ego's `own` next observation and reward or, as in their
    papers, the `peer`'s observation and action, which is privileged."""
    belief_width: Count = 64
    """Width of the layers that model the peer."""
    belief_model_steps: Duration = "15%"
    """In this many last steps, or share of the run, only PLASTIC's or GSCU's model of the peers
    learns, from games in which the policy is told a peer at random."""

    def check(self, config: Config, spec: EnvSpec) -> None:
        if not self.belief:
            self.needs("--belief")
            return
        if self.belief == "meliba":
            self.needs("--belief plastic or gscu", "belief_evidence", "belief_model_steps")
        # Not `needs`: a recipe's belief would be dropped, and another method trained in its name.
        if reason := self._objection(config, spec):
            raise UserError(f"{self.belief} (--belief) cannot be used here: it needs {reason}.")
        total = config[RunSettings].num_env_steps
        if steps_of(self.belief_model_steps, total) >= total:
            raise UserError("--belief-model-steps must be below --num-env-steps.")

    def _objection(self, config: Config, spec: EnvSpec) -> str | None:
        mode = config[ModeSettings]
        if spec.learning_seats:
            return "a pool of peers, which self-play (--multi-agent) does not have"
        if not spec.peer_actions:
            return "peers to model, and this task has none"
        if spec.waits:
            return "a learner that acts on every step, and so no --low-level-policy"
        if spec.pool_size < 2 and self.belief != "meliba":
            return "two or more training peer sets to tell apart, and this pool has one"
        if self.belief_evidence == "peer" and any(each.continuous for each in spec.peer_actions):
            return "--belief-evidence own, because the peers' actions are not discrete"
        if not (mode.latent_training and mode.e2e_obj):
            return "--latent-training and --e2e-obj"
        if not config[HistorySettings].use_history:
            return "--use-history"
        return None
