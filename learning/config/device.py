"""Which device a run's networks go on."""

import torch

from environment import EnvSpec
from environment.names import task_kind
from learning.config.memory import products_of_a_step
from learning.model.network import NetworkSettings
from learning.settings import Config, RunSettings
from learning.storage.rollout import RolloutSettings

PRODUCTS_IN_A_CORE_SECOND = 25e9
ACTING_SECONDS, GRADIENT_STEP_SECONDS = 1e-3, 4e-3
"""Roughly what it takes to launch a step's kernels on a GPU, however small they are."""
MARGIN = 2


def choose_device(config: Config, spec: EnvSpec, offered: torch.device) -> torch.device:
    """`auto` declines a GPU that would be slower."""
    if offered.type == "cpu" or config[RunSettings].device != "auto":
        return offered
    return (
        offered if gains_from_a_gpu(config, spec, torch.get_num_threads()) else torch.device("cpu")
    )


def gains_from_a_gpu(config: Config, spec: EnvSpec, threads: int) -> bool:
    """Whether an update's products take a CPU clearly longer than launching them takes a GPU.

    It is worked out and not timed, so that the choice does not depend on the machine's load.
    """
    if config[NetworkSettings].hidden_channels or task_kind(config[RunSettings].env_name):
        return True
    rollouts, values = config[RolloutSettings], config.to_dict()
    epochs, minibatches = (values.get(name, 1) for name in ("num_epochs", "num_mini_batch"))
    samples = rollouts.num_rows(spec) * rollouts.num_steps * (1 + 3 * epochs)
    on_cpu = samples * products_of_a_step(config, spec) / (PRODUCTS_IN_A_CORE_SECOND * threads)
    on_gpu = rollouts.num_steps * ACTING_SECONDS + epochs * minibatches * GRADIENT_STEP_SECONDS
    return bool(on_cpu > MARGIN * on_gpu)
