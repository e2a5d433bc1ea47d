"""One PettingZoo environment, parallel or turn-based, played move by move."""

import pkgutil
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from importlib.util import find_spec
from typing import Any

from pettingzoo import AECEnv, ParallelEnv

from environment.adapters.importing import MissingModule, import_callable, import_module
from environment.adapters.outside_game import Simulator
from environment.adapters.reading import InfoReader, find_mask
from environment.adapters.settings import OutsideSettings
from environment.common.errors import UserError
from environment.game import Seat

PREFIX = "pettingzoo:"
FAMILIES = ("atari", "butterfly", "classic", "sisl")


@dataclass(slots=True)
class Report:
    """What a reset or a move led to. The ending and the numbers are the ego's."""

    reward: list[float]
    seen: dict[int, tuple[Any, Any]] = field(default_factory=dict)
    """The observation and the mask of each seat that has a new one."""
    to_move: list[int] = field(default_factory=list)
    terminated: bool = False
    truncated: bool = False
    numbers: dict[str, float] = field(default_factory=dict)
    left: dict[int, bool] = field(default_factory=dict)
    """The seats whose episodes have just ended, and whether each was only truncated."""


class PettingZooSimulator(Simulator):
    def __init__(self, name: str, settings: OutsideSettings, seed: int) -> None:
        super().__init__(name, settings, seed)
        self.env = env = find_factory(name)(**settings.model_copy(deep=True).env_kwargs)
        if not isinstance(env, AECEnv | ParallelEnv):
            raise UserError(f"{name} made a {type(env).__name__}, not an AECEnv or a ParallelEnv.")
        self._in_turns = isinstance(env, AECEnv)
        self._agents = list(env.possible_agents)
        self._seat = {agent: seat for seat, agent in enumerate(self._agents)}
        if settings.player_id >= len(self._agents):
            raise UserError(
                f"--player-id must be below {len(self._agents)}, the number of seats "
                f"({', '.join(map(str, self._agents))})."
            )
        self._ego = self._agents[settings.player_id]
        self._ends_with_ego = settings.multi_agent == 1
        self.seats = tuple(
            Seat(str(agent), env.observation_space(agent), env.action_space(agent))
            for agent in self._agents
        )
        self._info = InfoReader()
        self._last = self._new_report()

    def reset(self, _: None) -> Report:
        start, report = self._reset_env(), self._new_report()
        if self._in_turns:
            self._find_turn(report)
        else:
            self._see_all(report, *start)
            report.to_move = [self._seat[agent] for agent in self.env.agents]
        self._info, self._last = InfoReader(), report
        return report

    def step(self, actions: Sequence[Any]) -> Report:
        report, movers = self._new_report(), self._last.to_move
        if not self._in_turns:
            self._step_together(report, {self._agents[seat]: actions[seat] for seat in movers})
        elif movers:
            self.env.step(actions[movers[0]])
            self._find_turn(report)
        else:
            report.terminated = True
        self._last = report
        return report

    def _step_together(self, report: Report, actions: dict[Any, Any]) -> None:
        observations, rewards, terminations, truncations, infos = self.env.step(actions)
        self._see_all(report, observations, infos)
        for agent, reward in rewards.items():
            report.reward[self._seat[agent]] = float(reward)
        # Some environments list an agent for one more step after its end.
        staying = [a for a in self.env.agents if not (terminations.get(a) or truncations.get(a))]
        report.to_move = [self._seat[agent] for agent in staying]
        for agent in actions.keys() - staying:
            was_cut = truncations.get(agent) and not terminations.get(agent)
            report.left[self._seat[agent]] = bool(was_cut)
        ego = self._ego
        ended = not staying or (ego in actions and ego not in staying)
        report.truncated = ended and bool(truncations.get(ego))
        report.terminated = ended and bool(terminations.get(ego) or not report.truncated)
        report.numbers = self._info.read(infos.get(ego, {}), ended)

    def _find_turn(self, report: Report) -> None:
        """Retire agents that have left until one can move, or the ego's last turn has come.

        `last()` gives an agent all that it earned since its previous turn. One that has left gets
        a last turn, on which it learns of that and sees its final observation.
        """
        env = self.env
        while env.agents:
            agent = env.agent_selection
            observation, reward, terminated, truncated, info = env.last()
            seat, ended = self._seat[agent], bool(terminated or truncated)
            report.seen[seat] = observation, find_mask(observation, info)
            report.reward[seat] += float(reward)
            if agent == self._ego:
                report.terminated, report.truncated = bool(terminated), bool(truncated)
                report.numbers = self._info.read(info, ended)
            if not ended:
                report.to_move = [seat]
                return
            report.left[seat] = not terminated
            if agent == self._ego and self._ends_with_ego:
                self._see_remaining_peers(report)
                return
            env.step(None)
        report.terminated = True

    def _see_remaining_peers(self, report: Report) -> None:
        for agent in self.env.agents:
            if agent != self._ego:
                report.seen[self._seat[agent]] = self.env.observe(agent), None
                report.reward[self._seat[agent]] += float(self.env._cumulative_rewards[agent])

    def _see_all(self, report: Report, observations: dict[Any, Any], infos: Any) -> None:
        for agent, observation in observations.items():
            if agent in self._seat:
                mask = find_mask(observation, infos.get(agent, {}))
                report.seen[self._seat[agent]] = observation, mask

    def _new_report(self) -> Report:
        return Report([0.0] * len(self._agents))


def find_factory(name: str) -> Callable[..., Any]:
    """What makes `pettingzoo:module` or `pettingzoo:module:factory`."""
    module_name, _, factory = name.removeprefix(PREFIX).partition(":")
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The old environment creation", DeprecationWarning)
            module = import_module(module_name)
    except MissingModule as error:
        raise UserError(f"{error}{_nearest_module(module_name)}") from None
    default = "parallel_env" if hasattr(module, "parallel_env") else "env"
    return import_callable(module_name, factory or default)


def _nearest_module(name: str) -> str:
    packages = {}
    for package in (*(f"pettingzoo.{family}" for family in FAMILIES), "mpe2"):
        spec = find_spec(package)
        for module in pkgutil.iter_modules(spec.submodule_search_locations if spec else []):
            if module.name.rpartition("_v")[2].isdigit():
                packages[module.name] = package
    last_part = name.rpartition(".")[2]
    for module_name in get_close_matches(last_part, packages, n=1):
        return f" Did you mean {PREFIX}{packages[module_name]}.{module_name}?"
    return ""
