"""`rapport clone`: turn recorded games into a peer."""

from collections.abc import Sequence
from typing import Literal

from environment import Settings, UserError
from environment.common.flags import add_flags
from environment.common.paths import user_path
from environment.overcooked_ai.settings import OvercookedAISettings
from evaluation.cloning.fitting import FitSettings, fit_clone
from evaluation.cloning.human_games import find_table, read_human_games
from evaluation.cloning.played_games import find_played_games, read_played_games
from evaluation.cloning.recorded import RecordedGame
from evaluation.commands import new_parser
from evaluation.export import destination
from evaluation.invocation import take
from learning import runtime
from learning.files.checkpoint import write_atomically


class CloneSettings(Settings):
    """Games and output"""

    layout: str = "cramped_room"
    """The layout of OvercookedAI whose games are cloned."""
    games: str | None = None
    """A folder of `rapport play`, or one with the 2019 human games; by default that of the
    overcooked-ai package."""
    half: Literal["train", "test"] = "train"
    """Which half of those of 2019: `train` gave the shipped `bc`, and `test` the `proxy`."""
    out: str = "clone.npz"
    """The file to write."""


def main(words: Sequence[str]) -> int:
    parser = new_parser("clone", words)
    add_flags(parser, [CloneSettings, FitSettings])
    options = parser.parse(words)
    settings, fitting = take(CloneSettings, options), take(FitSettings, options)
    out = destination("--out", settings.out, ".npz")
    layout = OvercookedAISettings.read({"layout": settings.layout}).layout
    found = read_games(settings)
    games = [game for game in found if game.layout.grid == layout.grid]
    if not games:
        others = ", ".join(sorted({game.layout.name for game in found}))
        raise UserError(
            f"--layout: these games were played in {others}, and none in {layout.name}."
            if found
            else "None of these games is an episode of OvercookedAI."
        )
    if len({game.lighting for game in games}) > 1:
        raise UserError("These games were played under both --lighting rules: keep them apart.")
    runtime.prepare(1, cuda=False)  # The network is too small to gain by more.
    print(f"Cloning {len(games)} games of {layout.name}.", flush=True)
    fit = fit_clone(games, fitting)
    write_atomically(out, fit.clone.to_bytes())
    print(
        f"Of {fit.samples:,} samples, on those held out: accuracy {fit.accuracy:.3f}, "
        f"cross-entropy {fit.cross_entropy:.3f}.\nList it in a pool file as `clone: {out}`."
    )
    return 0


def read_games(settings: CloneSettings) -> list[RecordedGame]:
    folder = None if settings.games is None else user_path(settings.games)
    if folder and not folder.is_dir():
        raise UserError(f"--games: there is no folder {folder}.")
    if folder and (paths := find_played_games(folder)):
        settings.needs("the 2019 games", "half")
        return [game for path in paths for game in read_played_games(path)]
    if not (table := find_table(settings.half, folder)).exists():
        raise UserError(f"{table.parent} has neither games of `rapport play` nor {table.name}.")
    return read_human_games(table)
