"""What names a run, how long it is, and where it computes."""

import pydantic

from environment.common.settings import Count, Settings


class RunSettings(Settings):
    """Run"""

    env_name: str
    """Overcooked, KuhnPoker, MPE, a Gymnasium id, or pettingzoo:module."""
    algo: str = "ppo"
    """`ppo`, `vbpe` or `dqn`. Without --recipe it starts from the plain defaults."""
    exp_name: str | None = None
    """The run's name, in reports and in its default folder."""
    seed: int = pydantic.Field(1, ge=0, lt=2**32)
    """Seed of the weights, the games and every other draw."""
    num_env_steps: Count = 1_000_000
    """Environment steps to train for, rounded up to whole rollouts."""
    init_from: str | None = None
    """Start from the policy in this checkpoint or run folder."""
    threads: int | None = pydantic.Field(None, ge=1, le=1024)
    """CPU threads; by default one for each core. Exact repeats need the same number."""
    cuda: bool = True
    """Use a CUDA GPU if there is one."""
    cuda_deterministic: bool = False
    """On a GPU, use only deterministic kernels. A CPU run is always deterministic."""
