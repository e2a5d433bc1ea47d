"""Where jobs run, and what each of them gets."""

import importlib.util
from collections.abc import Mapping
from typing import Any, Self

import pydantic

from environment import Settings, UserError
from environment.common.errors import missing_extra
from environment.common.settings import Count


class RunnerSettings(Settings):
    """Where the runs go"""

    jobs: Count | None = None
    """Runs at once; by default as many as the cores and GPUs allow."""
    ray: str | None = None
    """Use this Ray cluster in place of this machine: HOST:PORT, or `auto`."""
    cpus_per_run: int | None = pydantic.Field(default=None, ge=1, le=1024)
    """The cores that a run asks for, and its threads; by default its --threads, or one."""
    gpus_per_run: float = pydantic.Field(default=0, ge=0, le=1)
    """The share of a GPU that a run asks for. At 0 it computes on the CPU."""

    def hardware(self, settings: Mapping[str, Any]) -> dict[str, Any]:
        """The settings that keep a run within what it asks for, wherever it lands."""
        chosen = {
            "threads": self.cpus_per_run or settings.get("threads") or 1,
            "cuda": self.gpus_per_run > 0 and settings.get("cuda", True),
        }
        is_open = settings.get("use_dummy_vec_env", False) is None
        is_open &= not (settings.get("num_workers") or settings.get("one_env_per_process"))
        return chosen | ({"use_dummy_vec_env": True} if is_open else {})

    def check_against(self, flags: Mapping[str, Any]) -> None:
        """Refuse what the user asked of each run and `hardware` would overrule."""
        if flags.get("cuda") is True and not self.gpus_per_run:
            raise UserError("--cuda has no effect without --gpus-per-run, such as 1 or 0.25.")
        if self.cpus_per_run and str(flags.get("threads", self.cpus_per_run)) != str(
            self.cpus_per_run
        ):
            raise UserError("--cpus-per-run sets each run's --threads: give only one of them.")

    @pydantic.model_validator(mode="after")
    def _check(self) -> Self:
        if self.ray is not None and not importlib.util.find_spec("ray"):
            raise missing_extra("--ray", "ray", "ray")
        return self
