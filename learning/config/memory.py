"""Refusing settings that need more memory than there is, before anything is allocated."""

import itertools
import math
from pathlib import Path

import psutil
import torch

from environment import EnvSpec, Settings, UserError
from environment.pictures import Picture
from environment.spaces import ActionSpec
from learning.algo.base import ALGORITHMS
from learning.algo.losses.latent import ContrastiveSettings
from learning.model.convolution import output_shape, output_size
from learning.model.encoder.batched import EncoderSettings, reads_history
from learning.model.encoder.latents import LatentSettings
from learning.model.encoder.transformer import TransformerSettings
from learning.model.inputs import InputSettings, TokenSettings, input_pictures, token_pictures
from learning.model.network import NetworkSettings
from learning.settings import Config, ModeSettings, RunSettings
from learning.storage.history import HistorySettings
from learning.storage.rollout import RolloutSettings

_PROCESS_BYTES = 400e6
_SMALL_FIELDS = 40
_TENSOR_OVERHEAD_OF_A_STEP = 8_000
_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


class MemorySettings(Settings):
    """Memory"""

    memory_check: bool = True
    """Refuse settings whose estimated peak is more than the memory that there is."""


def require_memory(config: Config, spec: EnvSpec, device: torch.device) -> None:
    _require(config, estimate_bytes(config, spec), memory_bytes(device))


def require_memory_for_weights(config: Config, spec: EnvSpec) -> None:
    """They are made on the CPU wherever they train, and also where a study is only planned."""
    _require(config, _PROCESS_BYTES + 4 * _weight_count(config, spec), _host_bytes())


def require_memory_to_launch(config: Config) -> None:
    """A simulator's spaces are not known until it has started, so this tries the smallest."""
    action = ActionSpec((1,), "float32", (-1.0,), (1.0,), continuous=True)
    spec = EnvSpec({"kind": "box", "shape": [1], "scale": 1.0}, action)
    require_memory(config, spec, config.launch().device)


def memory_bytes(device: torch.device) -> int:
    if device.type == "cuda":
        return int(torch.cuda.get_device_properties(device).total_memory)
    return _host_bytes()


def estimate_bytes(config: Config, spec: EnvSpec) -> float:
    """Roughly the peak: stored steps, tokens, a minibatch's activations, and the weights."""
    rollouts, network = config[RolloutSettings], config[NetworkSettings]
    rows = rollouts.num_rows(spec)
    rollout = rows * rollouts.num_steps
    algorithm = ALGORITHMS[config[RunSettings].algo]
    replayed, minibatch = algorithm.sample_counts(config, rows, rollout)
    step = (config[InputSettings].size(spec) + spec.state_size) * (1 + algorithm.looks_ahead)
    step += 2 * spec.action.width + _SMALL_FIELDS
    stored = step + _latent_size(config) + 2 * _hidden_state_size(network)
    floats: float = 2 * rollout * stored + replayed * step
    activations = sum(_network_widths(config, spec)) + _cnn(config, input_pictures(config, spec))[0]
    floats += minibatch * (2 * 3 * activations + 2 * (config[LatentSettings].quantize_latent or 0))
    if reads_history(config):
        floats += 2 * config[TokenSettings].size(spec) * (rollout + replayed)
        floats += _encoder_activations(config, spec, rows, minibatch, is_replayed=replayed > 0)
    return (
        _PROCESS_BYTES
        + 4 * (floats + 5 * _weight_count(config, spec))
        + _TENSOR_OVERHEAD_OF_A_STEP * rollouts.num_steps
    )


def products_of_a_step(config: Config, spec: EnvSpec) -> int:
    """Roughly the multiplications of the actor, the critic and any encoder, leaving out CNNs."""
    encoder = _dense_weights(_encoder_widths(config, spec)) if reads_history(config) else 0
    return 2 * _dense_weights(_network_widths(config, spec)) + encoder


def _require(config: Config, needed: float, there_is: float) -> None:
    if needed > there_is and config[MemorySettings].memory_check:
        raise UserError(
            f"These settings need about {needed / 1e9:,.1f} GB of memory, and there is "
            f"{there_is / 1e9:,.1f} GB. Lower --num-processes, --num-steps, --history-size, "
            "--buffer-size or the networks' widths, or use more minibatches. To try all the "
            "same, pass --no-memory-check."
        )


