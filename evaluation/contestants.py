"""The players of every game: the trained agent, and the random one."""

import numpy as np
import torch
from torch import Tensor

from environment import BatchedEnv, Observation, Step
from environment.common.arrays import Array, Rows
from evaluation.analysis import Analysis
from evaluation.periods import Contestant, ResultsTable
from evaluation.plan import Plan
from learning.acting.player import Player, PolicyActor
from learning.checkpoints.trained import Trained
from learning.model.distributions import uniform_actions


class TrainedAgent(Contestant):
    """Starts with an empty history. It keeps the latents of its first `latent_rows` rows."""

    def __init__(
        self,
        plan: Plan,
        sheet: ResultsTable,
        trained: Trained,
        analysis: Analysis,
        latent_rows: int,
    ) -> None:
        super().__init__(plan, sheet)
        policy, self._classifier, self._analysis = trained.policy, trained.classifier, analysis
        self.device, self.watch = policy.device, Player.watch(policy)
        seed = int(torch.randint(2**31, ()))
        self._player = Player(policy, sheet.rows, seed=seed, window=plan.settings.window)
        self._actor = PolicyActor(self._player, plan.settings.deterministic)
        self.latents = np.zeros((latent_rows, sheet.episodes, policy.latent_size), np.float32)

    def act(self, seen: Observation) -> Tensor:
        if len(self.sheet.starting):
            self._analysis.before_episodes(self._player, seen, self.sheet)
        self._labels = seen.labels
        return self._actor.act(seen)

    def observe(self, step: Step, ended: Rows) -> None:
        self._actor.observe(step)
        self._analysis.after_step(step, ended, self.sheet)
        if not len(ended):
            return
        if len(kept := ended[ended < len(self.latents)]):
            self.latents[kept, self.sheet.episode[kept]] = (
                self._actor.decision.z[kept].cpu().numpy()
            )
        if self._classifier and (labels := self._labels[ended]).ge(0).any():
            seats = self._classifier(self._actor.decision.z[ended])
            guesses = torch.stack([seat.argmax(1) for seat in seats], 1)
            accuracy = (guesses == labels).sum(1) / (labels >= 0).sum(1)
            self.sheet.write("accuracy", ended, accuracy.cpu().numpy())
        self._between_episodes(ended)

    def _between_episodes(self, ended: Rows) -> None:
        if ratio := self.plan.settings.reward_drop_ratio:
            self.sheet.write("resets", ended, self._forget_after_drops(ended, ratio))

    def _forget_after_drops(self, ended: Rows, ratio: float) -> Array:
        history, sheet = self._player.history, self.sheet
        assert history
        scores, last = sheet.measures[self._analysis.drop_measure][ended], sheet.episode[ended]
        oldest = np.minimum(history.rule.span(history.at[ended])[0], last)
        # Episodes still to come are NaN already.
        scores = np.where(np.arange(sheet.episodes) >= oldest[:, None], scores, np.nan)
        low, high = np.nanmin(scores, 1), np.nanmax(scores, 1)
        dropped = scores[np.arange(len(ended)), last] - low < ratio * (high - low)
        dropped &= last + 1 < sheet.episodes
        if dropped.any():
            history.forget(self._player.select_rows(ended[dropped]), keep=1)
        return np.asarray(dropped)


class RandomActor:
    """The actions of `RandomPlayer`, for `play` outside an online test."""

    def __init__(self, env: BatchedEnv) -> None:
        self._action, self._rows = env.spec.action, env.num_rows

    def act(self, obs: Observation) -> Tensor:
        return uniform_actions(self._action, self._rows, obs.mask)

    def observe(self, step: Step) -> None:
        pass


class RandomPlayer(Contestant):
    """Uniform over the legal actions; over ±1 where a Box has no bounds."""

    def act(self, seen: Observation) -> Tensor:
        return uniform_actions(self.plan.task.spec.action, self.sheet.rows, seen.mask)
