"""How a game is drawn. A game without a painter of its own shows its observation."""

from collections.abc import Sequence

import numpy as np
from PIL import Image

from environment import Game, PeerSet, Task
from environment.adapters.outside_game import OutsideGame
from environment.common.arrays import Array
from environment.common.registry import Registry
from evaluation.render.belief import Belief
from evaluation.render.scene import AGENT, FAINT, MUTED, PEER, Box, Scene, Sprite, Text

_MOST_ENTRIES = 48
_LARGEST_PHOTO = (560, 480)


class Painter:
    """Subclass this and register it in `PAINTERS` under the game's name.

    One painter draws one period, moment after moment, from the game's first row.
    """

    frames_per_second: float = 10
    steps_per_frame = 1
    """More for a game whose steps are too short to see."""
    episode_word = "episode"
    legend = "The agent's observation, entry by entry."
    """A sentence for beneath the report's replay."""
    belief_legend = ""
    """Another, for a `belief_picture`."""
    key: tuple[tuple[Sprite, str], ...] = ()
    """Small pictures and their meanings, for the foot of the panel."""

    def __init__(self, task: Task, peers: PeerSet) -> None:
        self.task, self.peers = task, peers

    def board(self, game: Game) -> Scene:
        """The game now, with what the agent cannot see dimmed. Its size must not change."""
        obs: Array = game.observe(np.array([0]), game.settings.player_id)[0]
        shown = obs[:_MOST_ENTRIES]
        scene = Scene(400, 34 + 22 * -(-len(shown) // 2))
        part = f" (the first {len(shown)} of {len(obs):,} entries)" if len(obs) > len(shown) else ""
        scene.add(Text(0, 16, f"Observation{part}", 13, bold=True))
        for entry, value in enumerate(shown.tolist()):
            x, y = 205 * (entry % 2), 32 + 22 * (entry // 2)
            length = round(55 * float(np.tanh(value)))
            scene.add((Text(16, 11, str(entry), 11, MUTED, anchor="end"),), x, y)
            scene.add(Box(22, 0, 110, 14, FAINT, 3), x, y)
            if length:
                colour = AGENT if length > 0 else PEER
                scene.add(Box(77 + min(length, 0), 0, abs(length), 14, colour), x, y)
            scene.add(Text(188, 11, f"{value:.2g}", 11, anchor="end"), x, y)
        return scene

    def peer_title(self, game: Game, seat: int) -> str:
        return game.seats[seat].name

    def icon(self, name: str) -> Sprite:
        """A picture, 36 by 18 round the origin, for one of the names in a belief."""
        return ()

    def belief_picture(self, beliefs: Sequence[Belief], width: float) -> Scene | None:
        """A picture to show in place of bars."""
        return None


class OwnFrames(Painter):
    """The frames that a Gymnasium or PettingZoo environment draws itself."""

    frames_per_second = 25

    def board(self, game: Game) -> Scene:
        assert isinstance(game, OutsideGame)
        photo = Image.fromarray(game.frame(0))
        photo.thumbnail(_LARGEST_PHOTO)
        return Scene(photo.width, photo.height, photo=photo)


PAINTERS: Registry[type[Painter]] = Registry("painter")
