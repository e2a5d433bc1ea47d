"""Scripted players of PettingZoo's rock-paper-scissors, each beaten in its own way.

An observation is the other player's last move, or NO_MOVE in an episode's first round.
"""

from environment.adapters import Turn

MOVES = ("rock", "paper", "scissors")
NO_MOVE = 3


def favour(turn: Turn, move: str, share: float) -> int:
    """Plays `move` in that share of the rounds, and one of the other two in the rest."""
    other = 0 if turn.rng.random() < share else turn.rng.integers(1, 3)
    return int(MOVES.index(move) + other) % 3


def answer(turn: Turn, shift: int, slips: float) -> int:
    """Copies the ego's last move (shift 0), plays what beats it (1) or what loses to it (2)."""
    if turn.observation == NO_MOVE or turn.rng.random() < slips:
        return int(turn.rng.integers(3))
    return int(turn.observation + shift) % 3


def cycle(turn: Turn, stride: int, slips: float) -> int:
    """Goes round the moves, forwards (stride 1) or backwards (2). A slip loses its place."""
    if "last" not in turn.episode or turn.rng.random() < slips:
        turn.episode["last"] = int(turn.rng.integers(3))
    else:
        turn.episode["last"] = (turn.episode["last"] + stride) % 3
    return int(turn.episode["last"])
