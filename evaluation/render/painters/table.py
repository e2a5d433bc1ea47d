"""What both pokers are drawn with."""

import numpy as np

from evaluation.render.scene import INK, PAPER, Box, Sprite, Text, disc

WIDTH, HEIGHT = 380, 440
SEAT_Y = (322, 118)
"""The agent's, and its opponent's."""
TABLE: Sprite = (
    Box(0, 0, WIDTH, HEIGHT, "#5b3a24", 64),
    Box(11, 11, WIDTH - 22, HEIGHT - 22, "#17694a", 54),
    Box(22, 22, WIDTH - 44, HEIGHT - 44, None, 44, "#2f8563", 1.5),
    Text(WIDTH / 2, 50, "Opponent", 13, "#ffc9a0", True, "middle"),
    Text(WIDTH / 2, 401, "Agent", 13, "#bcd6ff", True, "middle"),
)


def card(letter: str) -> Sprite:
    red = "#c62f3b"
    return (
        Box(-40, -56, 80, 112, "#fffdf7", 8),
        Text(0, 15, letter, 44, red, True, "middle"),
        Text(-27, -36, "♥", 17, red, anchor="middle"),
        Text(27, 47, "♥", 17, red, anchor="middle"),
    )


def chip(colour: str) -> Sprite:
    turns = np.exp(2j * np.pi * np.arange(8) / 8).tolist()
    return (
        disc(0, 0, 16, colour, "#0f4a34"),
        *(disc(13 * turn.real, 13 * turn.imag, 2, PAPER) for turn in turns),
        disc(0, 0, 8.5, None, PAPER, 1.3),
    )


def speech(moves: str) -> Sprite:
    return Box(-50, -15, 100, 30, PAPER, 15), Text(0, 5, moves, 13, INK, True, "middle")


def verdict(won: int | None) -> Text:
    """`won` is the agent's chips, or None while the hand goes on."""
    if won is None:
        words, colour = "Agent to move", "#9fd3bb"
    else:
        words = f"{'Agent' if won > 0 else 'Opponent'} wins {abs(won)}" if won else "Split pot"
        colour = "#ffffff" if won >= 0 else "#ffc9a0"
    return Text(0, 0, words, 19, colour, True, "middle")
