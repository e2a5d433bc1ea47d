"""Peers played by a function of the user's."""

import ast
import inspect
from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from gymnasium import spaces

from environment.adapters.importing import import_callable
from environment.adapters.outside_code import FAILURES, failure
from environment.common.arrays import Array, Rows, below, child_seed
from environment.common.errors import ExitGuard, UserError
from environment.common.global_random import seeded
from environment.pools.peers import Peer
from environment.spaces import ActionSpec, Space, describe


@dataclass(slots=True)
class Turn:
    """What a scripted player, `def play(turn, **kwargs) -> action`, is given."""

    rng: np.random.Generator
    """Seeded from the run, for this seat of this environment alone."""
    action_space: Space
    observation: Any = None
    """A copy of what the environment gave."""
    mask: Array | None = None
    """The legal actions; None when all are."""
    episode: dict[Any, Any] = field(default_factory=dict)
    """The player's own notes, emptied when an episode starts."""
    period: dict[Any, Any] = field(default_factory=dict)
    """The player's own notes, emptied when it meets a new ego."""
    state: Callable[[], Any] = dict
    """Gives a copy of the game's whole state, with what the seat cannot observe."""
    fetch_info: Callable[[], dict[Any, Any]] = dict

    @property
    def info(self) -> dict[Any, Any]:
        """A copy of the `info` that came with the observation. It is fetched only when read,
        since it may be large and in another process."""
        return self.fetch_info()


def find_player(name: str, kwargs: Mapping[str, Any]) -> Callable[[Turn], Any]:
    player = import_callable(*name.split(":"))
    try:
        inspect.signature(player).bind(None, **kwargs)
    except (TypeError, ValueError) as error:
        raise UserError(
            f"{name} cannot be called with a turn and {dict(kwargs)}: {error}."
        ) from None
    return partial(player, **deepcopy(kwargs))


class ScriptedPeer(Peer):
    """Parameters: `player` (module:callable) and its `kwargs`."""

    def __init__(self, game: Any, seat: int, variants: Sequence[Mapping[str, Any]], seed: int):
        super().__init__(game, seat, variants, seed)
        self._players = [find_player(each["player"], each["kwargs"]) for each in variants]
        self._seat = game.seats[seat]
        self._spec = ActionSpec.of(self._seat.action_space)
        self._scale = describe(self._seat.observation_space).get("scale", 1)
        self._turns = [self._new_turn(row, child_seed(seed, row)) for row in range(game.num_envs)]

    def act(self, rows: Rows) -> Array:
        # A player may draw from the global generators, or reseed them by loading a model.
        with seeded(below(self.streams, int(rows[0]), 2**32)):
            return self._act(rows)

    def _act(self, rows: Rows) -> Array:
        masks, actions = self.game.action_mask(rows, self.seat), []
        for at, observation in enumerate(self._observations(rows)):
            row, turn = int(rows[at]), self._turns[rows[at]]
            turn.observation, turn.mask = observation, None if masks is None else masks[at].copy()
            try:
                with ExitGuard():
                    action = self._players[self.variant[row]](turn)
                actions.append(self._checked(action, None if masks is None else masks[at]))
            except FAILURES as error:
                name = self.variants[self.variant[row]]["player"]
                raise failure(f"The peer {name} in environment {row}", error) from error
        return np.array(actions, self._spec.dtype).reshape(len(rows), *self._spec.shape)

    def reset(self, rows: Rows) -> None:
        for row in rows:
            self._turns[row].episode = {}

    def meet(self, rows: Rows, variant: Array) -> None:
        super().meet(rows, variant)
        for row in rows:
            self._turns[row].period = {}

    def state_dict(self) -> dict[str, Any]:
        with np.printoptions(legacy="1.25"):  # NumPy's numbers are written as Python's.
            turns = [
                [repr(part) for part in (turn.rng.bit_generator.state, turn.episode, turn.period)]
                for turn in self._turns
            ]
        return super().state_dict() | {"turns": turns}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        super().load_state_dict(state)
        for turn, saved in zip(self._turns, state["turns"], strict=True):
            turn.rng.bit_generator.state, turn.episode, turn.period = map(_read_notes, saved)

    def _observations(self, rows: Rows) -> list[Any]:
        if hasattr(self.game, "raw_observation"):
            return [self.game.raw_observation(row, self.seat) for row in rows]
        flat = self.game.observe(rows, self.seat)
        if self._scale != 1:
            flat = np.rint(flat * self._scale)
        return [spaces.unflatten(self._seat.observation_space, each) for each in flat]

    def _new_turn(self, row: int, seed: int) -> Turn:
        rng, space = np.random.default_rng(seed), deepcopy(self._seat.action_space)
        _share_generator(space, rng)
        state, info = partial(self.game.state_of, row), partial(self.game.info_for, row, self.seat)
        return Turn(rng, space, state=state, fetch_info=info)

    def _checked(self, action: Any, mask: Array | None) -> Array:
        """Compiled rules do not check bounds, so nothing illegal may reach them."""
        native = self._spec.native_of(action)
        if native is None:
            raise UserError(f"its action {action!r} is not in {self._seat.action_space}.")
        if mask is not None and self._spec.encode(native)[0][~mask].any():
            reason = "is masked" if mask.any() else "had a mask with no legal action"
            raise UserError(f"its action {action!r} {reason}.")
        return native


def _share_generator(space: Space, rng: np.random.Generator) -> None:
    """Make `space.sample()` draw from `rng`, which is saved. `space.seed` takes no generator."""
    space._np_random = rng
    if isinstance(space, spaces.Tuple | spaces.Dict):
        for subspace in space.values() if isinstance(space, spaces.Dict) else space.spaces:
            _share_generator(subspace, rng)


class _NamedFloats(ast.NodeTransformer):
    """`repr` writes `inf` and `nan`, which are no literals."""

    def visit_Name(self, node: ast.Name) -> ast.expr:
        return ast.Constant(float(node.id)) if node.id in ("inf", "nan") else node


def _read_notes(text: str) -> Any:
    """Notes that are not plain data are forgotten, since nothing stored may run code."""
    try:
        return ast.literal_eval(_NamedFloats().visit(ast.parse(text, mode="eval")))
    except (ValueError, SyntaxError):
        return {}
