"""Training the encoder by classification alone, on episodes that are kept for it."""

import itertools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from environment.common.arrays import Array
from environment.common.settings import Count, Repeats
from learning.algo.optimiser import Optimiser, OptimiserSettings
from learning.algo.parts import Setup
from learning.algo.schedules import crossed
from learning.model.policy import PolicyOutput
from learning.settings import CheckedSettings
from learning.storage.batch import Batch
from learning.storage.history import HistoryIndex, HistorySettings
from learning.storage.packing import rank_in_group
from learning.storage.rollout import RolloutStorage

HELD_OUT_ONE_IN = 10
DEFAULT_KEPT_PERIODS = 10
_KEPT = ("place", "period", "labels", "policy_id")


class SupervisedEncoderSettings(CheckedSettings):
    """Training the encoder apart (--auxiliary-policy-cls-coef inf)"""

    encoder_update_interval: Count | None = None
    """Environment steps between trainings of the encoder; by default every rollout."""
    encoder_epochs: Repeats = 1
    """Passes over the kept episodes in each training."""
    encoder_updates: Repeats | None = None
    """Minibatches in each training, in place of --encoder-epochs."""
    encoder_mini_batch_size: Count = 2048
    """Steps in a minibatch, rounded up to whole periods."""
    encoder_max_samples_per_period: Count | None = None
    """The most steps of one period that count in a pass."""
    history_full_size: Count | None = None
    """The episodes kept of each environment; by default ten periods."""


class SupervisedEncoderUpdate:
    """One period in ten is never trained on, and gives the accuracy that is reported."""

    def __init__(
        self,
        setup: Setup,
        settings: SupervisedEncoderSettings,
        classifier: nn.Module,
        cross_entropy: Callable[[PolicyOutput, str], Tensor],
    ) -> None:
        history, encoder = setup.new_history(), setup.policy.encoder
        assert history and encoder
        self._setup, self._settings, self._cross_entropy = setup, settings, cross_entropy
        self._history, self._encoder = history, encoder
        period = setup.config[HistorySettings].history_size
        self._kept_episodes = settings.history_full_size or DEFAULT_KEPT_PERIODS * period
        self._steps: dict[str, Tensor] = {}
        parameters = [*encoder.parameters(), *classifier.parameters()]
        self._optimiser = Optimiser(setup.config[OptimiserSettings], parameters)

    def update(self, rollout: RolloutStorage) -> None:
        """Keep the rollout's episodes, and train on all that are kept if that is due."""
        self._keep(rollout)
        step, size = self._setup.step, self._setup.rollout_size
        if not crossed(step, step + size, self._settings.encoder_update_interval or 1):
            return
        self._optimiser.follow_schedule(step, self._setup.total_steps)
        row, period = self._steps["place"][:, 0].cpu().numpy(), self._steps["period"].cpu().numpy()
        held_out = (period + row) % HELD_OUT_ONE_IN == 0
        key = period * self._setup.num_rows + row
        if not held_out.all():
            limit = self._settings.encoder_updates
            epochs = itertools.count() if limit else range(self._settings.encoder_epochs)
            batches = (batch for _ in epochs for batch in self._epoch(key, ~held_out))
            self._encoder.train()
            for batch in itertools.islice(batches, limit):
                self._optimiser.step(self._cross_entropy(self._pass(batch), "classifier"))
            self._encoder.eval()
        with torch.no_grad():
            for batch in self._epoch(key, held_out):
                self._cross_entropy(self._pass(batch), "classifier/held_out")

    def state_dict(self) -> dict[str, Any]:
        parts = {"history": self._history.state_dict(), "optimiser": self._optimiser.state_dict()}
        return {"steps": self._steps, **parts}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        device = self._setup.policy.device
        self._steps = {name: field.to(device) for name, field in state["steps"].items()}
        self._history.load_state_dict(state["history"])
        self._optimiser.load_state_dict(state["optimiser"])

    def _pass(self, batch: Batch) -> PolicyOutput:
        """With the noise that the actor will see, so that a random latent learns to shrink it."""
        policy = self._setup.policy
        assert policy.latent
        encoded = self._encoder(batch)
        z = policy.latent(encoded, policy.latent.draw_noise(len(batch), policy.device))
        return policy(batch, encoded, z=z, actor=False, critic=False)

    def _keep(self, rollout: RolloutStorage) -> None:
        assert rollout.history
        self._history.extend(rollout.history)
        steps = {name: rollout[name][rollout["valid"]] for name in _KEPT}
        if self._steps:
            steps = {name: torch.cat([self._steps[name], new]) for name, new in steps.items()}
        places = steps["place"].cpu().numpy()
        latest = rollout["place"][-1].cpu().numpy()
        kept = places[:, 1] > latest[places[:, 0], 1] - self._kept_episodes
        self._steps = {name: field[torch.from_numpy(kept)] for name, field in steps.items()}
        oldest = latest.copy()
        np.minimum.at(oldest, places[kept, 0], places[kept])
        self._history.discard_before(HistoryIndex(*oldest.T))

    def _epoch(self, period_key: Array, usable: Array) -> Iterator[Batch]:
        """The usable steps in minibatches of whole periods, in random order."""
        steps = np.flatnonzero(usable)[torch.randperm(int(usable.sum())).numpy()]
        periods, period = np.unique(period_key[steps], return_inverse=True)
        period = torch.randperm(len(periods)).numpy()[period]
        if most := self._settings.encoder_max_samples_per_period:
            drawn = rank_in_group(period) < most
            steps, period = steps[drawn], period[drawn]
        sizes = np.bincount(period)
        turn = ((np.cumsum(sizes) - sizes) // self._settings.encoder_mini_batch_size)[period]
        for number in np.unique(turn):
            index = torch.as_tensor(steps[turn == number], device=self._setup.policy.device)
            yield Batch(self._steps, index, self._history)
