"""A PettingZoo game in which only the reward tells: answer each sign as the peer would."""

import functools
import itertools
from typing import Any

import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv

from environment.adapters import Turn

SIGNS, ROUNDS = 3, 2
CODES = tuple(itertools.permutations(range(SIGNS)))
"""A peer's code holds its answer to each sign."""


def best_return(episodes: int) -> float:
    """By dynamic programming over the codes that are still possible."""

    @functools.cache
    def value(codes: tuple[tuple[int, ...], ...], rounds: int) -> float:
        def answering(sign: int, guess: int) -> float:
            right = tuple(code for code in codes if code[sign] == guess)
            wrong = tuple(code for code in codes if code[sign] != guess)
            total = len(right) * (1 + value(right, rounds - 1))
            return (total + len(wrong) * value(wrong, rounds - 1)) / len(codes)

        if not (rounds and codes):
            return 0.0
        return sum(max(answering(s, guess) for guess in range(SIGNS)) for s in range(SIGNS)) / SIGNS

    return value(CODES, ROUNDS * episodes) / episodes


def answer(turn: Turn, code: list[int]) -> int:
    return code[turn.observation]


class Passwords(ParallelEnv):
    def __init__(self, payout: float = 1.0) -> None:
        self.metadata, self.possible_agents = {"name": "passwords"}, ["guest", "host"]
        self._payout, self._space = payout, spaces.Discrete(SIGNS)
        self._random = np.random.default_rng()

    def observation_space(self, agent: str) -> spaces.Discrete:
        return self._space

    action_space = observation_space

    def reset(self, seed: int | None = None, options: Any = None) -> tuple[dict[str, Any], ...]:
        if seed is not None:
            self._random = np.random.default_rng(seed)
        self.agents, self._round = list(self.possible_agents), 0
        return self._for_both(self._random.integers(SIGNS), {})

    def step(self, actions: dict[str, int]) -> tuple[dict[str, Any], ...]:
        self._round += 1
        reward = self._payout * (actions["guest"] == actions["host"])
        if is_over := self._round == ROUNDS:
            self.agents = []
        return self._for_both(self._random.integers(SIGNS), reward, is_over, False, {})

    def _for_both(self, *values: Any) -> tuple[dict[str, Any], ...]:
        return tuple(dict.fromkeys(self.possible_agents, value) for value in values)
