"""Each row's belief about its peer, kept up to date as the steps come in."""

import copy
from collections.abc import Callable

import torch
from torch import Tensor

from environment import Step
from learning.model.belief.base import Belief, Stage, State
from learning.storage.batch import Batch
from learning.storage.selection import Selection


class RunningBelief:
    """The part of a `Player` that holds a `Belief`'s state."""

    stage: Stage | None = None

    def __init__(self, belief: Belief, num_rows: int, device: torch.device) -> None:
        self._belief = belief
        self.state = belief.start(num_rows, device)

    def follow_training(self, step: int, total_steps: int) -> None:
        """Only the collector calls this, so no other player is ever told who its peer is."""
        self.stage = self._belief.stage_at(step, total_steps)

    def inputs(self, peer_id: Tensor) -> dict[str, Tensor]:
        return self._belief.inputs(self.state, peer_id, self.stage)

    def observe(
        self, rows: Selection, obs: Tensor, action: Tensor, final_obs: Tensor, step: Step
    ) -> None:
        """`obs` and `final_obs` are normalised, as in a rollout."""
        fields = {"obs": obs, "action": action, "final_obs": final_obs}
        fields |= {"reward": step.reward, "done": step.done}
        if step.peers:
            fields |= {"peer_obs": step.peers.obs, "peer_action": step.peers.action}
        # Only what it declares: training's steps also hold what the peers did, for the losses.
        batch = Batch({name: rows.take(fields[name]) for name in self._belief.reads})
        self._change(rows, lambda state: self._belief.update(state, batch, self.stage))

    def end_episodes(self, rows: Selection) -> None:
        self._change(rows, lambda state: self._belief.end_episodes(state, self.stage))

    def forget(self, rows: Selection) -> None:
        self._change(rows, self._belief.restart)

    def branch(self, rows: Tensor) -> "RunningBelief":
        twin = copy.copy(self)
        twin.state = {name: part[rows] for name, part in self.state.items()}
        return twin

    def state_dict(self) -> State:
        return {name: part.clone() for name, part in self.state.items()}

    def load_state_dict(self, state: State) -> None:
        for name, part in self.state.items():
            part.copy_(state[name])

    @torch.no_grad()
    def _change(self, rows: Selection, change: Callable[[State], State]) -> None:
        if rows:
            new = change({name: rows.take(part) for name, part in self.state.items()})
            for name, part in self.state.items():
                rows.put(part, new[name])
