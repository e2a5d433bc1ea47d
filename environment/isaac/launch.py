"""Calling the user's factory: once in a process, since these simulators allow no second."""

import atexit
import copy
import inspect
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from environment.adapters.importing import import_callable
from environment.common.errors import UserError
from environment.common.global_random import seeded
from environment.contract import Launch
from environment.isaac.lab import LabSimulator
from environment.isaac.reading import Groups, kind_of
from environment.isaac.shutdown import keep_status, keeping_signal_handlers
from environment.isaac.simulator import Simulator, accepted, blaming, core_of
from environment.isaac.vec_task import VecTaskSimulator
from environment.names import split_name

PREFIX = "isaac:"


@dataclass(frozen=True)
class _Running:
    name: str
    options: Mapping[str, Any]
    groups: Groups
    simulator: Simulator


_running: list[_Running] = []


def simulator_of(
    name: str, options: Mapping[str, Any], launch: Launch, groups: Groups
) -> Simulator:
    """The simulator of this process, which the first call starts."""
    if not _running:
        # Exit handlers run last to first, so these come before the factory's own.
        try:
            _running.append(_Running(name, options, groups, _start(name, options, launch, groups)))
            atexit.register(shut_down)
        finally:
            keep_status()
    running = _running[0]
    if (running.name, running.options, running.groups) != (name, options, groups):
        changed = "--env-kwargs" if running.options != options else "observation groups"
        other = f"it with other {changed}" if running.name == name else running.name
        raise UserError(
            f"{name} needs a process of its own: there can be one simulator in each, and this "
            f"one has started {other}."
        )
    return running.simulator


def shut_down() -> None:
    """Close the simulator. Only some back ends can then start another."""
    atexit.unregister(shut_down)
    if _running:
        simulator = _running.pop().simulator
        simulator.user = None
        simulator.close()


@keeping_signal_handlers()
def _start(name: str, options: Mapping[str, Any], launch: Launch, groups: Groups) -> Simulator:
    factory = import_callable(*split_name(name))
    offered = {"num_envs": launch.num_envs, "device": str(launch.device), "seed": launch.seed}
    with blaming(name), seeded(launch.seed):
        arguments = accepted(factory, offered) | copy.deepcopy(dict(options))
        try:
            inspect.signature(factory).bind(**arguments)
        except TypeError as error:
            raise UserError(
                f"{error}. A factory is given {', '.join(offered)} if it takes them, and the "
                "entries of --env-kwargs."
            ) from None
        return _adapt(factory(**arguments), groups)


def _adapt(env: Any, groups: Groups) -> Simulator:
    core = core_of(env)
    if all(hasattr(core, name) for name in ("num_envs", "reset", "step")):
        if LabSimulator.fits(core):
            return LabSimulator(env, groups)
        if VecTaskSimulator.fits(core):
            return VecTaskSimulator(env, groups)
    raise UserError(
        f"the factory returned {kind_of(env)}, which fits neither tensor contract. Both have "
        "num_envs, reset and step. Isaac Lab's and mjlab's adds single_action_space, and "
        "IsaacGymEnvs' adds num_actions and act_space. A Gymnasium environment is named module:Id."
    )
