"""The games of OvercookedAI that `rapport play` saved, in which one cook was a person."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from environment.overcooked_ai import OvercookedAI
from environment.saved_games import SavedGame
from evaluation.cloning.recorded import RecordedGame


def find_played_games(folder: Path) -> list[Path]:
    """In the server's folder, or in its `games`."""
    return sorted((folder / "games" if (folder / "games").is_dir() else folder).glob("*.jsonl"))


def read_played_games(path: Path) -> Iterator[RecordedGame]:
    """One for each episode, finished or not, and none from a file of another game."""
    saved = SavedGame.read(path)
    if saved.header.env_name != "OvercookedAI":
        return
    actions, soups = [], []
    for number, (game, move, outcome) in enumerate(saved.replay(), 1):
        assert isinstance(game, OvercookedAI)
        swapped = int(game.state.swapped[0])
        actions.append(move.actions[::-1] if swapped else move.actions)
        soups.append(outcome.signals["delivery"].sum())
        if move.done or number == len(saved.moves):
            yield RecordedGame(
                name=f"The episode that ends on line {number + 1} of {path}",
                layout=game.settings.layout,
                lighting=game.settings.lighting,
                starts=tuple(divmod(int(at), game.kitchen.height) for at in game.kitchen.starts),
                actions=np.array(actions),
                soups=np.array(soups),
                people=(saved.header.person ^ swapped,),
            )
            actions, soups = [], []
