"""The card table. The opponent's card is dimmed unless a showdown reveals it."""

from collections.abc import Sequence

import numpy as np

from environment import Game
from environment.kuhn import rules
from environment.kuhn.game import KuhnPoker
from evaluation.render.belief import Belief
from evaluation.render.painter import PAINTERS, Painter
from evaluation.render.painters.table import (
    HEIGHT,
    SEAT_Y,
    TABLE,
    WIDTH,
    card,
    chip,
    speech,
    verdict,
)
from evaluation.render.scene import (
    AGENT,
    FAINT,
    INK,
    MUTED,
    PAPER,
    PEER,
    Box,
    Outline,
    Scene,
    Sprite,
    Text,
    disc,
    stroke,
)

_MAP_SIDE = 170
_MOVES = {
    rules.OPENING: ("", ""),
    rules.FACING_BET: ("check", "bet"),
    rules.CHECK_CHECK: ("check", "check"),
    rules.CHECK_BET_FOLD: ("check, fold", "bet"),
    rules.CHECK_BET_CALL: ("check, call", "bet"),
    rules.BET_FOLD: ("bet", "fold"),
    rules.BET_CALL: ("bet", "call"),
}


@PAINTERS.register("KuhnPoker")
class TablePainter(Painter):
    frames_per_second = 2.5
    episode_word = "hand"
    belief_legend = (
        "In the square, each blue disc is a training opponent, as large as the agent's classifier "
        "finds it likely. The cross is the mean of that belief, and the orange diamond the true "
        "opponent, which the agent is not told."
    )
    legend = (
        "The opponent's card is dimmed while the agent cannot see it. Only a showdown shows it."
    )

    def board(self, game: Game) -> Scene:
        assert isinstance(game, KuhnPoker)
        node, cards = int(game.node[0]), game.cards[0].tolist()
        scene = Scene(WIDTH, HEIGHT)
        scene.add(TABLE)
        for seat, (y, moves) in enumerate(zip(SEAT_Y, _MOVES[node], strict=True)):
            is_seen = seat == 0 or rules.IS_SHOWDOWN[node]
            scene.add(card(rules.CARDS[cards[seat]]), WIDTH / 2, y, opacity=1 if is_seen else 0.3)
            for stake in range(1 + moves.endswith(("bet", "call"))):
                scene.add(chip(PEER if seat else AGENT), 108 - 38 * stake, y)
            if moves:
                scene.add(speech(moves), 293, y)
        won = None if rules.TO_MOVE[node].any() else int(rules.PAYOFF[node, cards[0], cards[1]])
        scene.add(verdict(won), WIDTH / 2, 227)
        return scene

    def belief_picture(self, beliefs: Sequence[Belief], width: float) -> Scene | None:
        """The training opponents by how they bluff and call, each as large as it is likely."""
        (belief,), (peer,) = beliefs, self.peers.peers
        known = {each.peers[0].identity: each.peers[0].parameters for each in self.task.pools.train}
        habits = [*(known.get(name, {}) for name in belief.names), peer.parameters]
        if not all({"bluff", "call"} <= set(each) for each in habits):
            return None
        places = _MAP_SIDE * np.array([(each["bluff"], 1 - each["call"]) for each in habits])
        places += (16, 24)
        scene = Scene(width, _MAP_SIDE + 46)
        scene.add(_MAP)
        for (x, y), chance in zip(places.tolist(), belief.chances.tolist(), strict=False):
            radius = max(round(2 * 20 * chance**0.5) / 2, 1)
            scene.add(disc(0, 0, radius, AGENT), x, y, opacity=0.45)
        scene.add(_MEAN, *(belief.chances @ places[:-1]).tolist())
        scene.add(_TRUTH, *places[-1].tolist())
        keys = (
            ((disc(0, 0, 5, "#a1bef0"),), "training peer"),
            (_MEAN, "mean belief"),
            (_TRUTH, "truth"),
        )
        for number, (mark, meaning) in enumerate(keys):
            scene.add((*mark, Text(13, 4, meaning, 11, MUTED)), _MAP_SIDE + 36, 38 + 22 * number)
        return scene


_TRUTH: Sprite = (Outline(((0, -7), (7, 0), (0, 7), (-7, 0)), PEER, PAPER, 1.2),)
_MEAN: Sprite = (stroke(INK, 2, (-6, 0), (6, 0)), stroke(INK, 2, (0, -6), (0, 6)))
_MAP: Sprite = (
    Text(16, 14, "↑ calls with a Q", 11, MUTED),
    Box(16, 24, _MAP_SIDE, _MAP_SIDE, "#f7f8fa", 0, FAINT),
    Text(16 + _MAP_SIDE, _MAP_SIDE + 40, "bluffs with a J →", 11, MUTED, anchor="end"),
    Text(10, 33, "1", 11, MUTED, anchor="end"),
    Text(10, _MAP_SIDE + 34, "0", 11, MUTED, anchor="end"),
)
