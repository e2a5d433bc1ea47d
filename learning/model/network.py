"""Actors and critics: a body and named heads, in one copy or one for each opponent."""

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal, cast

import torch
from torch import Tensor, nn

from environment import EnvSpec, UserError
from environment.common.registry import Registry
from environment.common.settings import Count, Whole
from environment.pictures import ChannelAxis, Picture, find_pictures
from learning.model.convolution import Convolution, LayerShape, output_shape
from learning.model.layers import MLP, Arrangement, Fused, Linear
from learning.model.recurrent import CELLS
from learning.settings import CheckedSettings, Config
from learning.storage.batch import Batch

MAX_TABLE_ROWS = 1_000_000

Activation = Literal["relu", "tanh", "elu", "leaky_relu"]
Heads = Mapping[str, tuple[int, float]]
"""For each head, its size and the gain of its first weights."""


class NetworkSettings(CheckedSettings):
    """Actor and critic"""

    network: str = "mlp"
    """The body of the actor and critic: `mlp`, or one that a --plugin registers."""
    hidden_dims: tuple[Count, ...] = (64, 64)
    """Widths of the hidden layers."""
    act_func: Activation = "tanh"
    """The activation, in the encoder too."""
    critic_act_func: Activation | None = None
    """The critics' own activation, if it differs."""
    weight_init: Literal["orthogonal", "paper"] = "orthogonal"
    """`paper` starts as PACE's authors do: value heads and the classifier like `torch.nn.Linear`,
    and the encoder's last layer with a gain of √2."""
    layer_norm: bool = False
    """Normalise each hidden layer before its activation."""
    share_actor_critic: bool = False
    """Actor and critic are heads of one body."""
    hidden_channels: tuple[Count, ...] = ()
    """Channels of a CNN's layers. Each picture or grid in an observation gets its own."""
    channel_axis: ChannelAxis | None = None
    """Whether pictures are (channels, height, width) or (height, width, channels). Unset, the
    shape decides, and training says how."""
    history_cnn: bool = True
    """Remembered pictures get such a CNN too: in history tokens, and in --all-has-final-obs."""
    kernel_sizes: tuple[Count, ...] = (3,)
    """One for each CNN layer, or one for all."""
    strides: tuple[Count, ...] = (1,)
    """One for each CNN layer, or one for all."""
    paddings: tuple[Whole, ...] = (0,)
    """One for each CNN layer, or one for all."""
    tabular_actor: bool = False
    """The actor is a table, for one-hot observations."""
    tabular_critic: bool = False
    """The critic is a table, for one-hot observations."""
    recurrent_policy: bool = False
    """A recurrent layer follows the hidden layers."""
    rnn_type: Literal["gru", "lstm"] = "gru"
    """The kind of recurrent layer."""
    rnn_hidden_dim: Count = 128
    """Its width."""
    rnn_chunk_length: Count = 20
    """The steps that its gradient flows back over."""

    @property
    def cnn_layers(self) -> list[LayerShape]:
        count = len(self.hidden_channels)
        lists = (self.kernel_sizes, self.strides, self.paddings)
        if any(len(values) not in (1, count) for values in lists):
            raise UserError(
                "--kernel-sizes, --strides and --paddings each take one value, or one for each "
                f"of the {count} --hidden-channels."
            )
        kernels, strides, paddings = (values * (count // len(values)) for values in lists)
        return list(zip(self.hidden_channels, kernels, strides, paddings, strict=True))

    def cnn_pictures(self, spec: EnvSpec) -> list[Picture]:
        """Those that the CNN takes. One that is too small for its kernels stays flat."""
        pictures = []
        for found in find_pictures(spec.observation) if self.hidden_channels else ():
            picture = replace(found, channel_axis=self.channel_axis or spec.channel_axis)
            with suppress(UserError):
                output_shape(picture, self.cnn_layers)
                pictures.append(picture)
        return pictures

    def picture_notes(self, spec: EnvSpec) -> list[str]:
        """How each picture is read, unless the user has said so."""
        taken, notes = {picture.start: picture for picture in self.cnn_pictures(spec)}, []
        for found in find_pictures(spec.observation):
            what = f"The picture or grid of shape {found.shape} is read as"
            if found.start not in taken:
                remedy = "smaller --kernel-sizes" if self.hidden_channels else "--hidden-channels"
                notes.append(f"{what} a flat vector. For a CNN, pass {remedy}.")
            elif not (self.channel_axis or spec.channel_axis):
                planes = "{} channels of {} by {}".format(*found.planes)
                notes.append(f"{what} {planes}. If that is wrong, pass --channel-axis.")
        if (
            not notes
            and not taken
            and any(any(find_pictures(seat.observation)) for seat in spec.learning_seats)
        ):
            notes.append("The seats' observations differ in shape, so no picture gets a CNN.")
        return notes

    def check(self, config: Config, spec: EnvSpec) -> None:
        NETWORKS.find(self.network)
        if not self.recurrent_policy:
            self.needs("--recurrent-policy", "rnn_type", "rnn_hidden_dim", "rnn_chunk_length")
        if self.share_actor_critic or self.tabular_critic:
            self.needs("a critic with hidden layers of its own", "critic_act_func")
        if not self.hidden_channels:
            self.needs("--hidden-channels", "kernel_sizes", "strides", "paddings")
            self.needs("--hidden-channels", "channel_axis", "history_cnn")
        elif not (pictures := list(find_pictures(spec.observation))):
            self.needs("image observations", "hidden_channels")
        elif not self.cnn_pictures(spec):
            output_shape(
                replace(pictures[0], channel_axis=self.channel_axis or spec.channel_axis),
                self.cnn_layers,
            )
        if self.tabular_actor or self.tabular_critic:
            if not 1 < math.prod(size + 1 for size in spec.one_hot_blocks) <= MAX_TABLE_ROWS:
                raise UserError(
                    "--tabular-actor and --tabular-critic need one-hot observations, "
                    f"with at most {MAX_TABLE_ROWS:,} combinations."
                )
            if self.share_actor_critic or self.recurrent_policy:
                raise UserError("A table cannot be shared or recurrent.")
        if self.tabular_actor and self.tabular_critic:
            self.needs(
                "an actor or critic that is not a table", "hidden_dims", "layer_norm", "network"
            )
            self.needs("an actor or critic that is not a table", "weight_init")


@dataclass(slots=True)
class NetworkOutput:
    heads: dict[str, Tensor]
    _features: Tensor | Callable[[], Tensor]
    hidden_state: Tensor | None = None
    """The recurrent state after the step; only while acting."""

    @property
    def features(self) -> Tensor:
        """[steps, feature size]: what the heads read. Fused layers run again to give it."""
        if not isinstance(self._features, Tensor):
            self._features = self._features()
        return self._features


class Network(nn.Module):
    """CNN, hidden layers and recurrent layer, where asked for, and then the heads.

    Override `make_body`, and register the class in `NETWORKS`, for other hidden layers.
    """

    def __init__(
        self,
        settings: NetworkSettings,
        pictures: Sequence[Picture],
        heads: Heads,
        inputs: int,
        latent_size: int,
        num_policies: int,
    ) -> None:
        super().__init__()
        self.num_policies = self.copies = num_policies
        self.cnn = self.rnn = None
        if pictures:
            self.cnn = Convolution(
                inputs, pictures, settings.cnn_layers, settings.act_func, num_policies
            )
            inputs = self.cnn.output_size
        self.body, self.feature_size = self.make_body(settings, inputs, latent_size)
        if num_policies > 1 and any(p.shape[:1] != (num_policies,) for p in self.body.parameters()):
            raise UserError(
                f"--network {settings.network} has one set of weights, but this run has "
                f"{num_policies} independent policies or critics. Train one (--joint-training or "
                "--use-latent-critic), or give each weight a first axis of `self.num_policies`."
            )
        self.hidden_state_size = 0
        if settings.recurrent_policy:
            self.rnn = CELLS[settings.rnn_type](
                self.feature_size, settings.rnn_hidden_dim, num_policies
            )
            self.feature_size, self.hidden_state_size = self.rnn.size, self.rnn.hidden_state_size
        self.heads = nn.ModuleDict(
            {name: Linear(self.feature_size, *head, num_policies) for name, head in heads.items()}
        )
        if settings.weight_init == "paper" and "value" in heads:
            cast(Linear, self.heads["value"]).start_like_torch()
        self.fused = None
        is_plain = type(self.body) is MLP and not (self.body.norms or self.rnn)
        if is_plain and len(heads) == 1:
            self._head, head = next(iter(self.heads.items()))
            self.fused = Fused(cast(MLP, self.body), cast(Linear, head), (self, self.heads))

    def make_body(
        self, settings: NetworkSettings, inputs: int, latent_size: int
    ) -> tuple[nn.Module, int]:
        """A module that is called with x [..., inputs] and z [..., latent_size] or None, and the
        width of its result. With `self.num_policies` above 1, that is the first axis of x and
        of every weight."""
        body = MLP(
            inputs,
            settings.hidden_dims,
            settings.act_func,
            num_policies=self.num_policies,
            latent_size=latent_size,
            layer_norm=settings.layer_norm,
        )
        return body, body.output_size

    def forward(
        self, batch: Batch, x: Tensor, z: Tensor | None, hidden_state: Tensor | None
    ) -> NetworkOutput:
        layout = Arrangement(batch, self.num_policies)
        x = layout.pad(x)
        if self.cnn:
            x = self.cnn(x)
        z = None if z is None else layout.pad(z)
        if self.fused and (y := self.fused(x, z)) is not None:
            return NetworkOutput({self._head: layout.unpad(y)}, partial(self.body, x, z))
        x = self.body(x, z)
        if self.rnn and hidden_state is not None:
            x, hidden_state = self.rnn(x, layout.pad_hidden_state(hidden_state))
            hidden_state = layout.unpad(hidden_state) if batch.chunks is None else None
        heads = {name: layout.unpad(head(x)) for name, head in self.heads.items()}
        # Only shared networks have their features read, and sorting them back is not free.
        return NetworkOutput(heads, layout.unpad(x) if self.num_policies == 1 else x, hidden_state)


NETWORKS: Registry[type[Network]] = Registry("network")
NETWORKS.register("mlp")(Network)


class Table(nn.Module):
    """One row of outputs for each combination of an observation's one-hot blocks."""

    hidden_state_size = 0
    strides: Tensor

    def __init__(self, spec: EnvSpec, heads: Heads, num_policies: int) -> None:
        super().__init__()
        strides, rows = [], 1
        for size in spec.one_hot_blocks:
            strides += [rows * (option + 1) for option in range(size)]
            rows *= size + 1
        self.num_policies, self.feature_size = num_policies, spec.obs_size
        self.register_buffer("strides", torch.tensor(strides).float(), persistent=False)
        self.heads = nn.ParameterDict(
            {name: torch.zeros(num_policies, rows, size) for name, (size, _) in heads.items()}
        )

    def forward(
        self, batch: Batch, x: Tensor, z: Tensor | None, hidden_state: Tensor | None
    ) -> NetworkOutput:
        row = (x * self.strides).sum(-1).long()
        copy = batch["policy_id"] * (self.num_policies > 1)
        return NetworkOutput({name: table[copy, row] for name, table in self.heads.items()}, x)
