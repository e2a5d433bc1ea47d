"""What the online test can be told about a particular game."""

from environment import Observation, Step
from environment.common.arrays import Rows
from environment.common.registry import Registry
from evaluation.periods import MakeContestant, ResultsTable
from evaluation.plan import Plan
from learning.acting.player import Player


class Analysis:
    """Subclass this and register it in `ANALYSES` under a game's name."""

    drop_measure = "return"
    """What --reward-drop-ratio watches."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan

    def references(self) -> dict[str, MakeContestant]:
        """Players to score beside the agent and the random one, by name."""
        return {}

    def before_episodes(self, player: Player, seen: Observation, sheet: ResultsTable) -> None:
        """Write measures of the agent as it is in the rows `sheet.starting`."""

    def after_step(self, step: Step, ended: Rows, sheet: ResultsTable) -> None:
        """Write measures of the episodes that the agent has just `ended`."""


ANALYSES: Registry[type[Analysis]] = Registry("analysis")
