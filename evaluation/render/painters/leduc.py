"""Leduc poker's table: both private cards, the public one, and the betting of each round."""

from environment import Game
from environment.leduc import rules
from environment.leduc.game import LeducPoker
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
from evaluation.render.scene import AGENT, PAPER, PEER, Scene, Text

_CARDS_X, _SMALL = WIDTH / 2 - 20, 0.7


@PAINTERS.register("LeducPoker")
class LeducPainter(Painter):
    frames_per_second = 1.5
    episode_word = "hand"
    legend = (
        "The middle card is public. A card is dimmed while the agent cannot see it. Beside each "
        "player are its chips in the pot, and its moves in each round."
    )

    def board(self, game: Game) -> Scene:
        assert isinstance(game, LeducPoker)
        at, cards, ego = int(game.node[0]), game.cards[0].tolist(), game.settings.player_id
        node, scene = rules.NODES[at], Scene(WIDTH, HEIGHT)
        scene.add(TABLE)
        public = card(rules.CARDS[cards[rules.PUBLIC]])
        scene.add(public, _CARDS_X - 70, HEIGHT / 2, _SMALL, 1 if rules.IS_PUBLIC[at] else 0.3)
        for seat, y in zip((ego, 1 - ego), SEAT_Y, strict=True):
            is_seen = seat == ego or rules.IS_SHOWDOWN[at]
            scene.add(card(rules.CARDS[cards[seat]]), _CARDS_X, y, opacity=1 if is_seen else 0.3)
            scene.add(chip(AGENT if seat == ego else PEER), 100, y)
            scene.add(Text(76, y + 7, str(node.stakes[seat]), 19, PAPER, True, "end"))
            for number, moves in enumerate(node.rounds):
                if said := _words(moves)[seat::2]:
                    scene.add(speech(", ".join(said)), 283, y - 20 + 40 * number)
        won = int(rules.PAYOFF[at, *cards]) * (-1 if ego else 1)
        scene.add(verdict(won if node.mover == rules.NOBODY else None), 235, 227)
        return scene

    def peer_title(self, game: Game, seat: int) -> str:
        return "Its style in each round"


def _words(moves: tuple[int, ...]) -> list[str]:
    names = ("fold", "check", "bet"), ("fold", "call", "raise")
    return [names[rules.RAISE in moves[:turn]][move] for turn, move in enumerate(moves)]
