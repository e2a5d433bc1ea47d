"""A Gymnasium environment: of one agent, or of a tuple of them as lbforaging and rware are."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from environment.adapters.peers import random_actions
from environment.adapters.reading import (
    MASK,
    find_mask,
    kind_of,
    read_mask,
    read_number,
    require_mapping,
    unpack,
)
from environment.adapters.settings import AdapterSettings
from environment.adapters.simulator import Report, Simulator
from environment.common.arrays import Array
from environment.common.errors import UserError
from environment.game import Seat
from environment.spaces import ActionSpec

RESET = ("observation", "info")
STEP = ("observation", "reward", "terminated", "truncated", "info")


class GymnasiumSimulator(Simulator):
    """One agent."""

    @property
    def horizon(self) -> int | None:  # type: ignore[override]
        return self.env.spec.max_episode_steps if self.env.spec else None

    def _start(self, report: Report) -> None:
        observation, info = self._reset_gymnasium()
        self._see(report, 0, observation, info, self._ask_mask and self._ask_mask())
        report.to_move = [0]

    def _move(self, report: Report, actions: dict[int, Any]) -> None:
        observation, reward, *flags, info = self._step_gymnasium(actions[0])
        self._see(report, 0, observation, info, self._ask_mask and self._ask_mask())
        report.reward[0] = read_number(reward, "reward")
        report.is_over = self._has_left(report, 0, *flags)
        report.to_move = [] if report.is_over else [0]

    def _reset_gymnasium(self) -> Sequence[Any]:
        observation, info = start = unpack(self._reset_env(), "reset", *RESET)
        # It may be an observation of two parts, alone.
        if not isinstance(info, Mapping | list | tuple):
            raise UserError(f"its reset() must return (observation, info), not {start!r:.80}.")
        return observation, info

    def _step_gymnasium(self, action: Any) -> Sequence[Any]:
        try:
            return unpack(self.env.step(action), "step", *STEP)
        except ValueError as error:
            # A wrapper, such as the time limit, unpacks it first.
            if "values to unpack (expected 5" in str(error):
                raise UserError(f"its step() must return ({', '.join(STEP)}): {error}.") from None
            raise


class TupleSimulator(GymnasiumSimulator):
    """Agent i has entry i of the observation and of the action. The reward, the flags and `info`
    have an entry for each agent too, or are one value for them all."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._joint = ActionSpec.of(self.env.action_space)
        self._masks: list[Array | None] = []

    def pays_each_agent(self) -> bool:
        """Try a step. The next reset is seeded as if this had not been."""
        seed = self._seed
        observations, infos = self._reset_gymnasium()
        self._seed = seed
        self._see_all(Report([]), observations, infos, ())
        reward = self._step_gymnasium(tuple(map(self._any_action, range(len(self.seats)))))[1]
        return np.ndim(reward) > 0 and np.size(reward) == len(self.seats) > 1

    def _start(self, report: Report) -> None:
        report.to_move = list(range(len(self.seats)))
        observations, infos = self._reset_gymnasium()
        self._see_all(report, observations, infos, report.to_move)

    def _move(self, report: Report, actions: dict[int, Any]) -> None:
        seats = range(len(self.seats))
        joint = tuple(actions[at] if at in actions else self._any_action(at) for at in seats)
        observations, *results, infos = self._step_gymnasium(joint)
        rewards, terminated, truncated = map(self._for_each, results, STEP[1:])
        for seat in seats:
            report.reward[seat] = read_number(rewards[seat], "reward for an agent")
            if not self._has_left(report, seat, terminated[seat], truncated[seat]):
                report.to_move.append(seat)
            elif seat not in actions:
                del report.left[seat]  # It had left before.
        self._see_all(report, observations, infos, [*report.to_move, *report.left])
        report.is_over = not report.to_move

    def _see_all(self, report: Report, observations: Any, infos: Any, seats: Iterable[int]) -> None:
        if not isinstance(observations, tuple | list | np.ndarray):
            raise UserError(f"its observation must be a tuple, not {kind_of(observations)}.")
        observations = self._for_each(observations, "observation")
        joint_mask = self._ask_mask() if self._ask_mask else None
        if isinstance(infos, Mapping) and joint_mask is None:
            joint_mask = infos.get(MASK)
        infos = [require_mapping(info, "info") for info in self._for_each(infos, "info")]
        masks = list(map(find_mask, observations, infos))
        if joint_mask is not None:
            ends = np.cumsum([action.width for action in self._actions])
            masks = np.split(read_mask(joint_mask, self._joint), ends[:-1])
        self._masks = [self._read_mask(seat, mask) for seat, mask in enumerate(masks)]
        for seat in seats:
            self._see(report, seat, observations[seat], infos[seat], self._masks[seat])

    def _for_each(self, values: Any, name: str) -> Sequence[Any]:
        count = len(self.seats)
        if not (isinstance(values, tuple | list) or np.ndim(values) > 0):
            return [values] * count
        if len(values) != count:
            raise UserError(f"its {name} has {len(values)} entries, but it has {count} agents.")
        return list(values)

    def _any_action(self, seat: int) -> Any:
        """The first legal one. The tuple needs an entry even for an agent that has left."""
        action, mask = self._actions[seat], self._masks[seat]
        draws, masks = 0.5 * action.is_real[None], None if mask is None else mask[None]
        return action.members(random_actions(action, draws, masks))[0]


def gymnasium_simulator(
    env: gymnasium.Env[Any, Any], settings: AdapterSettings, seed: int, limit: Any
) -> Simulator:
    """Tuples of observations and actions may be one agent's. They are those of several if the
    environment has that many `n_agents`, or gives that many rewards."""
    try:
        observations, actions = env.observation_space, env.action_space
    except AttributeError:
        raise UserError("its constructor must set observation_space and action_space.") from None
    if (
        isinstance(observations, spaces.Tuple)
        and isinstance(actions, spaces.Tuple)
        and len(observations) == len(actions)
    ):
        pairs = enumerate(zip(observations.spaces, actions.spaces, strict=True))
        agents = [Seat(f"agent_{number}", *pair) for number, pair in pairs]
        team = TupleSimulator(env, agents, settings, seed, limit)
        if getattr(env.unwrapped, "n_agents", None) == len(agents) or team.pays_each_agent():
            return team
    return GymnasiumSimulator(env, [Seat("agent", observations, actions)], settings, seed, limit)
