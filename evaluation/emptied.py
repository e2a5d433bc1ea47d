"""The history ablation: the agent again, with all that it remembers cleared at each episode."""

from environment.common.arrays import Rows
from evaluation.contestants import TrainedAgent
from evaluation.plan import Plan
from learning.model.inputs import InputSettings
from learning.model.policy import LatentPolicy
from learning.settings import ModeSettings


class EmptiedAgent(TrainedAgent):
    """Starts each episode as it would a period. The game and the peers go on as usual."""

    def _between_episodes(self, ended: Rows) -> None:
        self._player.start_periods(ended)


def remembers_across_episodes(policy: LatentPolicy, plan: Plan) -> bool:
    """Whether anything that happens in one episode of this test reaches the actor in the next.

    The episode's number does not count: it says nothing of what happened.
    """
    inputs, is_meta = policy.config[InputSettings], policy.config[ModeSettings].use_meta_episode
    return plan.episodes > 1 and (
        (policy.reads_history and plan.settings.window != 1)
        or policy.belief is not None
        or (is_meta and (policy.actor.hidden_state_size > 0 or inputs.all_has_last_action))
        # These two cross an episode's end even without meta-episodes.
        or inputs.all_has_rew_done
        or inputs.all_has_final_obs
    )
