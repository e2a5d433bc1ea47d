"""The encoder's incremental form: running state, so that a step costs the same in any history."""

import copy
from typing import Any

import numpy as np
import torch
from torch import Tensor

from environment.common.arrays import Array
from learning.model.encoder.batched import HistoryEncoder
from learning.model.encoder.pooling import RunningPooling
from learning.storage.history import ContextRule, HistoryIndex, PeriodicHistoryStorage
from learning.storage.packing import Packed
from learning.storage.selection import Selection


class RunningHistory:
    """Each row's history so far. With a `storage`, the tokens are also kept for learning."""

    def __init__(
        self,
        encoder: HistoryEncoder,
        rule: ContextRule,
        num_rows: int,
        device: torch.device,
        storage: PeriodicHistoryStorage | None = None,
    ) -> None:
        self._encoder, self.rule, self.storage = encoder, rule, storage
        self.table = np.zeros((4, num_rows), np.int64)
        self.table[0] = np.arange(num_rows)
        self.at = HistoryIndex(*self.table)
        """Where each row is now: a live view of `table`."""
        self._steps = RunningPooling(encoder.steps, num_rows, device)
        self._context = RunningPooling(encoder.episodes, num_rows, device)
        # A ring with one summary for each finished episode, so that a context can be redrawn.
        self._summaries = torch.zeros(num_rows, 8, encoder.steps.width, device=device)
        self._all = Selection(self.at.row, num_rows, device)

    @property
    def takes_masks(self) -> bool:
        """Whether its selections may be `Masked`: in training, with nothing to look up by row."""
        levels = self._encoder.steps, self._encoder.episodes
        return not self._redraws and not any(level.transformer for level in levels)

    @property
    def _redraws(self) -> bool:
        return not (self.storage and self.rule.only_grows)

    def read(self) -> Tensor:
        """[rows, outputs]: what the batched form gives at these places."""
        current = None if self.rule.last_only else self._steps.read()
        return self._encoder.project(self._context.read(last=current))

    def add(self, selected: Selection, tokens: Tensor) -> None:
        if self.storage:
            owners = selected.owners()
            self.storage.append(owners, self.at.episode[owners], tokens)
        self._steps.push(selected, self._encoder.pre(tokens))
        self.at.tokens_seen[selected.rows] += 1

    def end_episodes(self, selected: Selection) -> None:
        rows, summaries = selected.rows, self._steps.read(selected)
        if self._redraws:
            self._remember(rows, self.at.episode[rows], summaries)
        self.at.episode[rows] += 1
        self.at.tokens_seen[rows] = 0
        if self.rule.only_grows:
            self._context.push(selected, summaries)
        else:
            self._redraw_context(selected)
        self._steps.clear(selected)

    def forget(self, selected: Selection, keep: int = 0) -> None:
        """Between episodes, drop all but the last `keep` finished ones."""
        rows = selected.rows
        self.at.first[rows] = np.maximum(self.at.first[rows], self.at.episode[rows] - keep)
        if keep:
            assert self._redraws
            self._redraw_context(selected)
        else:
            self._context.clear(selected)

    def branch(self, rows: Array) -> "RunningHistory":
        """Copies of these rows, which can `add` and `read`, but may end no episode."""
        twin = copy.copy(self)
        twin.storage, twin.table = None, self.table.take(rows, 1)
        twin.at = HistoryIndex(*twin.table)
        twin._steps, twin._context = self._steps.branch(rows), self._context.branch(rows)
        return twin

    def rebuild(self) -> None:
        """Recompute the running state from the stored tokens, after the weights have changed."""
        assert self.storage
        self.storage.discard_before(self.at)
        rows, (low, _) = self.at.row, self.rule.span(self.at)
        finished = Packed(self.at.episode - low)
        owners, episodes = finished.sequence, finished.count_from(low)
        tokens, packed = self.storage.episodes(owners, episodes)
        every = np.arange(len(packed))
        summaries = self._encoder.steps(self._encoder.pre(tokens), packed, every, packed.lengths)
        self._remember(owners, episodes, summaries)
        self._redraw_context(self._all)
        tokens, packed = self.storage.episodes(rows, self.at.episode)
        self._steps.load(self._all, self._encoder.pre(tokens), packed)

    def state_dict(self) -> dict[str, Any]:
        """The tokens if they are kept, for `rebuild`; otherwise the running state itself."""
        if self.storage:
            return {"places": self.table, "tokens": self.storage.state_dict()}
        levels = {"steps": self._steps.state_dict(), "context": self._context.state_dict()}
        return {"places": self.table, "summaries": self._summaries, **levels}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.table[:] = state["places"]
        if self.storage:
            self.storage.load_state_dict(state["tokens"])
        else:
            self._summaries = state["summaries"].to(self._summaries.device)
            self._steps.load_state_dict(state["steps"])
            self._context.load_state_dict(state["context"])

    def _remember(self, rows: Array, episodes: Array, summaries: Tensor) -> None:
        needed = np.max(self.at.episode - self.rule.span(self.at)[0]) + 1
        while self._summaries.shape[1] < needed:
            # Doubling a ring by repeating it keeps every episode at its number modulo the size.
            self._summaries = self._summaries.repeat(1, 2, 1)
        self._summaries.flatten(0, 1).index_copy_(0, self._slots(rows, episodes), summaries)

    def _redraw_context(self, selected: Selection) -> None:
        episodes, packed = self.rule.members(self.at[selected.rows])
        slots = self._slots(selected.rows[packed.sequence], episodes)
        self._context.load(selected, self._summaries.flatten(0, 1).index_select(0, slots), packed)

    def _slots(self, rows: Array, episodes: Array) -> Tensor:
        size = self._summaries.shape[1]
        return torch.as_tensor(rows * size + episodes % size, device=self._summaries.device)
