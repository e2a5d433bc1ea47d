"""A PettingZoo environment, parallel or turn-based."""

import inspect
from collections.abc import Mapping
from typing import Any

from pettingzoo import AECEnv, ParallelEnv

from environment.adapters.reading import read_number, require_mapping, snapshot, unpack
from environment.adapters.settings import AdapterSettings
from environment.adapters.simulator import Report, Simulator
from environment.common.errors import UserError
from environment.game import Seat

STEP = ("observations", "rewards", "terminations", "truncations", "infos")
TURN_STATE = ("agents", "agent_selection", "_cumulative_rewards", *STEP[2:])


class PettingZooSimulator(Simulator):
    """Seats are `possible_agents`, in order."""

    def __init__(self, env: Any, *arguments: Any) -> None:
        self._agents = list(getattr(env, "possible_agents", None) or ())
        self._seat_of = {agent: seat for seat, agent in enumerate(self._agents)}
        if not self._agents or len(self._seat_of) < len(self._agents):
            raise UserError(
                "its constructor must set possible_agents to a list that names each agent once."
            )
        seats = [
            Seat(str(agent), _space(env, "observation", agent), _space(env, "action", agent))
            for agent in self._agents
        ]
        super().__init__(env, seats, *arguments)

    def _seat(self, agent: Any) -> int:
        if agent not in self._seat_of:
            raise UserError(f"it names the agent {agent!r}, which is not in its possible_agents.")
        return self._seat_of[agent]

    def _require_after_reset(self, *names: str) -> None:
        if missing := [name for name in names if not hasattr(self.env, name)]:
            raise UserError(f"its reset() must set {', '.join(missing)}, as PettingZoo asks.")
        if not len(self.env.agents):
            raise UserError("its reset() must fill `agents` with those that start the episode.")

    def _ask_for_masks(self, report: Report) -> None:
        """`action_masks` takes the agent, or gives a dict by agent, or the mover's mask."""
        if not (ask := self._ask_mask):
            return
        for seat in report.to_move:
            if seat in report.obs and report.obs[seat][1] is None:
                agent = self._agents[seat]
                if inspect.signature(ask).parameters:
                    mask = ask(agent)
                elif isinstance(mask := ask(), Mapping) and agent in mask:
                    mask = mask[agent]
                report.obs[seat] = (
                    report.obs[seat][0],
                    self._read_mask(seat, mask),
                )


class ParallelSimulator(PettingZooSimulator):
    def _start(self, report: Report) -> None:
        start = unpack(self._reset_env(), "reset", "observations", "infos")
        self._require_after_reset("agents")
        report.to_move = [self._seat(agent) for agent in self.env.agents]
        self._see_all(report, *map(_by_agent, start, ("observations", "infos")))

    def _move(self, report: Report, actions: dict[int, Any]) -> None:
        results = self.env.step({self._agents[seat]: action for seat, action in actions.items()})
        observations, rewards, terminations, truncations, infos = map(
            _by_agent, unpack(results, "step", *STEP), STEP
        )
        for agent, reward in rewards.items():
            report.reward[self._seat(agent)] = read_number(reward, "reward")
        # Some environments list an agent for one more step after its end.
        listed = [self._seat(agent) for agent in self.env.agents]
        for seat in dict.fromkeys([*listed, *actions]):
            flags = (each.get(self._agents[seat], False) for each in (terminations, truncations))
            if not self._has_left(report, seat, *flags):
                if seat in listed:
                    report.to_move.append(seat)
                else:
                    report.left[seat] = False
            elif seat not in actions:
                del report.left[seat]
        report.is_over = not report.to_move
        self._see_all(report, observations, infos)

    def _see_all(
        self, report: Report, observations: Mapping[Any, Any], infos: Mapping[Any, Any]
    ) -> None:
        for seat, agent in enumerate(self._agents):
            # The `info` of one that leaves may come without an observation.
            if agent in observations or (agent in infos and seat in report.left):
                self._see(report, seat, observations.get(agent), infos.get(agent, {}))
        self._ask_for_masks(report)


class TurnSimulator(PettingZooSimulator):
    def _start(self, report: Report) -> None:
        self._reset_env()
        self._require_after_reset(*TURN_STATE)
        self._find_turn(report)

    def _move(self, report: Report, actions: dict[int, Any]) -> None:
        for action in actions.values():
            self.env.step(action)
        self._find_turn(report)

    def _find_turn(self, report: Report) -> None:
        """Retire agents that have left until one can move, or the ego's last turn has come.

        `last()` gives an agent all that it earned since its previous turn. One that has left gets
        a last turn, on which it learns of that and sees its final observation.
        """
        env = self.env
        while env.agents:
            agent = env.agent_selection
            seat = self._seat(agent)
            if seat in report.left:
                if env.terminations.get(agent, True) or env.truncations.get(agent):
                    raise UserError(
                        f"its step(None) must remove {agent}, whose episode has ended, and select "
                        "another agent. PettingZoo's _was_dead_step does that."
                    )
                return  # It is back already. Its new episode starts after a move by nobody.
            observation, reward, *flags, info = env.last()
            self._see(report, seat, observation, info)
            report.reward[seat] += read_number(reward, "reward")
            if not self._has_left(report, seat, *flags):
                report.to_move = [seat]
                self._ask_for_masks(report)
                return
            if seat == self._ego and self._ends_with_ego:
                self._see_the_rest(report)
                break
            env.step(None)
        report.is_over = True

    def _truncate(self, report: Report) -> None:
        seats = map(self._seat, self.env.agents)
        report.to_move = [seat for seat in seats if seat not in report.left]
        self._see_the_rest(report)
        super()._truncate(report)

    def _see_the_rest(self, report: Report) -> None:
        """The episode stops before these agents' last turns."""
        for agent in self.env.agents:
            if (seat := self._seat(agent)) not in report.obs:
                report.obs[seat] = snapshot(self.env.observe(agent)), None
                report.reward[seat] += read_number(self.env._cumulative_rewards[agent], "reward")


def pettingzoo_simulator(env: Any, settings: AdapterSettings, seed: int, limit: Any) -> Simulator:
    if not isinstance(env, AECEnv | ParallelEnv):
        raise UserError(f"it is a {type(env).__name__}, not an AECEnv or a ParallelEnv.")
    kind = TurnSimulator if isinstance(env, AECEnv) else ParallelSimulator
    return kind(env, settings, seed, limit)


def _space(env: Any, kind: str, agent: Any) -> Any:
    try:
        return getattr(env, f"{kind}_space")(agent)
    except (AttributeError, LookupError, TypeError) as error:
        raise UserError(
            f"it needs a method {kind}_space(agent) that gives the space of {agent!r} ({error!r})."
        ) from None


def _by_agent(values: Any, name: str) -> Mapping[Any, Any]:
    return require_mapping(values, f"{name}, which are by agent,")
