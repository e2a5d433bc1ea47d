"""The settings of an Isaac task. It has no flags of its own."""

from typing import Self

import pydantic

from environment.adapters.settings import OutsideSettings


class IsaacSettings(OutsideSettings):
    """Isaac tasks"""

    allows_copies = False
    # Its spaces are not known until it starts, and that needs the number of environments.
    default_recipe = "isaac"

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
        return self
