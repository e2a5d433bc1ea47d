"""Hanabi's table: both hands with what hints have said of them, the fireworks and the discards."""

from environment import Game
from environment.common.arrays import Array
from environment.hanabi import state
from environment.hanabi.game import Hanabi
from environment.hanabi.state import NONE, RANKS
from evaluation.render.painter import PAINTERS, Painter
from evaluation.render.scene import INK, PAPER, Box, Scene, Sprite, Text, disc

_WIDTH, _HEIGHT, _PITCH = 420, 470, 74
_NIGHT, _EMPTY, _SOFT = "#18213a", "#2c3859", "#aab4cf"
_COLOURS = {
    "red": "#ef6a62",
    "yellow": "#f4cf4f",
    "green": "#5cc98a",
    "white": "#eef1f6",
    "blue": "#6fa8f7",
}
_NAMES, _FILLS = list(_COLOURS), list(_COLOURS.values())


@PAINTERS.register("Hanabi")
class HanabiPainter(Painter):
    frames_per_second = 1
    episode_word = "game"
    legend = (
        "The agent's own cards are dimmed, since it cannot see them. The oldest is on the left. "
        "Beneath each card are the colours and ranks that hints have left possible, and "
        "beneath each firework the ranks that have been discarded."
    )

    def board(self, game: Game) -> Scene:
        assert isinstance(game, Hanabi)
        ego, rules, board = game.settings.player_id, game.rules, game.state.board[0].tolist()
        scene, middle = Scene(_WIDTH, _HEIGHT), _WIDTH / 2
        scene.add(Box(0, 0, _WIDTH, _HEIGHT, _NIGHT, 18))
        scene.add(Text(middle, 22, "Partner", 13, "#ffc9a0", True, "middle"))
        scene.add(Text(middle, 458, "Agent", 13, "#bcd6ff", True, "middle"))
        for seat, y in ((1 - ego, 66), (ego, 370)):
            for slot, (card, possible, _) in enumerate(game.state.hands[0, seat].tolist()):
                if card != NONE:
                    x, dimmed = _column(slot, rules.hand_size), 0.35 if seat == ego else 1
                    scene.add(_card(card // RANKS, card % RANKS + 1), x, y, opacity=dimmed)
                    scene.add(_knowledge(possible, rules.colours), x, y + 45)
        discards = game.state.discards[0].reshape(-1, RANKS).tolist()
        for colour, played in enumerate(game.state.fireworks[0].tolist()):
            x = _column(colour, rules.colours)
            scene.add(_card(colour, played), x, 192, 0.8)
            gone = "".join(str(rank + 1) * count for rank, count in enumerate(discards[colour]))
            scene.add(Text(x, 238, gone, 11, _FILLS[colour], anchor="middle"))
        counts = (
            f"score {board[state.SCORE]}   hints {board[state.HINTS]}   "
            f"lives {board[state.LIVES]}   deck {len(rules.deck) - board[state.DRAWN]}"
        )
        scene.add(Text(middle, 272, counts, 14, _SOFT, anchor="middle"))
        scene.add(Text(middle, 308, _last_move(game.state.last[0], ego), 15, PAPER, True, "middle"))
        return scene

    def peer_title(self, game: Game, seat: int) -> str:
        return "Its colour / rank hints"


def _column(number: int, count: int) -> float:
    return _WIDTH / 2 + _PITCH * (number - (count - 1) / 2)


def _card(colour: int, rank: int) -> Sprite:
    """Rank 0 is a firework that has not been begun."""
    if not rank:
        return (Box(-25, -34, 50, 68, None, 7, _FILLS[colour], 1.5),)
    return Box(-25, -34, 50, 68, _FILLS[colour], 7), Text(0, 11, str(rank), 32, INK, True, "middle")


def _knowledge(possible: int, colours: int) -> Sprite:
    def may_be(kind: int, value: int) -> bool:
        return bool(possible & state.named_cards(kind, value))

    fills = [_FILLS[c] if may_be(state.HINT_COLOUR, c) else _EMPTY for c in range(colours)]
    inks = [PAPER if may_be(state.HINT_RANK, rank) else _EMPTY for rank in range(RANKS)]
    return (
        *(disc(11 * (at - (colours - 1) / 2), 0, 4, fill) for at, fill in enumerate(fills)),
        *(
            Text(11 * (at - 2), 19, str(at + 1), 12, ink, True, "middle")
            for at, ink in enumerate(inks)
        ),
    )


def _last_move(last: Array, ego: int) -> str:
    seat, kind, value, _, card, scored, _ = last.tolist()
    if seat == NONE:
        return ""
    who = "Agent" if seat == ego else "Partner"
    if kind >= state.HINT_COLOUR:
        return f"{who} hints {_NAMES[value] if kind == state.HINT_COLOUR else value + 1}"
    verb = "discards" if kind == state.DISCARD else "plays" if scored else "misplays"
    return f"{who} {verb} {_NAMES[card // RANKS]} {card % RANKS + 1}"
