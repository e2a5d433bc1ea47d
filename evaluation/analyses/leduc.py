"""Leduc poker's reference players, and the exact value of a policy at each hand."""

from functools import partial

import numpy as np
import torch
from torch import Tensor

from environment import Observation, Step
from environment.common.arrays import Array, Rows
from environment.leduc import analysis, rules
from environment.leduc.analysis import NUM_STATES, STATES
from environment.leduc.peer import StylePlayer, pool_strategies
from evaluation.analysis import ANALYSES, Analysis
from evaluation.periods import Contestant, MakeContestant, ResultsTable
from evaluation.plan import Plan
from learning.acting.player import Player
from learning.model.distributions import Categorical

_ROWS_AT_ONCE = 64
"""Each is copied for every information state, with all that it remembers."""


@ANALYSES.register("LeducPoker")
class LeducAnalysis(Analysis):
    """Only exploitability is known against the peers of a pool file. A privileged history holds
    more than an information state, so such an agent gets no exact value."""

    def __init__(self, plan: Plan) -> None:
        super().__init__(plan)
        self._seat = plan.task.settings.player_id
        is_known = all(each.peers[0].player is StylePlayer for each in plan.pool)
        self._peers = pool_strategies(plan.pool, 1 - self._seat) if is_known else None

    def references(self) -> dict[str, MakeContestant]:
        if self._peers is None:
            return {}
        seat, peers = self._seat, self._peers
        strategies = {
            "random": analysis.uniform_strategy(seat),
            "Nash": analysis.nash_strategy(seat),
            "best fixed": analysis.best_fixed_strategy(seat, peers[self.plan.peers])[0],
            "best response": analysis.best_response(seat, peers)[0],
        }
        return {
            name: partial(StrategyPlayer, peers=peers, strategy=strategy)
            for name, strategy in strategies.items()
        }

    def before_episodes(self, player: Player, seen: Observation, sheet: ResultsTable) -> None:
        if Player.watch(player.policy) != "nothing":
            return
        seat, is_greedy = self._seat, self.plan.settings.deterministic
        for start in range(0, len(sheet.starting), _ROWS_AT_ONCE):
            rows = sheet.starting[start : start + _ROWS_AT_ONCE]
            strategy = strategies_of(player, seen, rows, seat, is_greedy)
            if self._peers is not None:
                value = analysis.expected_value(seat, strategy, self._peers[sheet.peer(rows)])
                sheet.write("expected_return", rows, value)
            sheet.write("exploitability", rows, analysis.exploitability(seat, strategy))


def strategies_of(
    player: Player, seen: Observation, rows: Rows, seat: int, deterministic: bool
) -> Array:
    """[rows, state, action]: how these rows, which are at their first decision, play this hand.

    Each state is decided with the decisions that lead to it already in the history.
    """
    states, strategy = STATES[seat], np.zeros((len(rows), NUM_STATES, 3))
    obs = seen.obs.new_tensor(states.observations(seat))
    legal = torch.as_tensor(states.legal, device=obs.device)

    def at(numbers: Array) -> Observation:
        """Row `s * len(rows) + r` is row r in the state `numbers[s]`."""
        row, state = np.tile(rows, len(numbers)), np.repeat(numbers, len(rows))
        own = seen.peer_id[row], seen.policy_id[row], seen.labels[row]
        return Observation(obs[state], *own, mask=legal[state])

    def copies(places: Array) -> Array:
        return (places[:, None] * len(rows) + np.arange(len(rows))).ravel()

    for number, depth in enumerate(states.depths):
        here = np.arange(depth.start, depth.stop)
        if number == 0:
            player = player.branch(np.tile(rows, len(here)))
        else:
            sequences, which = np.unique(states.parent[depth], return_inverse=True)
            arrival = None
            if player.belief:  # It reads what a decision led to, so no two states can share one.
                sequences, which, arrival = states.parent[depth], np.arange(len(here)), at(here)
            earlier, actions = np.divmod(sequences, 3)
            player = player.branch(copies(earlier - states.depths[number - 1].start))
            _take(player, at(earlier), np.repeat(actions, len(rows)), arrival, deterministic)
            player = player.branch(copies(which))
        options = player.decide(at(here), not deterministic).distribution
        assert isinstance(options, Categorical)
        chances = options.log_probs.exp().cpu().numpy()
        chances = np.eye(3)[chances.argmax(1)] if deterministic else chances
        strategy[:, depth] = chances.reshape(len(here), len(rows), 3).swapaxes(0, 1)
    return strategy


def _take(
    player: Player,
    seen: Observation,
    actions: Array,
    arrival: Observation | None,
    deterministic: bool,
) -> None:
    """Remember actions that do not end the hand, and so pay nothing."""
    zero = seen.obs.new_zeros(len(actions))
    no, action = zero.bool(), torch.as_tensor(actions[:, None], device=zero.device)
    step = Step(arrival or seen, arrival or seen, zero, no, no, period_end=no, valid=~no)
    player.observe_action(player.decide(seen, not deterministic), action, step)


class StrategyPlayer(Contestant):
    """Plays one `strategy` [state, action], or one for each of the pool's `peers`."""

    def __init__(self, plan: Plan, sheet: ResultsTable, peers: Array, strategy: Array) -> None:
        super().__init__(plan, sheet)
        seat = plan.task.settings.player_id
        self._strategy = np.broadcast_to(strategy, peers.shape)
        self._measures = {
            "expected_return": analysis.expected_value(seat, self._strategy, peers),
            "exploitability": analysis.exploitability(seat, self._strategy),
        }
        codes = _codes(STATES[seat].observations(seat))
        self._order, self._codes = codes.argsort(), np.sort(codes)

    def act(self, seen: Observation) -> Tensor:
        sheet = self.sheet
        for name, values in self._measures.items():
            sheet.write(name, sheet.starting, values[sheet.peer(sheet.starting)])
        state = self._order[self._codes.searchsorted(_codes(seen.obs.numpy()))]
        return torch.multinomial(torch.from_numpy(self._strategy[seen.peer_id.numpy(), state]), 1)


def _codes(obs: Array) -> Array:
    return np.asarray(obs @ 2 ** np.arange(rules.OBS_SIZE))
