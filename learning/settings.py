"""The settings of one run, by group, and the two groups that every other one depends on."""

import re
from collections.abc import Iterable
from typing import Any, Literal, Self, TypeVar

import pydantic

from environment import EnvSpec, GameSettings, Settings, Task, UserError
from environment.common.settings import Count, flag
from environment.contract import Launch

MakerName = Literal["fcp", "mep", "brdiv", "comedi", "hsp"]


class RunSettings(Settings):
    """Run"""

    env_name: str
    """A built-in game, a Gymnasium or PettingZoo id, or another form that `rapport list` shows."""
    algo: str = "ppo"
    """`ppo`, `vbpe`, `dqn` or `random`. Without --recipe it starts from the plain defaults."""
    exp_name: str | None = None
    """The run's name, in reports and in its default folder."""
    seed: int = pydantic.Field(1, ge=0, lt=2**32)
    """Seed of the weights, the games and every other draw."""
    num_env_steps: Count = 1_000_000
    """Environment steps to train for, rounded up to whole rollouts."""
    init_from: str | None = None
    """Start from the policy in this checkpoint or run folder."""
    reset_critic: bool = False
    """With --init-from, the critics and the reward normaliser start afresh."""
    freeze_obs_normalizer: bool = False
    """Keep that checkpoint's statistics of the observation. Otherwise they go on adapting, which
    changes what its actor sees."""
    threads: int | None = pydantic.Field(None, ge=1, le=1024)
    """CPU threads; by default one for each core. Exact repeats need the same number."""
    device: str = "auto"
    """Where the networks go: `cpu`, `cuda` or `cuda:N`. `auto` takes a GPU if there is one and the
    run has enough work for it."""
    cuda: bool = True
    """A GPU may be used: --no-cuda is --device cpu."""
    cuda_deterministic: bool = False
    """On a GPU, use only deterministic kernels. A CPU run is always deterministic."""

    @pydantic.model_validator(mode="after")
    def _check(self) -> Self:
        if not self.init_from:
            self.needs("--init-from", "reset_critic", "freeze_obs_normalizer")
        if not re.fullmatch(r"auto|cpu|cuda(:\d{1,2})?", self.device):
            raise UserError(f"--device is auto, cpu, cuda or cuda:N, and not {self.device!r}.")
        if self.device.startswith("cuda") and not self.cuda:
            raise UserError("--device cuda needs --cuda or, in a study, --gpus-per-run.")
        return self

    @property
    def may_use_gpu(self) -> bool:
        return self.cuda and self.device != "cpu"


Group = TypeVar("Group", bound=Settings)


class Config:
    """`config[PPOSettings].clip_param`: typed access to validated settings."""

    def __init__(self, groups: Iterable[Settings]) -> None:
        self.groups = tuple(groups)
        self.dropped: dict[str, str] = {}
        """The settings of a built-in recipe that gave way to the flags or the game, and why."""

    def __getitem__(self, kind: type[Group]) -> Group:
        for group in self.groups:
            if isinstance(group, kind):
                return group
        raise KeyError(f"this run has no {kind.__name__}")

    def task(self) -> Task:
        """The environment, with its wrappers."""
        return Task(self[RunSettings].env_name, self[GameSettings], self.groups, self.launch())

    def launch(self) -> Launch:
        """What a simulator that allows one instance is asked for."""
        run = self[RunSettings]
        return Launch(self.to_dict()["num_processes"], run.seed, run.may_use_gpu)

    def to_dict(self) -> dict[str, Any]:
        """Every setting as plain data, in the form of a recipe."""
        return {name: value for group in self.groups for name, value in group.model_dump().items()}

    def describe_dropped(self) -> str:
        """`dropped` as text, with a line for each reason. Empty if nothing was dropped."""
        flags: dict[str, list[str]] = {}
        for name, reason in self.dropped.items():
            flags.setdefault(reason, []).append(flag(name))
        lines = "".join(f"\n  {' '.join(names)}: {reason}" for reason, names in flags.items())
        return lines and f"Dropped from the recipe:{lines}"


class CheckedSettings(Settings):
    """A group whose values must also fit the other groups and the environment."""

    def check(self, config: Config, spec: EnvSpec) -> None:
        """Raise `UserError` for what cannot work. Runs before any work starts."""


class ModeSettings(CheckedSettings):
    """What is trained (with none of these: one best response for each opponent)"""

    joint_training: bool = False
    """One actor and critic for the whole pool."""
    latent_training: bool = False
    """A history encoder and one actor that is conditioned on its latent."""
    e2e_obj: bool = False
    """Train the encoder and latent actor on reward."""
    recon_obj: bool = False
    """Train them by VBPE to act as the pretrained best responses do."""
    value_obj: bool = False
    """Train them by VBPE to reach the best responses' values. On an individual PPO run, train
    the Q head that this needs."""
    use_latent_critic: bool = False
    """One critic that sees the latent, in place of one critic for each opponent."""
    use_meta_episode: bool = False
    """A period is one long episode for returns and recurrent state."""
    maker: MakerName | None = None
    """In self-play, train the --num-policies as one population, by this maker of peers. They may
    then share normalisers. `rapport population --method` sets such a run up."""

    @property
    def individual(self) -> bool:
        return not (self.joint_training or self.latent_training)

    @property
    def from_best_responses(self) -> bool:
        return self.latent_training and (self.recon_obj or self.value_obj)

    def check(self, config: Config, spec: EnvSpec) -> None:
        if config[GameSettings].num_policies > 1:
            self.needs("--num-policies 1", "joint_training", "latent_training", "use_meta_episode")
        if spec.self_play_policies > 1:
            self.needs("--no-separate-model", "joint_training", "latent_training")
        if spec.learning_seats:
            self.needs("--multi-agent 1", "recon_obj", "value_obj")
        if self.joint_training:
            self.needs("--no-joint-training", "latent_training", "value_obj")
        if not self.latent_training:
            self.needs("--latent-training", "e2e_obj", "recon_obj", "use_latent_critic")
        elif self.from_best_responses:
            self.needs("dropping --recon-obj and --value-obj", "e2e_obj", "use_latent_critic")
        elif not self.e2e_obj:
            raise UserError("--latent-training needs one of --e2e-obj, --recon-obj, --value-obj.")
