"""The settings of an Isaac task."""

from typing import Self

import pydantic

from environment.adapters.settings import OutsideSettings
from environment.common.settings import flag


class IsaacSettings(OutsideSettings):
    """Isaac tasks"""

    allows_copies = False
    # Its spaces are not known until it starts, and that needs the number of environments.
    default_recipe = "isaac"

    obs_groups: tuple[str, ...] | None = pydantic.Field(default=None, min_length=1)
    """The observation groups that the agent sees, joined in this order. By default it sees
    `policy`, `actor` or `obs`."""
    critic_groups: tuple[str, ...] | None = None
    """The groups that critics see besides those. By default `critic` or `states`."""

    def for_video(self) -> Self:
        """Other options would need a second simulator."""
        return self

    @pydantic.model_validator(mode="after")
    def _check_alone(self) -> Self:
        self.needs("seats for peers", "player_id", "peer_labels", "pool_file", "multi_agent")
        self.needs("a pool of peers", "opponent_id")
        if self.use_dummy_vec_env is False:
            raise ValueError("--no-use-dummy-vec-env: an Isaac task always steps in this process.")
        if "num_envs" in self.env_kwargs:
            raise ValueError("--env-kwargs cannot hold num_envs, which --num-processes sets.")
        for name in ("obs_groups", "critic_groups"):
            if len(set(groups := getattr(self, name) or ())) < len(groups):
                raise ValueError(f"{flag(name)} names a group twice.")
        return self
