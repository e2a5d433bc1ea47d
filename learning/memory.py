"""Refusing settings that need more memory than there is, before anything is allocated."""

import itertools
from pathlib import Path

import psutil
import torch

from environment import EnvSpec, UserError
from environment.spaces import ActionSpec
from learning.algo.base import ALGORITHMS
from learning.collector import RolloutSettings
from learning.config import Config
from learning.mode import ModeSettings
from learning.model.convolution import output_shape
from learning.model.encoders import EncoderSettings, reads_history
from learning.model.inputs import InputSettings, TokenSettings
from learning.model.latents import LatentSettings
from learning.model.network import NetworkSettings
from learning.model.transformer import TransformerSettings
from learning.run_settings import RunSettings
from learning.storage.context import HistorySettings

_PROCESS_BYTES = 400e6
_SMALL_FIELDS = 40
_TENSOR_OVERHEAD_OF_A_STEP = 8_000
_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def require_memory(config: Config, spec: EnvSpec, device: torch.device) -> None:
    needed, there_is = estimate_bytes(config, spec), memory_bytes(device)
    if needed > there_is:
        raise UserError(
            f"These settings need about {needed / 1e9:,.1f} GB of memory, and there is "
            f"{there_is / 1e9:,.1f} GB. Lower --num-processes, --num-steps, --history-size, "
            "--buffer-size or the networks' widths, or use more minibatches."
        )


def require_memory_to_launch(config: Config) -> None:
    """A simulator's spaces are not known until it has started, so this tries the smallest."""
    action = ActionSpec((1,), "float32", (-1.0,), (1.0,), continuous=True)
    spec = EnvSpec({"kind": "box", "shape": [1], "scale": 1.0}, action)
    require_memory(config, spec, config.launch().device)


def memory_bytes(device: torch.device) -> int:
    if device.type == "cuda":
        return int(torch.cuda.get_device_properties(device).total_memory)
    limit = _CONTAINER_LIMIT.read_text().strip() if _CONTAINER_LIMIT.exists() else ""
    total = psutil.virtual_memory().total
    return min(total, int(limit)) if limit.isdigit() else total


def estimate_bytes(config: Config, spec: EnvSpec) -> float:
    """Roughly the peak: stored steps, tokens, a minibatch's activations, and the weights."""
    rollouts, mode = config[RolloutSettings], config[ModeSettings]
    rows = rollouts.num_rows(spec)
    rollout = rows * rollouts.num_steps
    algorithm = ALGORITHMS[config[RunSettings].algo]
    replayed, minibatch = algorithm.sample_counts(config, rows, rollout)
    obs = config[InputSettings].size(spec)
    latent = config[LatentSettings].latent_dim * mode.latent_training
    network, memory = _network_widths(config, spec, obs + latent)
    step = (obs + spec.state_size) * (1 + algorithm.looks_ahead)
    step += 2 * spec.action.width + _SMALL_FIELDS
    floats: float = 2 * rollout * (step + latent + 2 * memory) + replayed * step
    floats += 2 * 3 * minibatch * sum(network)
    copies = 1 if mode.joint_training or mode.use_latent_critic else spec.pool_size
    weights = 2 * copies * _weights(network)
    if reads_history(config):
        encoder = _encoder_widths(config, spec, latent)
        longest = config[HistorySettings].history_size * ((spec.horizon or 1) + 1)
        period = min(longest, 2 * config[RunSettings].num_env_steps // rows + 1)
        floats += 2 * encoder[0] * (rollout + replayed)
        floats += sum(encoder) * (3 * (minibatch + period) + rows * period / 2)
        weights += _weights(encoder)
    return (
        _PROCESS_BYTES
        + 4 * (floats + 5 * weights)
        + _TENSOR_OVERHEAD_OF_A_STEP * rollouts.num_steps
    )


def _network_widths(config: Config, spec: EnvSpec, inputs: int) -> tuple[list[int], int]:
    settings = config[NetworkSettings]
    memory = 2 * settings.rnn_hidden_dim * settings.recurrent_policy
    for picture in settings.cnn_pictures(spec):
        channels, height, width = output_shape(picture, settings.cnn_layers)
        inputs += channels * height * width
    return [inputs, *settings.hidden_dims, *[memory] * 2, spec.action.width], memory


def _encoder_widths(config: Config, spec: EnvSpec, latent: int) -> list[int]:
    settings = config[EncoderSettings]
    widths = [config[TokenSettings].size(spec), *settings.pre_hidden_dims]
    if settings.encoder_base == "tf":
        transformer = config[TransformerSettings]
        block = [*[transformer.tf_hidden_dim] * 5, transformer.tf_ff_dim]
        widths += block * min(2 * transformer.tf_n_layers, 10_000)
    return [*widths, *settings.post_hidden_dims, latent]


def _weights(widths: list[int]) -> int:
    return sum(a * b for a, b in itertools.pairwise(widths))
