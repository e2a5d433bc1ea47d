"""What the makers share: an objective over pairs of members, and a record of how each pair does."""

from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor

from environment import EnvSpec, GameSettings
from environment.common.arrays import Array, Rows
from environment.common.output import warn
from learning.algo.makers.settings import MakerSettings
from learning.algo.parts import Callback, RewardShaper, Setup
from learning.settings import Config, ModeSettings
from learning.storage.rollout import RolloutStorage

MEMORY = 0.5
"""The share of a pair's record that outlives a rollout in which it finishes an episode."""
EPISODES, RETURN, LENGTH, EVENTS = 0, 1, 2, slice(3, None)
"""The columns of a pair's record."""


class Maker(RewardShaper, Callback):
    """Maximises Σ c(i, j) J(i, j), where J(i, j) is the return with member i in the ego's seat
    and member j in the others, and c is `coefficients`.

    A pair is drawn in proportion to |c|, and its reward takes the sign of c. So the expected
    training return is that sum over Σ |c|, and rewards keep their size.
    """

    Settings = MakerSettings
    settings: MakerSettings
    name: ClassVar[str]
    _saved: ClassVar[tuple[str, ...]] = ("record", "_open")
    """Arrays, and not buffers, since the environment reads them on the host."""
    _has_warned = False

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        game, seats = setup.config[GameSettings], len(setup.spec.learning_seats)
        self.size, self.ego = game.num_policies, game.player_id
        self.is_peer_seat = np.arange(seats) != self.ego
        self.events = self.settings.event_choices(setup.config)
        self.record = np.zeros((self.size, self.size, 3 + len(self.events)))
        """[i, j, columns]: fading sums over the pair's latest episodes."""
        self._open = np.zeros((setup.num_rows // seats, self.record.shape[-1]))
        setup.matchmaker = self.match

    @classmethod
    def is_wanted(cls, config: Config, spec: EnvSpec) -> bool:
        return config[ModeSettings].maker == cls.name

    def coefficients(self) -> Array:
        """[members, members]: c. By default each member plays only itself."""
        return np.eye(self.size)

    def probabilities(self) -> Array:
        """[members, members]: of each pair playing an episode."""
        sizes = np.abs(self.coefficients())
        return np.asarray(sizes / sizes.sum())

    def match(self, envs: Rows, before: Array, episode: Array) -> Array:
        """[environments, seats]: the members that play the next episode."""
        pair = torch.multinomial(torch.from_numpy(self.probabilities()).flatten(), len(envs), True)
        ego, peer = np.divmod(pair.numpy()[:, None], self.size)
        return np.where(self.is_peer_seat, peer, ego)

    def reward(self, rollout: RolloutStorage, reward: Tensor) -> Tensor:
        signs = torch.from_numpy(np.sign(self.coefficients())).to(reward)
        own = self.by_seat(rollout["reward"])
        if (signs < 0).any() and not self._has_warned and (own != own[..., :1]).any():
            warn(f"{self.name} is for seats that share a reward, and these are paid differently.")
            self._has_warned = True
        return (self.by_seat(reward) * signs[self.pairs(rollout)][..., None]).flatten(1)

    def after_update(self, rollout: RolloutStorage) -> None:
        reward = self.by_seat(rollout["reward"])[..., self.ego]
        events = [self.by_seat(rollout.signal(name, "--events")) for name in self.events]
        of_peers = [each.sum(-1) - each[..., self.ego] for each in events]
        ends = self.by_seat(rollout["done"])[..., self.ego]
        steps = torch.stack([ends, reward, torch.ones_like(reward), *of_peers], -1).cpu().numpy()
        ego, peer = (each.cpu().numpy() for each in self.pairs(rollout))
        is_pure = ~self.by_seat(rollout.fields.get("steered", rollout["done"] & False))[..., 0]
        counts, news = (ends & is_pure).cpu().numpy(), np.zeros_like(self.record)
        for time, step in enumerate(steps):
            self._open += step
            at = counts[time]
            np.add.at(news, (ego[time, at], peer[time, at]), self._open[at])
            self._open[step[:, EPISODES] > 0] = 0
        self.record = self.record * np.where(news[..., :1] > 0, MEMORY, 1) + news
        is_own = np.eye(self.size, dtype=bool)
        for name, totals in (("self_play", news[is_own]), ("cross_play", news[~is_own])):
            if episodes := totals[:, EPISODES].sum():
                self.setup.logger.add(f"maker/{name}_return", totals[:, RETURN].sum() / episodes)
        self.setup.nominations["first"] = 0.0

    def by_seat(self, field: Tensor) -> Tensor:
        """[..., rows] as [..., environments, seats]."""
        return field.unflatten(-1, (-1, len(self.is_peer_seat)))

    def pairs(self, rollout: RolloutStorage) -> tuple[Tensor, Tensor]:
        """i and j, each [steps, environments]."""
        members = self.by_seat(rollout["policy_id"]) % self.size
        return members[..., self.ego], members[..., self.ego - 1]

    def get_extra_state(self) -> dict[str, Any]:
        return {name: getattr(self, name).copy() for name in self._saved}

    def set_extra_state(self, state: dict[str, Any]) -> None:
        for name in self._saved:
            getattr(self, name)[...] = state[name]


def episode_means(record: Array) -> Array:
    """A maker's `record` for one episode of each pair; NaN until the pair has finished one."""
    with np.errstate(invalid="ignore"):
        return np.asarray(record / record[..., :1])
