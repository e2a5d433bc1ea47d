"""Measuring a teacher while it trains: whom it serves, and what being told the truth is worth."""

import dataclasses
from typing import Any

import numpy as np
import torch
from torch import Tensor

from environment import BatchedEnv, Observation, Step
from environment.common.arrays import Array
from environment.common.transfers import on_host, packed_to
from environment.wrapper import Wrapper

UNTRAINED, INFORMED, MISINFORMED, UNMARKED = range(4)
"""What an episode's return counts towards."""
OPENING_SHARE, EXAM_SHARE = 0.02, 0.12
"""Episodes that begin in the first, and in the last, such share of the training are marked."""


class Marks:
    """Sums over the marked episodes, each [3 kinds of episode, peer sets]."""

    def __init__(self, sums: Array) -> None:
        self.sums = sums
        self.count, self.total, self.squares = sums

    @property
    def mean(self) -> Array:
        return np.asarray(self.total / np.maximum(self.count, 1))

    @property
    def squared_error(self) -> Array:
        """Of `mean`. The variance is pooled over the peers, as each may have few episodes."""
        deviations = (self.squares - self.total * self.mean).sum(1, keepdims=True)
        freedom = np.maximum(self.count - 1, 0).sum(1, keepdims=True)
        variance = np.maximum(deviations, 0) / np.maximum(freedom, 1)
        return np.asarray(variance / np.maximum(self.count, 1))


class Exam(Wrapper):
    """Tells a teacher each peer's alias, and marks its episodes. Near the end of its `steps`, a
    third of the episodes name a random alias in place of the true one."""

    def __init__(
        self, env: BatchedEnv, steps: int, peer_of: Array, saved: dict[str, Any] | None = None
    ) -> None:
        """`peer_of` is [aliases]: the peer set behind each. The rows take the aliases in turn."""
        self.env, self.spec, self.num_rows, self._steps = env, env.spec, env.num_rows, steps
        self._peer_of, self._alias = peer_of, np.arange(env.num_rows) % len(peer_of)
        self._marks = Marks(saved["sums"] if saved else np.zeros((3, 3, len(peer_of))))
        self._step: int = saved["step"] if saved else 0
        self._return = np.zeros(self.num_rows)
        self._kind, self._told = np.zeros((2, self.num_rows), np.int64)
        self._shown: Tensor | None = None
        self._begin(np.arange(self.num_rows))

    def observe(self) -> Observation:
        return self._as_told(self.env.observe())

    def step(self, action: Tensor) -> Step:
        step = self.env.step(action)
        self._step += self.num_rows
        self._return += on_host(step.reward)
        ended = np.flatnonzero(on_host(step.terminated) | on_host(step.truncated))
        final = self._as_told(step.final)
        if len(ended):
            marked = ended[self._kind[ended] != UNMARKED]
            cells = self._kind[marked], self._alias[marked]
            for power, sums in enumerate(self._marks.sums):
                np.add.at(sums, cells, self._return[marked] ** power)
            self._begin(ended)
        return dataclasses.replace(step, final=final, next=self._as_told(step.next))

    def results(self) -> tuple[Marks, Array]:
        """The marks of each peer set under its best alias, and [peer sets] those aliases."""
        marks, size = self._marks, self.spec.pool_size
        sums, best = np.zeros((3, 3, size)), np.zeros(size, np.int64)
        for alias in np.lexsort((marks.mean[INFORMED], marks.count[INFORMED] > 0)):
            sums[..., self._peer_of[alias]], best[self._peer_of[alias]] = (
                marks.sums[..., alias],
                alias,
            )
        return Marks(sums), best

    def progress(self) -> dict[str, Any]:
        """What a resume keeps even where the games cannot be restored: `saved`, above."""
        return {"sums": self._marks.sums, "step": self._step}

    def state_dict(self) -> dict[str, Any] | None:
        inner = self.env.state_dict()
        return inner and {"env": inner, "episodes": [self._return, self._kind, self._told]}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.env.load_state_dict(state["env"])
        self._return[:], self._kind[:], self._told[:] = state["episodes"]

    def _begin(self, rows: Array) -> None:
        share, self._return[rows] = self._step / self._steps, 0
        self._kind[rows] = UNTRAINED if share < OPENING_SHARE else UNMARKED
        if share >= 1 - EXAM_SHARE:
            is_misled = (torch.rand(len(rows)) < 1 / 3).numpy()
            self._kind[rows] = np.where(is_misled, MISINFORMED, INFORMED)
            self._told[rows] = torch.randint(len(self._peer_of), (len(rows),)).numpy()

    def _as_told(self, observation: Observation) -> Observation:
        told = np.where(self._kind == MISINFORMED, self._told, self._alias)
        if self._shown is None or not np.array_equal(told, on_host(self._shown)):
            self._shown = packed_to(torch.from_numpy(told), observation.obs.device)
        return dataclasses.replace(observation, peer_id=self._shown)
