"""The losses that train the beliefs of PLASTIC, GSCU and MeLIBA. See docs/baselines.md."""

from typing import ClassVar, cast

import numpy as np
import torch
from torch import Tensor

from environment import EnvSpec
from environment.common.settings import Count, Weight, steps_of
from learning.algo.losses.prediction import prediction_error
from learning.algo.parts import Callback, Loss, Setup
from learning.model.belief.base import Belief, Stage, StepParts
from learning.model.belief.gscu import GSCU, GSCUSettings
from learning.model.belief.meliba import Meliba
from learning.model.belief.plastic import Plastic, PlasticSettings
from learning.model.belief.settings import BeliefSettings
from learning.model.distributions import gaussian_kl
from learning.model.layers import MLP, Linear
from learning.model.network import NetworkSettings
from learning.model.policy import PolicyOutput
from learning.model.recurrent import GRU
from learning.settings import CheckedSettings, Config
from learning.storage.batch import Batch
from learning.storage.packing import Packed
from learning.storage.rollout import RolloutStorage

KL_CYCLES = 4


class BeliefLoss(Loss):
    """On whenever the run keeps its method's belief."""

    method: ClassVar[str]

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self.reads = self.belief.reads

    @classmethod
    def is_wanted(cls, config: Config, spec: EnvSpec) -> bool:
        return config[BeliefSettings].belief == cls.method

    @property
    def belief(self) -> Belief:
        """Not a submodule, since its weights are the policy's."""
        assert self.setup.policy.belief
        return self.setup.policy.belief


class PeerModelLoss(BeliefLoss, Callback):
    """Fits a `PeerModel`. In the last stage nothing else learns."""

    reads_only_z = True

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self._hold_normaliser(setup.step)

    @property
    def stage(self) -> Stage:
        return self.belief.stage_at(self.setup.step, self.setup.total_steps)

    def trains_alone(self) -> bool:
        return self.stage is Stage.MODEL

    def after_update(self, rollout: RolloutStorage) -> None:
        self._hold_normaliser(self.setup.step + self.setup.rollout_size)

    def _hold_normaliser(self, step: int) -> None:
        """A policy that no longer learns could not follow a drift in its inputs."""
        if moments := self.setup.policy.obs_moments:
            moments.is_frozen = self.belief.stage_at(step, self.setup.total_steps) is Stage.MODEL


class PlasticLoss(PeerModelLoss):
    Settings, method = PlasticSettings, "plastic"

    def loss(self, out: PolicyOutput) -> Tensor:
        plastic = cast(Plastic, self.belief)
        is_told = self.stage is Stage.POLICY
        loss = out.batch.mean(plastic.model.loss(out.batch, plastic.codes, is_told))
        self.setup.logger.add("loss/peer_model", loss)
        return loss


class GSCULoss(PeerModelLoss):
    """The VAE from a training peer's index to its behaviour. After their own stage the embeddings
    are frozen, and the decoder waits for the last one."""

    Settings, method = GSCUSettings, "gscu"
    settings: GSCUSettings

    def loss(self, out: PolicyOutput) -> Tensor | None:
        if self.stage is Stage.POLICY:
            return None
        gscu, batch = cast(GSCU, self.belief), out.batch
        with torch.set_grad_enabled(self.stage is Stage.EMBEDDING):
            means, log_stds = gscu.embeddings()
        codes = gscu.decode(means + log_stds.exp() * torch.randn_like(means))
        error = batch.mean(gscu.model.loss(batch, codes))
        zeros = torch.zeros_like(means)
        kl = batch.mean(gaussian_kl(means, 2 * log_stds, zeros, zeros)[batch["peer_id"]])
        self.setup.logger.add("loss/peer_model", error)
        self.setup.logger.add("loss/belief_kl", kl)
        return error + self.kl_weight * kl

    @property
    def kl_weight(self) -> float:
        length = max(steps_of(self.belief.embedding_steps, self.setup.total_steps), 1)
        return self.settings.gscu_kl_coef * (KL_CYCLES * self.setup.step % length) / length


class MelibaSettings(CheckedSettings):
    """MeLIBA (--belief meliba)"""

    meliba_kl_coef: Weight = 0.05
    """Weight of the KL of each step's posterior from the one before."""
    meliba_decodes: Count = 4
    """For each period in a minibatch, how many posteriors are drawn and decoded to its end."""

    def check(self, config: Config, spec: EnvSpec) -> None:
        if config[BeliefSettings].belief != "meliba":
            self.needs("--belief meliba")


