"""Training one teacher after another through the ordinary `Trainer`, and then handing over."""

from typing import TYPE_CHECKING, Any

import numpy as np
import torch

from environment import BatchedEnv
from environment.common.arrays import Array, Rows
from environment.common.output import warn
from environment.common.settings import steps_of
from learning.algo.parts import Setup
from learning.checkpoints.trained import Trained
from learning.model.layers import MLP
from learning.model.network import Network
from learning.model.policy import LatentPolicy
from learning.storage.rollout import RolloutSettings
from learning.teachers.exam import Exam, Marks
from learning.teachers.roster import Roster
from learning.teachers.settings import ROLLOUT_STEPS, TeacherSettings, hands_over, teacher_config

if TYPE_CHECKING:
    from learning.trainer import Trainer

MOST_ALIASES = 12
"""A teacher with few peers meets each under several identities, and so has several tries."""


class TeacherStage:
    """Fills `setup.teachers`, within the first `--teacher-steps` of the student's run."""

    def __init__(
        self, setup: Setup, trainer_class: type["Trainer"], saved: dict[str, Any] | None
    ) -> None:
        self._setup, self._trainer_class = setup, trainer_class
        self.roster = setup.teachers = Roster(setup.spec.pool_size)
        self.step: int = saved["step"] if saved else 0
        """The environment steps that teachers have taken."""
        self._plan: list[int] = saved["plan"] if saved else _plan(setup)
        """The steps of each teacher that has yet to finish."""
        self._trainer: Trainer | None = None
        self._exam: Exam | None = None
        for policy, sums, aliases in saved["finished"] if saved else ():
            trained = Trained.from_state(policy, "The checkpoint").to(setup.policy.device)
            self.roster.add(trained.policy, Marks(sums), aliases)
        self._unfinished = saved and saved["unfinished"]

    @property
    def is_over(self) -> bool:
        return not self._plan

    @property
    def planned_steps(self) -> int:
        """The most that `step` can come to."""
        return self.step + sum(self._plan) - (self._trainer.step if self._trainer else 0)

    def restore(self) -> None:
        """Reopen the teacher that was training."""
        if self._unfinished:
            self._open(**self._unfinished)
            self._unfinished = None

    def update(self) -> None:
        trainer, logger = self._trainer or self._open(), self._setup.logger
        trainer.update()
        self.step += trainer.rollout_size
        for name, value in trainer.setup.logger.take().items():
            logger.add(f"teacher/{name.removeprefix('train/')}", value)
        if trainer.step < self._plan[0]:
            return
        assert self._exam
        self.roster.add(trainer.policy.requires_grad_(False), *self._exam.results())
        self._plan = self._plan[1:] if len(self.roster.next_peers) else []
        self.close()
        if self.is_over and not self.roster.is_of_use:
            warn(
                "the teachers did hardly better for being told the peer, so the student learns "
                "without them, and without its bonus."
            )
        elif self.is_over and hands_over(self._setup.config):
            hand_over(self.roster.policies[0], self._setup.policy)
        for name, value in self.roster.figures().items():
            logger.add(name, value)

    def state_dict(self) -> dict[str, Any]:
        unfinished = None
        if self._trainer and self._exam:
            unfinished = {"trainer": self._trainer.state_dict(), "exam": self._exam.progress()}
        roster = self.roster
        finished = [
            [Trained(policy, None, [], 0).state_dict(), marks.sums, aliases]
            for policy, marks, aliases in zip(
                roster.policies, roster.marks, roster.aliases, strict=True
            )
        ]
        return {
            "step": self.step,
            "plan": self._plan,
            "finished": finished,
            "unfinished": unfinished,
        }

    def close(self) -> None:
        if self._trainer:
            self._trainer.close()
        self._trainer = self._exam = None

    def _open(
        self, trainer: dict[str, Any] | None = None, exam: dict[str, Any] | None = None
    ) -> "Trainer":
        setup, steps, peers = self._setup, self._plan[0], self.roster.next_peers
        peer_of = np.tile(peers, max(min(MOST_ALIASES, setup.spec.pool_size) // len(peers), 1))

        def match(rows: Rows, peer_id: Array, episode: Array) -> Array:
            return peer_of[rows % len(peer_of)]

        def examine(env: BatchedEnv) -> Exam:
            self._exam = Exam(env, steps, peer_of, exam)
            return self._exam

        config = teacher_config(setup.config, setup.spec, len(self.roster.policies), steps)
        self._trainer = self._trainer_class(
            config, trainer, matchmaker=match, wrap=examine, device=setup.policy.device
        )
        return self._trainer


def _plan(setup: Setup) -> list[int]:
    """Whole rollouts for each teacher. A run too short for one has no teachers."""
    settings = setup.config[TeacherSettings]
    rollout = setup.num_rows * min(setup.config[RolloutSettings].num_steps, ROLLOUT_STEPS)
    rollouts = steps_of(settings.teacher_steps, setup.total_steps) // rollout
    count = min(settings.max_teachers, rollouts)
    return [rollout * (rollouts // count) for _ in range(count)]


@torch.no_grad()
def hand_over(teacher: LatentPolicy, student: LatentPolicy) -> None:
    """Copy the hidden layers, as they are for the mean peer, and the observation normaliser.

    The heads stay new, so that the student still explores as an untrained policy does.
    """
    if teacher.obs_moments and student.obs_moments:
        student.obs_moments.load_state_dict(teacher.obs_moments.state_dict())
    for source, target in ((teacher.actor, student.actor), (teacher.critic, student.critic)):
        if not (isinstance(source, Network) and isinstance(target, Network)):
            continue
        learned = {n: w for n, w in source.state_dict().items() if not n.startswith("heads.")}
        if (of_identity := learned.pop("body.layers.0.latent_weight", None)) is not None:
            learned["body.layers.0.bias"] = learned["body.layers.0.bias"] + of_identity.mean(1)
        for name, weight in target.state_dict().items():
            if name in learned and weight.shape == learned[name].shape:
                weight.copy_(learned[name])
            elif name in learned and isinstance(source.body, MLP):
                # The student may have further inputs, and a critic for each opponent.
                weight[:, : learned[name].shape[1]] = learned[name]
