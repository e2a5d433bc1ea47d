"""Encoders in their batched form: what z is made from, for many stored steps at once."""

from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from environment import EnvSpec, Settings, UserError
from environment.common.registry import Registry
from environment.common.settings import Count, Positive
from learning.model.belief.settings import BeliefSettings
from learning.model.encoder.aggregation import AGGREGATIONS
from learning.model.encoder.pooling import Pooling
from learning.model.encoder.transformer import Transformer, TransformerSettings
from learning.model.layers import ACTIVATIONS, HIDDEN_GAIN, MLP
from learning.model.network import NetworkSettings
from learning.settings import CheckedSettings, Config, ModeSettings
from learning.storage.batch import Batch
from learning.storage.history import HistorySettings


class EncoderSettings(CheckedSettings):
    """Encoder"""

    encoder_base: str = "mlp"
    """`mlp`, or `tf` for a causal transformer before each aggregation."""
    agg_func: str = "mean"
    """`mean`, `sum`, `max`, `mean_max` (half of the features each) or `attn` (a learned query):
    over steps, then over episodes. `evidence` sums learned log-likelihoods, by Bayes' rule."""
    pre_hidden_dims: tuple[Count, ...] = (64, 64)
    """Widths of the layers that each token passes through."""
    post_hidden_dims: tuple[Count, ...] = (64,)
    """Widths of the hidden layers between the aggregate and the latent."""
    act_after_agg: bool = False
    """The last activation of the tokens' layers comes after the aggregations."""
    identity_encoder: bool = False
    """The latent is the peer set's one-hot identity: an upper bound on the training pool."""
    identity_scale: Positive = 1.0
    """Multiplies that one-hot vector. The larger, the more the policy differs between peers."""
    emb_encoder: bool = False
    """The latent comes from a learned vector for each peer set: another upper bound."""

    @property
    def knows_peer(self) -> bool:
        return self.identity_encoder or self.emb_encoder

    @property
    def sums_evidence(self) -> bool:
        return self.agg_func == "evidence"

    def check(self, config: Config, spec: EnvSpec) -> None:
        AGGREGATIONS.find(self.agg_func)
        if not config[ModeSettings].latent_training:
            self.needs("--latent-training")
        if self.identity_encoder and self.emb_encoder:
            raise UserError("Choose one of --identity-encoder and --emb-encoder.")
        if config[BeliefSettings].belief:
            self.needs("--belief none", "identity_encoder", "emb_encoder")
        if not self.identity_encoder:
            self.needs("--identity-encoder", "identity_scale")
        history = config[HistorySettings]
        if not history.use_history:
            self.needs("--use-history", "identity_encoder", "emb_encoder")
        if not reads_history(config):
            switch = "an encoder that reads the history"
            self.needs(switch, "encoder_base", "agg_func", "act_after_agg")
            self.needs(switch, "pre_hidden_dims", "post_hidden_dims")
            history.needs(switch, "last_episode_only", "pop_oldest_episode", "sample_size")
            history.needs(switch, "history_refresh_interval")
        if self.act_after_agg and not self.pre_hidden_dims:
            self.needs("--pre-hidden-dims", "act_after_agg")


def reads_history(config: Config) -> bool:
    wanted = config[ModeSettings].latent_training and config[HistorySettings].use_history
    return wanted and not (config[EncoderSettings].knows_peer or config[BeliefSettings].belief)


class Encoder(nn.Module, ABC):
    @abstractmethod
    def forward(self, batch: Batch) -> Tensor:
        """[steps, outputs]: what the latent is made from."""


class HistoryEncoder(Encoder):
    """`post(pool over episodes(pool over steps(pre(token))))`; see `definition.encode`.

    A subclass that replaces `make_pre` or `make_level` gets both forms without more work:
    this class is the batched form, and `RunningHistory` is the incremental form.
    """

    Settings: ClassVar[type[Settings] | None] = None

    def __init__(self, config: Config, token_size: int, outputs: int) -> None:
        super().__init__()
        self.config = config
        settings, activation = config[EncoderSettings], config[NetworkSettings].act_func
        self.pre, width = self.make_pre(token_size)
        self.steps = self.make_level(width)
        self.episodes = self.make_level(self.steps.width)
        gain = HIDDEN_GAIN if config[NetworkSettings].weight_init == "paper" else 1
        widths = self.episodes.width, settings.post_hidden_dims
        self.post = MLP(*widths, activation, outputs, output_gain=gain)
        self._late_activation = ACTIVATIONS[activation] if settings.act_after_agg else None

    def make_pre(self, token_size: int) -> tuple[nn.Module, int]:
        """What each token passes through, and the width of the result."""
        settings, activation = self.config[EncoderSettings], self.config[NetworkSettings].act_func
        widths = settings.pre_hidden_dims
        hidden, linear = (widths[:-1], widths[-1]) if settings.act_after_agg else (widths, None)
        pre = MLP(token_size, hidden, activation, linear)
        return pre, pre.output_size

    def make_level(self, inputs: int) -> Pooling:
        """What turns a sequence of `inputs`-wide vectors into one. Called for each level."""
        return Pooling(inputs, AGGREGATIONS[self.config[EncoderSettings].agg_func], None)

    def forward(self, batch: Batch) -> Tensor:
        """[steps, outputs]. Each token passes through `pre` once, however many steps see it."""
        history = batch.history
        episodes, steps = history.episodes, len(history.tokens_seen)
        # Pool over steps: each step's own episode so far, then each finished episode whole.
        summaries = self.steps(
            self.pre(history.tokens),
            episodes,
            np.concatenate([history.episode, history.members]),
            np.concatenate([history.tokens_seen, episodes.lengths[history.members]]),
        )
        current, finished = summaries.split([steps, len(history.members)])
        # Pool over episodes: the finished ones that each step sees, and then its own.
        last = current if history.includes_current else None
        return self.project(
            self.episodes(finished, history.contexts, history.context, history.finished, last)
        )

    def project(self, summary: Tensor) -> Tensor:
        """`post`: [samples, width] pooled histories as [samples, outputs]."""
        if self._late_activation:
            summary = self._late_activation(summary.clone())
        return self.post(summary)

    conclude = project


ENCODERS: Registry[type[HistoryEncoder]] = Registry("encoder")
ENCODERS.register("mlp")(HistoryEncoder)


@ENCODERS.register("tf")
class TransformerEncoder(HistoryEncoder):
    Settings = TransformerSettings

    def make_level(self, inputs: int) -> Pooling:
        transformer = Transformer(inputs, self.config[TransformerSettings])
        return Pooling(inputs, AGGREGATIONS[self.config[EncoderSettings].agg_func], transformer)


class IdentityEncoder(Encoder):
    def __init__(self, pool_size: int, scale: float = 1.0) -> None:
        super().__init__()
        self._pool_size, self._scale = pool_size, scale

    def forward(self, batch: Batch) -> Tensor:
        return functional.one_hot(batch["peer_id"], self._pool_size).float() * self._scale


class EmbeddingEncoder(Encoder):
    def __init__(self, pool_size: int, outputs: int) -> None:
        super().__init__()
        self.vectors = nn.Parameter(torch.randn(pool_size, outputs))

    def forward(self, batch: Batch) -> Tensor:
        return self.vectors.index_select(0, batch["peer_id"])


class BlindEncoder(Encoder):
    """The history turned off."""

    def __init__(self, outputs: int) -> None:
        super().__init__()
        self._outputs = outputs

    def forward(self, batch: Batch) -> Tensor:
        return torch.zeros(len(batch), self._outputs, device=batch["policy_id"].device)
