"""The kinds of peer that play any game, and the random one among them."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from environment.adapters.scripted_peer import ScriptedPeer
from environment.common.arrays import Array, Rows, uniform
from environment.common.registry import Registry
from environment.pools.peers import Peer
from environment.spaces import ActionSpec

PEER_KINDS: Registry[type[Peer]] = Registry("kind of peer")
"""The class that plays each kind. `learning` adds `checkpoint`, whose variants have a `path`."""
PEER_KINDS.register("scripted")(ScriptedPeer)


@PEER_KINDS.register("random")
class RandomPeer(Peer):
    """Uniform over the legal actions; over ±1 where a Box has no bounds."""

    def __init__(self, game: Any, seat: int, variants: Sequence[Mapping[str, Any]], seed: int):
        super().__init__(game, seat, variants, seed)
        self._spec = ActionSpec.of(game.seats[seat].action_space)

    def act(self, rows: Rows) -> Array:
        mask = self._action_mask(rows)
        parts = range(self._spec.parts)
        draws = [[uniform(self.streams, row) for _ in parts] for row in rows.tolist()]
        return random_actions(self._spec, np.array(draws), mask)


def random_actions(spec: ActionSpec, draws: Array, mask: Array | None) -> Array:
    """Legal members of the space, from [rows, parts] draws in [0, 1)."""
    if not spec.has_choices:
        return spec.to_native(2 * draws - 1)
    chosen = (draws * spec.options).astype(np.int64)
    if mask is not None:
        for part, legal in enumerate(np.split(mask, np.cumsum(spec.widths)[:-1], axis=1)):
            so_far = legal.cumsum(1)
            chosen[:, part] = np.argmax(so_far > draws[:, [part]] * so_far[:, -1:], axis=1)
    if spec.is_mixed:
        chosen = np.where(spec.is_real, 2 * draws - 1, chosen)
    return spec.to_native(chosen)
