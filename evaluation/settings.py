"""What an online test plays, and how."""

from typing import Annotated, Literal, Self

import pydantic

from environment.common.settings import Count, Horizon, Repeats, Settings, Whole

Seed = Annotated[int, pydantic.Field(ge=0, lt=2**32)]


class OnlineSettings(Settings):
    """Online test"""

    pool: Literal["eval", "validation", "train"] | None = None
    """`eval` (the default), `validation` or `train`. An agent that is told who its peer is always
    plays `train`."""
    peers: tuple[Whole, ...] = ()
    """Play only these peer sets of the pool, counted from 0."""
    repeats: Repeats | None = None
    """Periods against each peer set; by default the run's --eval-repeats."""
    episodes: Count | None = None
    """Episodes in a period; by default the run's --eval-episodes or --history-size."""
    switch_at: tuple[Count, ...] = ()
    """The peers suddenly change after each of these episodes."""
    switch_after: tuple[Repeats, ...] = ()
    """N: the peers suddenly change every N episodes. MIN MAX: after a random number in that
    range, again and again."""
    reward_drop_ratio: Annotated[float, pydantic.Field(gt=0, le=1)] | None = None
    """c: when an episode scores below c·max + (1−c)·min of the history's, only it is kept."""
    window: Count | None = None
    """The history keeps only this many episodes, the current one included."""
    deterministic: bool = False
    """Take the most likely action and latent, in place of sampling."""
    references: bool = True
    """Also score the reference players."""
    latent_periods: Whole = 20
    """Periods against each peer set whose latents are kept, within 16 MB in all."""
    max_episode_steps: Horizon | None = None
    """Cut episodes off after this many moves; by default 10,000 in a game with no limit."""
    seed: Seed = 0
    """Seed of the games, the actions and the bootstrap."""

    @pydantic.model_validator(mode="after")
    def _check(self) -> Self:
        if len(set(self.peers)) < len(self.peers):
            raise ValueError("--peers names a peer set twice.")
        if self.switch_at and self.switch_after:
            raise ValueError("Choose one of --switch-at and --switch-after.")
        if len(self.switch_after) > 2 or list(self.switch_after) != sorted(self.switch_after):
            raise ValueError("--switch-after takes N, or MIN MAX.")
        return self

    @property
    def switches(self) -> bool:
        return bool(self.switch_at or self.switch_after)
