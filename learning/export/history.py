"""The history encoder as pure functions of a state of fixed size, which can be traced.

`RunningHistory` computes the same, in place and with indices on the host. Every part of the state
is [batch, size], and all zeros is an empty history.
"""

import torch
from torch import Tensor

from learning.model.encoder.batched import HistoryEncoder
from learning.model.encoder.pooling import Pooling
from learning.storage.history import ContextRule

State = dict[str, Tensor]


class FixedSizeHistory:
    """Reads `state["episodes"]`, the number of finished episodes, which its caller counts."""

    def __init__(self, encoder: HistoryEncoder, rule: ContextRule) -> None:
        self._encoder, self._rule = encoder, rule
        self._drops_episodes = bool(rule.window or rule.last_only)
        # A power of two, so that they can be combined in pairs.
        needed = rule.window - 1 if rule.window else rule.refresh
        self._kept = 1 << (max(needed, 1) - 1).bit_length()
        self.sizes = {"steps": encoder.steps.aggregation.lifted_width + 1}
        """The parts of the state that it keeps."""
        if self._drops_episodes:
            self.sizes["summaries"] = self._kept * encoder.steps.width
        else:
            self.sizes["context"] = encoder.episodes.aggregation.lifted_width + 1
            if rule.refresh > 1:
                self.sizes["finished"] = self.sizes["context"]

    def add(self, state: State, token: Tensor) -> State:
        """The parts that change when the episode gets one more [batch, token size] token."""
        return {"steps": _push(self._encoder.steps, state["steps"], self._encoder.pre(token))}

    def end_episode(self, state: State) -> State:
        """The parts that change when the episode joins the finished ones."""
        steps, episodes = self._encoder.steps, self._encoder.episodes
        summary = steps.finish(*_totals_and_length(steps, state["steps"]), None)
        changed = {"steps": torch.zeros_like(state["steps"])}
        if self._drops_episodes:
            changed["summaries"] = torch.cat([state["summaries"], summary], 1)[:, steps.width :]
        elif self._rule.refresh == 1:
            changed["context"] = _push(episodes, state["context"], summary)
        else:
            changed["finished"] = finished = _push(episodes, state["finished"], summary)
            is_due = finished[:, -1:].long() % self._rule.refresh == 0
            changed["context"] = torch.where(is_due, finished, state["context"])
        return changed

    def read(self, state: State) -> Tensor:
        """[batch, encoder outputs]."""
        steps, episodes, current = self._encoder.steps, self._encoder.episodes, None
        if not self._rule.last_only:
            current = steps.finish(*_totals_and_length(steps, state["steps"]), None)
        if self._drops_episodes:
            totals, length = self._context_of_summaries(state)
        else:
            totals, length = _totals_and_length(episodes, state["context"])
        return self._encoder.project(episodes.finish(totals, length, current))

    def _context_of_summaries(self, state: State) -> tuple[Tensor, Tensor]:
        """The totals and the number of those latest episodes that `ContextRule.span` allows."""
        rule, aggregation = self._rule, self._encoder.episodes.aggregation
        episode = state["episodes"].long()
        low, high = torch.zeros_like(episode), episode - episode % rule.refresh
        if rule.window:
            low = torch.maximum(low, episode - rule.window + 1)
        if rule.last_only:
            low = torch.maximum(low, high - 1)
        number = episode + torch.arange(-self._kept, 0)
        is_seen = (low <= number) & (number < high)
        lifted = aggregation.lift(state["summaries"].reshape(-1, self._encoder.steps.width))
        totals = lifted.masked_fill(~is_seen.reshape(-1, 1), aggregation.neutral)
        for _ in range(self._kept.bit_length() - 1):
            pairs = totals.reshape(-1, 2, aggregation.lifted_width)
            totals = aggregation.combine(pairs[:, 0], pairs[:, 1])
        return totals, is_seen.float().sum(1, keepdim=True)


def _totals_and_length(level: Pooling, running: Tensor) -> tuple[Tensor, Tensor]:
    """An empty sequence is stored as zeros, whatever its aggregation starts from."""
    totals, length = running[:, :-1], running[:, -1:]
    return totals.masked_fill(length == 0, level.aggregation.neutral), length


def _push(level: Pooling, running: Tensor, x: Tensor) -> Tensor:
    totals, length = _totals_and_length(level, running)
    return torch.cat([level.aggregation.combine(totals, level.aggregation.lift(x)), length + 1], 1)
