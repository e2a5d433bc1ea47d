"""Level-based foraging's settings."""

import math
from typing import Literal, Self

import pydantic

from environment.common.errors import NoEffect
from environment.common.settings import Count, Horizon, Share
from environment.game import DrawnPoolSettings, PoolSize


class ForagingSettings(DrawnPoolSettings):
    """Level-based foraging"""

    drawing = ("impatient_share",)

    grid_size: int = pydantic.Field(7, ge=5, le=32)
    """Cells along each side of the grid, from 5 to 32."""
    num_players: int = pydantic.Field(2, ge=2, le=8)
    """Players, the ego among them, from 2 to 8."""
    num_foods: int = pydantic.Field(3, ge=1, le=32)
    """Foods at the start of an episode, up to 32 and as far as the grid has room."""
    max_player_level: int = pydantic.Field(2, ge=1, le=30)
    """Each player's level is drawn from 1 to this, which is at most 30."""
    coop: bool = True
    """A food's level is the sum of the three lowest players' levels, so that it needs teamwork.
    Otherwise it is drawn from 1 to that sum."""
    solo_foods: bool = False
    """With --coop, one food for each player has just that player's level."""
    sight: Count | None = None
    """How many cells a player sees in each direction. By default it sees the whole grid."""
    ego_sight: Count | None = None
    """The ego's own sight, in place of --sight."""
    food_offsets: bool = False
    """The observation also says where each food lies from each player, which is learned sooner."""
    shared_reward: bool = False
    """Every player gets the mean of all players' rewards."""
    rule_set: Literal["lbforaging", "jumanji"] = "lbforaging"
    """Whose rules of foraging to follow. They differ in starts, moves and observations."""
    horizon: Horizon = 50
    """Steps that the players have to eat all food."""
    impatient_share: Share = 0.5
    """The probability that a drawn forager gives up a food if the ego does not head for it."""
    train_pool_size: PoolSize = 50
    """Peer sets to train against."""
    validation_pool_size: PoolSize = 16
    """Peer sets for periodic evaluation and `best.pt`."""
    eval_pool_size: PoolSize = 32
    """Held-out peer sets, played only once training has ended."""

    def sight_of(self, seat: int) -> int:
        """At most `grid_size - 1`, which shows the whole grid from anywhere."""
        sight = (self.ego_sight if seat == 0 else None) or self.sight
        return min(sight or self.grid_size, self.grid_size - 1)

    @pydantic.model_validator(mode="after")
    def _check_effects(self) -> Self:
        if not self.coop:
            self.needs("--coop", "solo_foods")
        if self.sight and self.sight >= self.grid_size - 1:
            reason = "players see the whole grid without it"
            raise NoEffect("sight", f"--sight {self.sight} has no effect: {reason}.")
        if self.ego_sight and self.sight_of(0) == self.sight_of(1):
            reason = "the ego sees as much without it"
            raise NoEffect("ego_sight", f"--ego-sight {self.ego_sight} has no effect: {reason}.")
        return self

    @pydantic.model_validator(mode="after")
    def _check_room(self) -> Self:
        inner = self.grid_size - 2
        if self.rule_set == "jumanji":
            # A food rules out five cells, and Jumanji insists on room for every draw.
            most = (inner**2 - self.num_players - 1) // 5
        else:
            # The most cells of a square that are all three steps or more apart.
            most = math.ceil(inner**2 / 5) + (inner == 5)
        if self.num_foods > most:
            raise ValueError(
                f"--num-foods {self.num_foods} is too many: with --grid-size {self.grid_size}, "
                f"the rules of {self.rule_set} leave room for {most}."
            )
        return self
