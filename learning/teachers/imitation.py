"""The student's imitation of its teachers, as far as it can know what they know."""

from torch import Tensor

from environment import EnvSpec
from learning.algo.pace import Classification
from learning.algo.parts import OBJECTIVES, Feature, Loss
from learning.metrics import RETURN
from learning.model.policy import PolicyOutput
from learning.settings import Config
from learning.storage.history import HistorySettings
from learning.storage.rollout import RolloutStorage
from learning.teachers.settings import TeacherSettings

FULL_HEADROOM = 0.25
"""Once the student is nearer to its teachers than this, they would soon hold it back."""
MAX_LOG_RATIO = 1.0


@OBJECTIVES.register("imitation")
class Imitation(Loss):
    """−gate × log π(a | o, z), with a drawn from the peer's teacher. See docs/rapport.md."""

    Settings = TeacherSettings
    settings: TeacherSettings
    requires = Feature.TRUST_REGION
    reads = frozenset({"latent", "plain_obs"})  # Each teacher has a normaliser of its own.
    _weight = 0.0

    @classmethod
    def is_wanted(cls, config: Config, spec: EnvSpec) -> bool:
        settings = config[TeacherSettings]
        return bool(settings.teacher_steps and settings.imitation_coef)

    def prepare(self, rollout: RolloutStorage) -> None:
        self._weight = self._present_weight()
        self.setup.logger.add("policy/imitation_weight", self._weight)
        if not self._weight:
            return
        assert self.setup.teachers
        flat = rollout.flat()
        fields: dict[str, Tensor] = {
            name: flat[name] for name in ("peer_id", "policy_id", "mask") if name in flat
        }
        fields["obs"] = rollout["plain_obs"].flatten(0, 1)
        advised, has_teacher = self.setup.teachers.advise(fields, flat["action"])
        gate = has_teacher * (self._gate(rollout) if self.settings.imitation_gate else 1.0)
        rollout["teacher_action"] = advised.unflatten(0, rollout.shape)
        rollout["imitation_gate"] = gate.view(rollout.shape)
        self.setup.logger.add("policy/imitation_gate", gate.mean())

    def loss(self, out: PolicyOutput) -> Tensor | None:
        if not self._weight:
            return None
        log_prob = out.distribution.log_prob(out.batch["teacher_action"])
        loss = -out.batch.mean(out.batch["imitation_gate"] * log_prob)
        self.setup.logger.add("loss/imitation", loss)
        return self._weight * (loss + self._drift(out))

    def _drift(self, out: PolicyOutput) -> Tensor:
        """The KL from the acting policy, where no teacher is imitated. PPO's own loss does not
        defend a habit whose advantage has become 0, so imitation elsewhere could wipe out a look.
        """
        batch = out.batch
        log_ratio = out.distribution.log_prob(batch["action"]) - batch["log_prob"]
        log_ratio = log_ratio.clamp_max(MAX_LOG_RATIO)
        return batch.mean((batch["imitation_gate"] == 0) * (log_ratio.expm1() - log_ratio))

    def _gate(self, rollout: RolloutStorage) -> Tensor:
        classification, teachers = self.setup.objectives["classification"], self.setup.teachers
        assert isinstance(classification, Classification) and teachers
        whole = rollout.whole()
        knowledge = classification.knowledge(whole["latent"], whole["labels"]).mean(1)
        gate = (1 - teachers.reliance * (1 - knowledge)).square()
        if self.setup.config[HistorySettings].history_size == 1:
            return gate
        # A teacher never needs to find anything out, and would talk the student out of it.
        return gate * (rollout.episodes_in_history().flatten() > 0)

    def _present_weight(self) -> float:
        setup, settings = self.setup, self.settings
        assert setup.teachers
        if not setup.teachers.is_of_use:
            return 0.0
        means = setup.window.means(partial=True)
        headroom = 1.0 if means is None else setup.teachers.headroom(float(means[RETURN]))
        fading = setup.ramp(settings.imitation_decay_steps, settings.imitation_coef, 0)
        return fading * min(headroom / FULL_HEADROOM, 1.0)