class MelibaLoss(BeliefLoss):
    """Minus the ELBO: from the posterior q_t, a recurrent decoder predicts the peers' actions at t
    and at every later step of the period.

        L = Σ_t [Σ_{u ≥ t} −log p(peers' action at u | z ~ q_t, o_t..u, a_u) + β KL(q_{t+1} ‖ q_t)]

    It is divided by the number of pairs (t, u), and its first term is estimated from a few t.
    """

    Settings, method, reads_periods = MelibaSettings, "meliba", True
    settings: MelibaSettings

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self.reads |= {"peer_action", "peer_acted"}
        meliba, spec = cast(Meliba, self.belief), setup.spec
        width, activation = meliba.gru.size, setup.config[NetworkSettings].act_func
        self._widths = [action.width for action in spec.peer_actions]
        self.embed = MLP(meliba.reader.obs_size, [width], activation)
        self.first_state = Linear(meliba.latent_dim, width)
        self.gru = GRU(width + meliba.latent_dim, width, 1)
        self.head = MLP(width + spec.action.width, [width], activation, sum(self._widths))

    def loss(self, out: PolicyOutput) -> Tensor:
        meliba, batch, periods = cast(Meliba, self.belief), out.batch, out.batch.periods
        assert periods is not None
        steps = meliba.reader(batch)
        before, after = self.encode(batch, steps, periods)
        mean, log_variance = meliba.posterior(before)
        kl = gaussian_kl(*meliba.posterior(after), mean, log_variance).mean()

        remaining = periods.lengths[periods.sequence] - periods.position
        starts = torch.randperm(len(batch))[: self.settings.meliba_decodes * len(periods)].numpy()
        z = mean[starts] + (0.5 * log_variance[starts]).exp() * torch.randn_like(mean[starts])
        futures = Packed(remaining[starts])
        errors = self.decode(batch, steps, z, futures, futures.count_from(starts))
        error = errors.sum() / len(starts) / remaining.mean()
        self.setup.logger.add("loss/peer_model", error)
        self.setup.logger.add("loss/belief_kl", kl)
        return (error + self.settings.meliba_kl_coef * kl / remaining.mean()).reshape(1)

    def encode(self, batch: Batch, steps: StepParts, periods: Packed) -> tuple[Tensor, Tensor]:
        """The encoder's [steps, width] memory before and after each step. A period that began in
        an earlier rollout goes on from the memory that acting had."""
        meliba, first = cast(Meliba, self.belief), batch["belief_memory"][periods.starts]
        after = unroll(meliba.gru, meliba.read(steps), first, periods)
        starts = torch.as_tensor(periods.starts, device=after.device)
        return after.roll(1, 0).index_copy(0, starts, first), after

    def decode(
        self, batch: Batch, steps: StepParts, z: Tensor, futures: Packed, index: np.ndarray
    ) -> Tensor:
        """The error at each element of `futures`, which are the batch's steps `index`. Each future
        has one row of z: its character is an input throughout, and its state starts the GRU."""
        at, owner = (torch.as_tensor(each, device=z.device) for each in (index, futures.sequence))
        character, state = z.chunk(2, 1)
        inputs = [self.embed(steps.obs).index_select(0, at), character.index_select(0, owner)]
        hidden = unroll(self.gru, torch.cat(inputs, 1), self.first_state(state).tanh(), futures)
        guesses = self.head(torch.cat([hidden, steps.action[at]], 1)).split(self._widths, 1)
        truths = batch["peer_action"][at].split(self._widths, 1)
        seats = map(prediction_error, guesses, truths, self.setup.spec.peer_actions)
        return (torch.stack(list(seats), 1) * batch["peer_acted"][at]).sum(1)


def unroll(gru: GRU, inputs: Tensor, first: Tensor, sequences: Packed) -> Tensor:
    """The state after each element of sequences that lie end to end, from their `first` states."""
    # With the longest first, those that are still running are a prefix, and nothing is padded.
    longest_first = np.argsort(-sequences.lengths, kind="stable")
    by_time = np.lexsort((np.argsort(longest_first)[sequences.sequence], sequences.position))
    order, back = (torch.as_tensor(x, device=first.device) for x in (by_time, np.argsort(by_time)))
    counts = np.bincount(sequences.position).tolist()
    states = gru.unroll(inputs.index_select(0, order), first[longest_first], counts)
    return states.index_select(0, back)