def _host_bytes() -> int:
    limits = [psutil.virtual_memory().total]
    if _CONTAINER_LIMIT.exists() and (text := _CONTAINER_LIMIT.read_text().strip()).isdigit():
        limits.append(int(text))
    if hasattr(psutil, "RLIMIT_AS"):
        process = psutil.Process()
        if (limit := process.rlimit(psutil.RLIMIT_AS)[0]) != psutil.RLIM_INFINITY:
            # `ulimit -v` also counts the libraries that are mapped but were never read.
            used = process.memory_info()
            limits.append(limit - (used.vms - used.rss))
    return min(limits)


def _encoder_activations(
    config: Config, spec: EnvSpec, rows: int, minibatch: int, is_replayed: bool
) -> float:
    """Those of a minibatch with its periods' earlier steps, and of rebuilding every history."""
    episodes, played = config[HistorySettings].history_size, config[RunSettings].num_env_steps
    num_steps = config[RolloutSettings].num_steps
    period = min(episodes * ((spec.horizon or 1) + 1), max(played // rows, num_steps) + 1)
    periods = 1 if is_replayed else max(minibatch / num_steps, 1)
    learning, rebuilding = minibatch + periods * period, rows * period
    activations = sum(_encoder_widths(config, spec)) + _cnn(config, token_pictures(config, spec))[0]
    floats = activations * (3 * learning + rebuilding / 2)
    if config[EncoderSettings].encoder_base == "tf":
        # Each token has a score for every step of its episode, and each step for every episode.
        transformer, episode = config[TransformerSettings], min((spec.horizon or 1) + 1, period)
        scores = learning * episode + minibatch * min(episodes, period)
        kept = (2 * transformer.tf_n_layers + 3) * scores
        floats += transformer.tf_n_heads * max(kept, 4 * rebuilding * episode)
    return floats


def _weight_count(config: Config, spec: EnvSpec) -> int:
    mode, latent = config[ModeSettings], _latent_size(config)
    one = _dense_weights(_network_widths(config, spec))
    one += _cnn(config, input_pictures(config, spec))[1]
    num_policies = 1 if mode.joint_training or mode.use_latent_critic else spec.num_policies
    count = 2 * num_policies * one + latent * (config[LatentSettings].quantize_latent or 0)
    if (contrastive := config[ContrastiveSettings]).contrastive_coef:
        count += contrastive.contrastive_n_layers * latent**2
    if reads_history(config):
        count += _dense_weights(_encoder_widths(config, spec))
        count += _cnn(config, token_pictures(config, spec))[1]
    return count


def _cnn(config: Config, pictures: list[Picture]) -> tuple[int, int]:
    """The activations that its layers take in, and its weights."""
    activations = weights = 0
    for picture in pictures:
        layers = config[NetworkSettings].cnn_layers
        for number, (channels, kernel, _, _) in enumerate(layers):
            inputs = output_shape(picture, layers[:number])
            activations += math.prod(inputs)
            weights += inputs[0] * channels * kernel**2
    return activations, weights


def _after_cnn(config: Config, inputs: int, pictures: list[Picture]) -> int:
    return output_size(inputs, pictures, config[NetworkSettings].cnn_layers) if pictures else inputs


def _network_widths(config: Config, spec: EnvSpec) -> list[int]:
    network = config[NetworkSettings]
    inputs = _after_cnn(config, config[InputSettings].size(spec), input_pictures(config, spec))
    recurrent = [_hidden_state_size(network)] * 2 * network.recurrent_policy
    return [inputs + _latent_size(config), *network.hidden_dims, *recurrent, spec.action.width]


def _encoder_widths(config: Config, spec: EnvSpec) -> list[int]:
    settings = config[EncoderSettings]
    inputs = _after_cnn(config, config[TokenSettings].size(spec), token_pictures(config, spec))
    widths = [inputs, *settings.pre_hidden_dims]
    if settings.sums_evidence:
        widths.append(spec.pool_size)
    if settings.encoder_base == "tf":
        transformer = config[TransformerSettings]
        block = [*[transformer.tf_hidden_dim] * 5, transformer.tf_ff_dim]
        widths += block * 2 * transformer.tf_n_layers
    return [*widths, *settings.post_hidden_dims, _latent_size(config)]


def _latent_size(config: Config) -> int:
    return config[LatentSettings].latent_dim * config[ModeSettings].latent_training


def _hidden_state_size(network: NetworkSettings) -> int:
    return 2 * network.rnn_hidden_dim * network.recurrent_policy


def _dense_weights(widths: list[int]) -> int:
    return sum(a * b for a, b in itertools.pairwise(widths))
