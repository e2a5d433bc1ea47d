"""The built-in games as PettingZoo environments."""

from typing import Any

import numpy as np
from pettingzoo import AECEnv, ParallelEnv

from environment.common.arrays import Array
from environment.common.errors import UserError
from environment.game import GAMES, Game, Outcome
from environment.spaces import ActionSpec, Space

ONLY_ROW = np.zeros(1, np.int64)


class SingleGame:
    """One copy of a game with its seats by name: what the PettingZoo views share."""

    render_mode = None

    def __init__(self, name: str, **options: Any) -> None:
        game_class = GAMES.find(name)
        self.game: Game = game_class(game_class.Settings.read(options), 1, _fresh_seed())
        self.game.begin_period(ONLY_ROW)
        self.metadata = {"name": name, "render_modes": []}
        self.possible_agents = [seat.name for seat in self.game.seats]
        self.agents: list[str] = []
        self._seats = {seat.name: seat for seat in self.game.seats}
        self._actions = {seat.name: ActionSpec.of(seat.action_space) for seat in self.game.seats}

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
            self._seed(seed)
        self.game.reset(ONLY_ROW)
        if options and "state" in options:
            self.game.start_from(0, options["state"])
        self.agents = list(self.possible_agents)

    def _seed(self, seed: int) -> None:
        """Start a new period. Where it can, the game stays the object that peers were given."""
        spare = type(self.game)(self.game.settings, 1, seed)
        live, seeded = self.game.arrays(), spare.arrays()
        if live is None or seeded is None:
            self.game, spare = spare, self.game
        else:
            for name, array in live.items():
                array[...] = seeded[name]
        spare.close()
        self.game.begin_period(ONLY_ROW)

    def _move(self, actions: dict[str, Any]) -> Outcome:
        """Apply the checked actions of the seats whose turn it is."""
        joint = []
        for agent in self.possible_agents:
            spec = self._actions[agent]
            native = spec.native_of(actions[agent]) if agent in actions else np.zeros(spec.shape)
            joint.append(np.array([native], spec.dtype))
        return self.game.step(ONLY_ROW, joint)

    def _check_in_progress(self) -> None:
        if not self.agents:
            raise UserError("No episode is in progress: call reset().")

    def _check_action(self, agent: str, action: Any) -> None:
        """Compiled rules do not check bounds, so nothing illegal may reach them."""
        if not self.action_space(agent).contains(action):
            raise UserError(
                f"{agent} needs an action in {self.action_space(agent)}, not {action!r}."
            )
        if (mask := self._mask(agent)) is not None and not mask[action]:
            legal = np.flatnonzero(mask).tolist()
            raise UserError(f"{agent} cannot take action {action} now. It may take {legal}.")

    def _mask(self, agent: str) -> Array | None:
        """In int8, which is what `Discrete.sample` takes."""
        mask = self.game.action_mask(ONLY_ROW, self.possible_agents.index(agent))
        return None if mask is None else mask[0].astype(np.int8)

    def _with_masks(self, infos: dict[str, dict[str, Any]]) -> dict[str, dict[str, Any]]:
        for agent, info in infos.items():
            if (mask := self._mask(agent)) is not None:
                info["action_mask"] = mask
        return infos

    def _by_agent(self, values: Array) -> dict[str, Any]:
        each = np.broadcast_to(values[0], len(self.possible_agents)).tolist()
        return dict(zip(self.possible_agents, each, strict=True))

    def _infos(self, outcome: Outcome | None = None) -> dict[str, dict[str, Any]]:
        signals = outcome.signals if outcome else {}
        named = {name: self._by_agent(values) for name, values in signals.items()}
        return {a: {name: each[a] for name, each in named.items()} for a in self.possible_agents}


class ParallelView(SingleGame, ParallelEnv):
    def reset(
        self, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[dict[str, Array], dict[str, dict[str, Any]]]:
        self._start(seed, options)
        return {agent: self.observe(agent) for agent in self.agents}, self._with_masks(
            self._infos()
        )

    def step(self, actions: dict[str, Any]) -> tuple[dict[str, Any], ...]:
        self._check_in_progress()
        for agent in self.agents:
            self._check_action(agent, actions.get(agent))
        outcome = self._move(actions)
        observations = {agent: self.observe(agent) for agent in self.agents}
        if np.all(outcome.terminated | outcome.truncated):
            self.agents = []
        results = map(self._by_agent, (outcome.reward, outcome.terminated, outcome.truncated))
        return observations, *results, self._with_masks(self._infos(outcome))


class TurnView(SingleGame, AECEnv):
    """Seats that move together are asked one after another, and the game moves after the last."""

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> None:
        self._start(seed, options)
        self.rewards = dict.fromkeys(self.agents, 0.0)
        self._cumulative_rewards = dict.fromkeys(self.agents, 0.0)
        self.terminations = dict.fromkeys(self.agents, False)
        self.truncations = dict.fromkeys(self.agents, False)
        self.infos = self._with_masks(self._infos())
        self._chosen: dict[str, Any] = {}
        self._skip_agent_selection = None
        self.agent_selection: str = self._still_to_choose()[0]

    def step(self, action: Any) -> None:
        self._check_in_progress()
        agent = self.agent_selection
        if self.terminations[agent] or self.truncations[agent]:
            self._was_dead_step(action)
            return
        self._check_action(agent, action)
        self._chosen[agent] = action
        self._cumulative_rewards[agent] = 0.0
        self._clear_rewards()
        if not self._still_to_choose():
            self._record(self._move(self._chosen))
            self._chosen = {}
        self.agent_selection = (self._still_to_choose() or self.agents)[0]
        self._deads_step_first()

    def _still_to_choose(self) -> list[str]:
        to_move = self.game.to_move(ONLY_ROW)
        moves = self._by_agent(np.ones(1, bool) if to_move is None else to_move)
        return [agent for agent in self.agents if moves[agent] and agent not in self._chosen]

    def _record(self, outcome: Outcome) -> None:
        results = map(self._by_agent, (outcome.reward, outcome.terminated, outcome.truncated))
        self.rewards, self.terminations, self.truncations, self.infos = (
            {agent: values[agent] for agent in self.agents}
            for values in (*results, self._with_masks(self._infos(outcome)))
        )
        self._accumulate_rewards()


def aec_env(name: str, **options: Any) -> TurnView:
    """Any game, played one seat at a time, with its settings as keyword arguments."""
    return TurnView(name, **options)


def parallel_env(name: str, **options: Any) -> ParallelView:
    """A game whose seats move together, with its settings as keyword arguments."""
    view = ParallelView(name, **options)
    if view.game.to_move(ONLY_ROW) is not None:
        raise UserError(f"{name} is played in turns: use environment.aec_env({name!r}).")
    return view


def _fresh_seed() -> int:
    return int(np.random.default_rng().integers(2**32))
