"""Variational policy embedding: one latent actor learns from every opponent's best response."""

from pathlib import Path
from typing import Annotated, Any

import torch
from torch import Tensor

from environment import EnvSpec, GameSettings, UserError
from environment.common.paths import user_path
from environment.common.settings import Limit, Positive
from learning.algo.base import ALGORITHMS, EpochAlgorithm, EpochSettings
from learning.algo.optimiser import OptimiserSettings
from learning.algo.parts import Setup
from learning.algo.pretrained import PretrainedSettings
from learning.files import checkpoint
from learning.model.inputs import InputSettings, TokenSettings
from learning.model.network import NetworkSettings
from learning.model.policy import Outputs, PolicyOutput
from learning.settings import Config, ModeSettings
from learning.storage.history import HistorySettings
from learning.storage.rollout import RolloutSettings, RolloutStorage

DATA_FILE = "data.pt"


class VBPESettings(EpochSettings):
    """VBPE (--latent-training with --recon-obj or --value-obj)"""

    value_norm: Annotated[Positive, Limit(100)] = 2.0
    """The power to which --value-obj raises the gap in value."""
    collect_all: bool = False
    """Learn from one rollout of the best responses, not from the latent actor's own play. Each
    update on it counts as a rollout's worth of steps."""
    save_data: bool = False
    """Write that rollout to data.pt in the run folder."""
    load_data_dir: str | None = None
    """Take that rollout from a run that saved it."""
    equal_sampling: bool = False
    """Every minibatch has the same share of each opponent."""

    def check(self, config: Config, spec: EnvSpec) -> None:
        super().check(config, spec)
        mode = config[ModeSettings]
        if not mode.from_best_responses:
            raise UserError("VBPE needs --latent-training with --recon-obj or --value-obj.")
        if not config[PretrainedSettings].pretrained_policy_dir:
            raise UserError(
                "VBPE needs best responses: pass --pretrained-policy-dir, or train both stages "
                "with `python -m experiments vbpe`."
            )
        if spec.action.continuous:
            raise UserError("VBPE needs discrete actions.")
        if not mode.value_obj:
            self.needs("--value-obj", "value_norm")
        if not self.collect_all:
            self.needs("--collect-all", "save_data", "load_data_dir")
        else:
            reason = "--no-collect-all (the stored recurrent state would go stale)"
            config[NetworkSettings].needs(reason, "recurrent_policy")
        config[OptimiserSettings].needs("an algorithm with a critic", "critic_lr")
        if not config[NetworkSettings].recurrent_policy:
            mode.needs("--recurrent-policy", "use_meta_episode")
        on_reward = "an algorithm that learns from reward"
        config[InputSettings].needs(on_reward, "normalize_reward", "reward_scale")
        config[RolloutSettings].needs(on_reward, "gamma", "use_proper_time_limit")


