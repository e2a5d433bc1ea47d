"""Games that people played, as JSON lines: a header, and then one line for each move.

The header's settings and seed decide everything that the moves do not, so a file replays exactly.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import pydantic

from environment.common.arrays import Array
from environment.common.errors import UserError, cannot
from environment.game import GAMES, Game, Outcome
from environment.spaces import ActionSpec

VERSION = 1
ROW = np.array([0])
"""The only row of such a game."""


class _Line(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(frozen=True, ser_json_inf_nan="constants")


class Header(_Line):
    format: Literal["rapport-game"] = "rapport-game"
    version: int = VERSION
    env_name: str
    settings: dict[str, Any]
    """`GameSettings.rules`, which name no peers and no code."""
    seed: pydantic.NonNegativeInt
    person: pydantic.NonNegativeInt
    """The person's seat. The agent's is `player_id` in the settings."""
    agent: str
    started: str

    def new_game(self) -> Game:
        """At the start of a period, before its first reset."""
        game_class = GAMES.find(self.env_name)
        game = game_class(game_class.Settings.read(self.settings, "settings"), 1, self.seed)
        if self.person >= len(game.seats):
            raise UserError(f"{self.env_name} has no seat {self.person}.")
        game.unread_signals = frozenset(name for name in game.signals if name.startswith("advice"))
        game.begin_period(ROW)
        return game


class Move(_Line):
    actions: tuple[int, ...]
    """One for each seat; 0 for a seat whose turn it is not."""
    rewards: tuple[float, ...]
    done: bool


def make_move(game: Game, actions: Sequence[int]) -> tuple[Move, Outcome]:
    outcome = game.step(ROW, [np.array([action]) for action in actions])
    done = bool((outcome.terminated | outcome.truncated).all())
    return Move(actions=tuple(actions), rewards=outcome.reward[0].tolist(), done=done), outcome


def is_to_move(game: Game, seat: int) -> bool:
    to_move = game.to_move(ROW)
    return to_move is None or bool(to_move[0, seat])


def legal_actions(game: Game, seat: int) -> Array:
    """[actions] bool, and all false out of turn."""
    if (mask := game.action_mask(ROW, seat)) is not None:
        return np.asarray(mask[0] & is_to_move(game, seat))
    return np.full(ActionSpec.of(game.seats[seat].action_space).width, is_to_move(game, seat))


class GameWriter:
    """Hands each line to the system at once, so that a killed process loses no move. A game
    without moves leaves no file."""

    def __init__(self, path: Path, header: Header) -> None:
        self.path, self._unwritten = path, header.model_dump_json() + "\n"

    def write(self, move: Move) -> None:
        with cannot("write", self.path), self.path.open("ab", buffering=0) as file:
            file.write(f"{self._unwritten}{move.model_dump_json()}\n".encode())
        self._unwritten = ""


@dataclass(frozen=True)
class SavedGame:
    """All episodes that one person played with one agent. The last may be unfinished."""

    path: Path
    header: Header
    moves: Sequence[Move]

    @classmethod
    def read(cls, path: Path) -> Self:
        with cannot("read", path):
            text = path.read_bytes().removeprefix(b"\xef\xbb\xbf")
        first, *lines = text.rstrip().splitlines() or [b""]
        try:
            header = Header.model_validate_json(first)
        except pydantic.ValidationError:
            raise UserError(f"{path} is not a game that `rapport play` saved.") from None
        if header.version != VERSION:
            raise UserError(f"{path} has version {header.version}, and Rapport reads {VERSION}.")
        moves = []
        for number, line in enumerate(lines, 2):
            try:
                moves.append(Move.model_validate_json(line))
            except pydantic.ValidationError:
                is_cut_off = len(moves) == len(lines) - 1 and not text.endswith(b"\n")
                if not is_cut_off:
                    raise UserError(f"{path}, line {number} is damaged.") from None
        return cls(path, header, moves)

    def replay(self) -> Iterator[tuple[Game, Move, Outcome]]:
        """Play it again, and check each move. This gives the game as the move leaves it."""
        try:
            game, is_over = self.header.new_game(), True
        except UserError as error:
            raise UserError(f"{self.path}: {error}") from None
        for number, saved in enumerate(self.moves, 2):
            if is_over:
                game.reset(ROW)
            if _is_legal(game, saved.actions):  # Compiled rules do not check bounds.
                move, outcome = make_move(game, saved.actions)
                if _agree(move, saved):
                    is_over = move.done
                    yield game, move, outcome
                    continue
            raise UserError(f"{self.path}, line {number} does not follow the rules.")

    def scores(self) -> list[float]:
        """The person's return in each finished episode, as a replay finds it."""
        totals = [0.0]
        for _, move, _ in self.replay():
            totals[-1] += move.rewards[self.header.person]
            totals += [0.0] * move.done
        return totals[:-1]


def _is_legal(game: Game, actions: Sequence[int]) -> bool:
    return len(actions) == len(game.seats) and all(
        action in np.flatnonzero(legal_actions(game, seat))
        if is_to_move(game, seat)
        else not action
        for seat, action in enumerate(actions)
    )


def _agree(played: Move, saved: Move) -> bool:
    """Another processor may round the physics differently."""
    is_alike = (played.done, len(played.rewards)) == (saved.done, len(saved.rewards))
    return is_alike and np.allclose(played.rewards, saved.rewards, atol=1e-6)
