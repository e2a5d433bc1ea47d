"""The built-in games as PettingZoo environments."""

from typing import Any

import numpy as np
from pettingzoo import ParallelEnv

from environment.common.arrays import Array
from environment.common.errors import UserError
from environment.game import GAMES, Game, Outcome
from environment.spaces import Space

ONLY_ROW = np.zeros(1, np.int64)


class SingleGame:
    """One copy of a game with its seats by name: what the PettingZoo views share."""

    render_mode = None

    def __init__(self, name: str, **options: Any) -> None:
        game_class = GAMES.find(name)
        self.game: Game = game_class(game_class.Settings.read(options), 1, _fresh_seed())
        self.metadata = {"name": name, "render_modes": []}
        self.possible_agents = [seat.name for seat in self.game.seats]
        self.agents: list[str] = []
        self._seats = {seat.name: seat for seat in self.game.seats}

    def observation_space(self, agent: str) -> Space:
        return self._seats[agent].observation_space

    def action_space(self, agent: str) -> Space:
        return self._seats[agent].action_space

    def observe(self, agent: str) -> Array:
        flat = self.game.observe(ONLY_ROW, self.possible_agents.index(agent))
        return flat.reshape(self.observation_space(agent).shape or ())

    def close(self) -> None:
        self.game.close()

    def _start(self, seed: int | None, options: dict[str, Any] | None) -> None:
        if seed is not None:
            self.game = type(self.game)(self.game.settings, 1, seed)
            self.game.begin_period(ONLY_ROW)
        self.game.reset(ONLY_ROW)
        if options and "state" in options:
            self.game.start_from(0, options["state"])
        self.agents = list(self.possible_agents)

    def _check_action(self, agent: str, action: Any) -> None:
        """Compiled rules do not check bounds, so nothing illegal may reach them."""
        if not self.agents:
            raise UserError("No episode is in progress: call reset().")
        if not self.action_space(agent).contains(action):
            raise UserError(
                f"{agent} needs an action in {self.action_space(agent)}, not {action!r}."
            )

    def _by_agent(self, values: Array) -> dict[str, Any]:
        each = np.broadcast_to(values[0], len(self.possible_agents)).tolist()
        return dict(zip(self.possible_agents, each, strict=True))

    def _infos(self, outcome: Outcome | None = None) -> dict[str, dict[str, Any]]:
        signals = outcome.signals if outcome else {}
        info = {name: values[0].item() for name, values in signals.items()}
        return {agent: dict(info) for agent in self.possible_agents}


class ParallelView(SingleGame, ParallelEnv):
    def reset(
        self, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[dict[str, Array], dict[str, dict[str, Any]]]:
        self._start(seed, options)
        return {agent: self.observe(agent) for agent in self.agents}, self._infos()

    def step(self, actions: dict[str, Any]) -> tuple[dict[str, Any], ...]:
        for agent in self.possible_agents:
            self._check_action(agent, actions.get(agent))
        joint = [
            np.array([actions[agent]], self.action_space(agent).dtype) for agent in self.agents
        ]
        outcome = self.game.step(ONLY_ROW, joint)
        observations = {agent: self.observe(agent) for agent in self.agents}
        if np.all(outcome.terminated | outcome.truncated):
            self.agents = []
        results = map(self._by_agent, (outcome.reward, outcome.terminated, outcome.truncated))
        return observations, *results, self._infos(outcome)


def parallel_env(name: str, **options: Any) -> ParallelView:
    """A game whose seats move together, with its settings as keyword arguments."""
    view = ParallelView(name, **options)
    if view.game.to_move(ONLY_ROW) is not None:
        raise UserError(f"{name} is played in turns: use environment.aec_env({name!r}).")
    return view


def _fresh_seed() -> int:
    return int(np.random.default_rng().integers(2**32))