@ALGORITHMS.register("vbpe")
class VBPE(EpochAlgorithm):
    """Teaches a latent policy to act as, or to reach the values of, each peer's best response."""

    Settings = VBPESettings
    settings: VBPESettings
    supports = frozenset()

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        assert setup.best_responses
        self.teachers, self.mode = setup.best_responses, setup.config[ModeSettings]
        if self.mode.value_obj and not self.teachers.has_q:
            raise UserError("--value-obj needs best responses that were trained with --value-obj.")
        self._data: RolloutStorage | None = None
        self._is_data_unsaved = False
        if self.settings.load_data_dir and setup.step == 0:
            self._load_data(user_path(self.settings.load_data_dir) / DATA_FILE)

    @classmethod
    def outputs(cls, config: Config) -> Outputs:
        return Outputs(critic=False)

    def act(self, decision: PolicyOutput) -> Tensor:
        actor = self.teachers.consult(decision.batch) if self.settings.collect_all else decision
        return actor.distribution.sample()

    def stored_rollout(self) -> RolloutStorage | None:
        return self._data

    def update(self, rollout: RolloutStorage) -> None:
        if self.settings.collect_all and self._data is None:
            rollout.fields.pop("noise", None)
            self._keep(rollout.state_dict())
        rollout = RolloutStorage(rollout.fields, rollout.history, rollout.pixels)
        with torch.no_grad():
            self._ask_teachers(rollout)
        for batch in self.minibatches(rollout, self.settings.equal_sampling):
            self.gradient_step(batch, self.loss)

    def loss(self, out: PolicyOutput) -> Tensor:
        """[groups]: the cross-entropy against the best responses, and the gap to their value."""
        batch, log_probs = out.batch, out.distribution.log_probs  # type: ignore[attr-defined]
        terms = {}
        if self.mode.recon_obj:
            terms["loss/reconstruction"] = batch.mean(-(batch["teacher_probs"] * log_probs).sum(1))
        if self.mode.value_obj:
            gap = batch["teacher_value"] - (log_probs.exp() * batch["teacher_q"]).sum(1)
            # The floor keeps the slope finite at a gap of zero, for powers below one.
            size = gap.abs().clamp_min(1e-12)
            terms["loss/value_gap"] = batch.mean(size.pow(self.settings.value_norm))
        for name, term in terms.items():
            self.logger.add(name, term)
        return torch.stack(list(terms.values())).sum(0) + self.entropy_loss(out)

    def take_files(self) -> dict[str, dict[str, Any]]:
        is_due, self._is_data_unsaved = self._is_data_unsaved, False
        if not (is_due and self._data):
            return {}
        return {DATA_FILE: {"data": self._data.state_dict(), "made_with": self._data_settings()}}

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {"data": self._data and self._data.state_dict()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict(state)
        if state["data"]:
            self._keep(state["data"])

    def _ask_teachers(self, rollout: RolloutStorage) -> None:
        """Add the targets, and new noise for a random latent, to the rollout."""
        whole, latent = rollout.whole(), self.policy.latent
        teachers, unit = self.teachers.consult(whole), self.teachers.policy.reward_unit
        fields = {
            "teacher_probs": teachers.distribution.log_probs.exp(),  # type: ignore[attr-defined]
            "noise": latent.draw_noise(len(whole), self.policy.device) if latent else None,
        }
        if self.mode.value_obj:
            mask = whole.get("mask")
            fields["teacher_value"] = teachers.value * unit
            fields["teacher_q"] = (teachers.q if mask is None else teachers.q * mask) * unit
        for name, field in fields.items():
            if field is not None:
                rollout[name] = field.unflatten(0, rollout.shape)

    def _keep(self, saved: dict[str, Any]) -> None:
        fields = {name: field.to(self.policy.device) for name, field in saved["fields"].items()}
        history = self.setup.new_history(num_rows=fields["valid"].shape[1])
        if history:
            history.load_state_dict(saved["history"])
        self._data = RolloutStorage(fields, history, self.policy.pixels)
        self._is_data_unsaved = self.settings.save_data

    def _load_data(self, path: Path) -> None:
        saved = checkpoint.read(path, "data set")
        # A setting that is newer than the file was at its default.
        made_with = TokenSettings().model_dump() | InputSettings().model_dump() | saved["made_with"]
        for name, value in self._data_settings().items():
            if made_with.get(name) != value:
                raise UserError(f"{path} was collected with another {name.replace('_', ' ')}.")
        reads = {name for objective in self.objectives for name in objective.reads}
        if missing := reads - set(saved["data"]["fields"]):
            raise UserError(f"{path} lacks {min(missing)}, which this run's objectives need.")
        self._keep(saved["data"])

    def _data_settings(self) -> dict[str, Any]:
        """What the stored observations and tokens depend on."""
        config = self.setup.config
        history = config[HistorySettings]
        return {
            "observation_space": self.setup.spec.observation,
            **config[GameSettings].rules(),
            "training_pool": self.teachers.pool,
            "set_of_labels": self.setup.spec.label_names,
            "history_size": history.history_size,
            "pop_oldest_episode": history.pop_oldest_episode,
            "kind_of_encoder": self.policy.reads_history,
            **config[TokenSettings].model_dump(),
            **config[InputSettings].model_dump(),
        }
