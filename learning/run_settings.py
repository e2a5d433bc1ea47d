"""What names a run, how long it is, and where it computes."""

from typing import Self

import pydantic

from environment.common.settings import Count, Settings


class RunSettings(Settings):
    """Run"""

    env_name: str
    """Overcooked, KuhnPoker, MPE, Foraging, LeggedForward, Crane, a Gymnasium or PettingZoo id,
    pettingzoo:module or isaac:module:factory."""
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
    threads: int | None = pydantic.Field(None, ge=1, le=1024)
    """CPU threads; by default one for each core. Exact repeats need the same number."""
    cuda: bool = True
    """Use a CUDA GPU if there is one."""
    cuda_deterministic: bool = False
    """On a GPU, use only deterministic kernels. A CPU run is always deterministic."""

    @pydantic.model_validator(mode="after")
    def _check(self) -> Self:
        if not self.init_from:
            self.needs("--init-from", "reset_critic")
        return self
