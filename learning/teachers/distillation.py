"""Training a student to act and to judge as a teacher does."""

import dataclasses

import torch
from torch import Tensor

from environment import EnvSpec, Observation, Step, UserError
from learning.acting.player import Player, PolicyActor
from learning.algo.parts import (
    OBJECTIVES,
    Callback,
    Feature,
    Loss,
    Setup,
    Steering,
)
from learning.algo.ppo import PPOSettings
from learning.checkpoints.trained import Trained
from learning.files import checkpoint
from learning.metrics import MetricsLogger
from learning.model.policy import PolicyOutput
from learning.settings import CheckedSettings, Config
from learning.storage.rollout import RolloutStorage


class DistillationSettings(CheckedSettings):
    """Distillation"""

    distil_from: str | None = None
    """A teacher's checkpoint or run folder. The teacher plays, and the student learns its
    log-probabilities and values in place of reward. best_loss.pt has the lowest loss."""

    def check(self, config: Config, spec: EnvSpec) -> None:
        if spec.learning_seats:
            self.needs("--multi-agent 1")
        if not self.distil_from:
            return
        reason = "learning from reward, which --distil-from replaces"
        for objective in OBJECTIVES.values():
            if objective is not Distillation:
                config[objective.Settings].needs(reason)
        passes = ("num_epochs", "num_mini_batch")
        config[PPOSettings].needs(reason, *(PPOSettings.model_fields.keys() - passes))


@OBJECTIVES.register("distillation")
class Distillation(Loss, Steering, Callback):
    """½(log π − log π of the teacher)² + ¼(V − V of the teacher)², on the teacher's actions."""

    Settings = DistillationSettings
    settings: DistillationSettings
    requires = Feature.TRUST_REGION

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        path = str(self.settings.distil_from)
        if "teacher" not in setup.kept:
            saved = checkpoint.read(checkpoint.locate(path))
            setup.kept["teacher"] = Trained.from_state(saved, path).state_dict()
        teacher = Trained.from_state(setup.kept["teacher"], path).seated()
        policy = teacher.policy.to(setup.policy.device)
        if teacher.is_privileged or policy.knows_peer or not policy.outputs.critic:
            raise UserError(
                f"{path} cannot teach: that takes one policy trained by PPO, with no privileged "
                "history."
            )
        if policy.spec.action != setup.spec.action:
            raise UserError(f"{path} was trained for another action space than this environment's.")
        self._teacher = Player(
            policy, setup.num_rows, seed=setup.seed, keeps_tokens=True, tracks_value=True
        )
        if "teacher_memory" in setup.kept:
            self._teacher.load_state_dict(setup.kept["teacher_memory"])
            self._refresh_history()
        self._actor, self._losses = PolicyActor(self._teacher), MetricsLogger()

    def look(self, observation: Observation) -> None:
        self._actor.act(self._for_teacher(observation))

    def steer(self, decision: PolicyOutput, action: Tensor, record: dict[str, Tensor]) -> Tensor:
        teacher, action = self._actor.decision, self._actor.action
        record["teacher_log_prob"] = teacher.distribution.log_prob(action)
        record["teacher_value"] = teacher.value * teacher.policy.reward_unit
        record["steered"] = torch.ones_like(record["peer_id"], dtype=torch.bool)
        return action

    def observe(self, step: Step) -> None:
        self._actor.observe(dataclasses.replace(step, final=self._for_teacher(step.final)))

    def trains_alone(self) -> bool:
        return True

    def loss(self, out: PolicyOutput) -> Tensor:
        batch = out.batch
        acting = (out.distribution.log_prob(batch["action"]) - batch["teacher_log_prob"]).square()
        judging = (out.value - batch["teacher_value"] / out.policy.reward_unit).square()
        loss = batch.mean(0.5 * acting + 0.25 * judging)
        for logger in (self.setup.logger, self._losses):
            logger.add("loss/distillation", loss)
        return loss

    def after_update(self, rollout: RolloutStorage) -> None:
        for loss in self._losses.take().values():
            self.setup.nominations["best_loss"] = -loss
        self.setup.kept["teacher_memory"] = self._teacher.state_dict()
        self._refresh_history()

    def _refresh_history(self) -> None:
        if self._teacher.history:
            self._teacher.history.rebuild()

    def _for_teacher(self, observation: Observation) -> Observation:
        obs = observation.obs if observation.teacher_obs is None else observation.teacher_obs
        state = (
            observation.state if observation.teacher_state is None else observation.teacher_state
        )
        spec, state_size = self._teacher.policy.spec, 0 if state is None else state.shape[1]
        if obs.shape[1] != spec.obs_size or spec.state_size not in (0, state_size):
            raise UserError(
                f"{self.settings.distil_from} was trained on an observation size of "
                f"{spec.obs_size} with {spec.state_size} of critic-only state, but this "
                f"environment gives a teacher {obs.shape[1]} and {state_size}."
            )
        return dataclasses.replace(observation, obs=obs, state=state if spec.state_size else None)
