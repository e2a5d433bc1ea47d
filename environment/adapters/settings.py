"""The settings of Gymnasium and PettingZoo environments."""

from typing import Any, Self

import pydantic
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from environment.common.processes import usable_cores
from environment.common.settings import Whole
from environment.game import GameSettings


class OutsideSettings(GameSettings):
    """Environments of other libraries"""

    use_dummy_vec_env: bool | None = None
    """The same as --num-workers 0; --no-use-dummy-vec-env starts a worker for each core."""
    env_kwargs: dict[str, pydantic.JsonValue] = pydantic.Field(default_factory=dict)
    """Options for the environment's constructor, as YAML or JSON: '{gravity: -5}'."""

    def for_video(self) -> Self:
        """These settings for an environment whose `frame` works."""
        options = self.env_kwargs | {"render_mode": "rgb_array"}
        return self.model_copy(update={"env_kwargs": options, "use_dummy_vec_env": True})

    @pydantic.field_validator("env_kwargs", mode="before")
    @classmethod
    def read_mapping(cls, value: Any) -> Any:
        try:
            read = YAML(typ="safe", pure=True).load(value) if isinstance(value, str) else value
        except (YAMLError, ValueError, RecursionError) as error:
            problem = getattr(error, "problem", error)
            raise ValueError(f"{value!r} is not valid YAML or JSON: {problem}.") from None
        if not isinstance(read, dict) or not all(str(key).isidentifier() for key in read):
            raise ValueError(
                f"needs a mapping such as '{{gravity: -5}}', with a space after each colon, "
                f"not {value!r}."
            )
        return read


class AdapterSettings(OutsideSettings):
    """Gymnasium and PettingZoo"""

    num_workers: int | None = pydantic.Field(None, ge=0, le=1024)
    """Worker processes that share the environments. Unset or 0, they step in this process."""
    one_env_per_process: bool = False
    """Give every environment a worker of its own, in validation and evaluation too. It is for a
    simulator whose instances would share global state."""
    rule_based_opponents: Whole | None = None
    """How many training peer sets are scripted. It must agree with --pool-file."""

    def worker_count(self, num_envs: int) -> int:
        """0 stands for this process."""
        if self.one_env_per_process:
            return num_envs
        if self.use_dummy_vec_env:
            return 0
        unset = usable_cores() if self.use_dummy_vec_env is False else 0
        return min(self.num_workers or unset, num_envs)

    @pydantic.model_validator(mode="after")
    def _check_workers(self) -> Self:
        if self.one_env_per_process:
            self.needs("--no-one-env-per-process", "num_workers")
        has_workers = bool(self.one_env_per_process or self.num_workers)
        is_chosen = has_workers or self.num_workers == 0
        if is_chosen and self.use_dummy_vec_env == has_workers:
            old = "--use-dummy-vec-env" if has_workers else "--no-use-dummy-vec-env"
            new = "--one-env-per-process" if self.one_env_per_process else "--num-workers"
            raise ValueError(f"{old} contradicts {new}: give only one of them.")
        return self

    @pydantic.model_validator(mode="after")
    def _check_pool(self) -> Self:
        if self.pool_file:
            self.pool_file.check_scripted_count(self.rule_based_opponents)
        elif self.rule_based_opponents:
            raise ValueError("--rule-based-opponents needs a --pool-file that lists them.")
        return self


GymnasiumSettings = PettingZooSettings = AdapterSettings
