"""A clone of recorded players: its file of plain arrays, and the peer that plays it."""

import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from environment.adapters.peers import PEER_KINDS
from environment.common.arrays import Array, Rows, compiled, uniform
from environment.common.errors import UserError, cannot
from environment.overcooked_ai.layout import CLASSIC, Layout
from environment.overcooked_ai.observations import FEATURES, features
from environment.overcooked_ai.settings import OvercookedAISettings
from environment.overcooked_ai.state import INTERACT
from environment.pools.peers import Peer
from environment.pools.pool_files import is_clone_file

SHIPPED = Path(__file__).parent / "clones"
FORMAT_VERSION = 1
_STUCK_STEPS = 3


@dataclass(frozen=True)
class Clone:
    """A network from a cook's features to the logits of its action."""

    layout: Layout
    lighting: str
    layers: tuple[tuple[Tensor, Tensor], ...]
    """Each layer's weight [outputs, inputs] and bias. There is a ReLU between two."""

    def logits(self, obs: Tensor) -> Tensor:
        """[samples, actions], for [samples, FEATURES]."""
        for number, (weight, bias) in enumerate(self.layers):
            obs = torch.nn.functional.linear(obs.relu() if number else obs, weight, bias)
        return obs

    def to_bytes(self) -> bytes:
        """An .npz file, with the weights in half precision."""
        arrays: dict[str, Any] = {"clone_version": FORMAT_VERSION, "lighting": self.lighting}
        arrays |= self.layout.model_dump()
        for number, layer in enumerate(self.layers):
            for name, values in zip(("weight", "bias"), layer, strict=True):
                arrays[f"{name}_{number}"] = values.detach().half().numpy()
        np.savez_compressed(file := io.BytesIO(), **arrays)
        return file.getvalue()

    @classmethod
    def read(cls, path: Path) -> "Clone":
        """No code in the file can run."""
        with cannot("read the clone", path):
            content = io.BytesIO(path.read_bytes())
        try:
            with np.lib.npyio.NpzFile(content, allow_pickle=False) as stored:
                version = int(stored["clone_version"])
                clone = cls._of(stored) if version <= FORMAT_VERSION else None
        except Exception:  # A damaged archive can raise almost anything.
            raise UserError(f"{path} is damaged, or is not a file of `rapport clone`.") from None
        if clone is None:
            raise UserError(f"{path} has the newer format version {version}: upgrade Rapport.")
        return clone

    @classmethod
    def _of(cls, stored: Mapping[str, Array]) -> "Clone":
        def tensor(name: str) -> Tensor:
            return torch.from_numpy(stored[name].astype(np.float32))

        depth = sum(name.startswith("weight_") for name in stored)
        layers = tuple((tensor(f"weight_{n}"), tensor(f"bias_{n}")) for n in range(depth))
        layout = Layout(name=str(stored["name"]), grid=str(stored["grid"]))
        clone = cls(layout, str(stored["lighting"]), layers)
        trial = clone.logits(torch.ones(1, FEATURES))
        if trial.shape != (1, INTERACT + 1) or not trial.isfinite().all():
            raise ValueError("It gives no action.")
        return clone


def clone_inputs(game: Any, rows: Rows, seat: int) -> Array:
    """[rows, FEATURES], blind to counters as under the makers' default planner. Clones that see
    counters do not score as the published ones do."""
    return np.asarray(features(game.kitchen, game.state, rows, seat, False))


def find_clone(name: str, settings: Any) -> Clone:
    """`bc` or `proxy`, the layout's shipped ones, or an .npz file. It must fit these settings."""
    if not isinstance(settings, OvercookedAISettings):
        raise UserError(f"The clone {name} can only play OvercookedAI.")
    layout = settings.layout
    if not (is_clone_file(name) or layout.classic_name):
        raise UserError(f"{layout.name} has no human clones. These have: {', '.join(CLASSIC)}.")
    clone = Clone.read(
        Path(name) if is_clone_file(name) else SHIPPED / f"{layout.classic_name}_{name}.npz"
    )
    if clone.layout.grid != layout.grid:
        raise UserError(f"The clone {name} is of {clone.layout.name}, not of {layout.name}.")
    if clone.lighting != settings.lighting:
        raise UserError(f"The clone {name} only knows --lighting {clone.lighting}.")
    return clone


@PEER_KINDS.register("clone")
class ClonePeer(Peer):
    """Parameter: `clone`, for `find_clone`. It has its own inputs, whatever its seat observes,
    and samples. After three steps in one pose, it tries another action."""

    def __init__(self, game: Any, seat: int, variants: Sequence[Mapping[str, Any]], seed: int):
        super().__init__(game, seat, variants, seed)
        self._clones = [find_clone(variant["clone"], game.settings) for variant in variants]
        self.pose = np.full(game.num_envs, -1)
        self.tried = np.full((game.num_envs, _STUCK_STEPS), -1)
        """Its last actions since the pose changed, or -1."""

    def act(self, rows: Rows) -> Array:
        state, logits = self.game.state, np.empty((len(rows), INTERACT + 1), np.float32)
        obs = clone_inputs(self.game, rows, self.seat)
        for variant in np.unique(own := self.variant[rows]):
            mine = own == variant
            logits[mine] = self._clones[variant].logits(torch.from_numpy(obs[mine])).numpy()
        cook = self.seat ^ state.swapped[rows]
        pose = 4 * state.cell[rows, cook] + state.facing[rows, cook]
        return _sample(logits, pose, self.pose, self.tried, self.streams, rows)

    def reset(self, rows: Rows) -> None:
        self.pose[rows] = -1

    def arrays(self) -> dict[str, Array]:
        return super().arrays() | {"pose": self.pose, "tried": self.tried}


@compiled
def _sample(
    logits: Array, poses: Array, last_pose: Array, tried: Array, streams: Array, rows: Rows
) -> Array:
    """By the Gumbel maximum, which works however unlikely the actions that are left."""
    actions = np.zeros(len(rows), np.int64)
    for i, row in enumerate(rows):
        has_moved, best = poses[i] != last_pose[row], -np.inf
        if not has_moved and tried[row, 0] >= 0:
            for action in tried[row]:
                logits[i, action] = -np.inf
        for action in range(logits.shape[1]):
            score = logits[i, action] - np.log(-np.log(uniform(streams, row)))
            if score > best:
                actions[i], best = action, score
        for place in range(_STUCK_STEPS - 1):
            tried[row, place] = -1 if has_moved else tried[row, place + 1]
        tried[row, -1], last_pose[row] = actions[i], poses[i]
    return actions
