"""The settings of Gymnasium and PettingZoo environments."""

from typing import Any, Self

import pydantic
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from environment.common.settings import Whole
from environment.game import GameSettings


class OutsideSettings(GameSettings):
    """Gymnasium and PettingZoo"""

    use_dummy_vec_env: bool | None = None
    """Step the environments in this process, not in workers. Unset, the faster way is chosen."""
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


class GymnasiumSettings(OutsideSettings):
    """Gymnasium"""


class PettingZooSettings(OutsideSettings):
    """PettingZoo"""

    rule_based_opponents: Whole | None = None
    """How many training peer sets are scripted. It must agree with --pool-file."""

    @pydantic.model_validator(mode="after")
    def _check_pool(self) -> Self:
        if self.pool_file:
            self.pool_file.check_scripted_count(self.rule_based_opponents)
        elif self.rule_based_opponents:
            raise ValueError("--rule-based-opponents needs a --pool-file that lists them.")
        return self
