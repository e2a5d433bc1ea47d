"""Kuhn poker's reference players, and the exact value of a policy at each hand."""

import dataclasses
import itertools
from functools import cache, partial

import numpy as np
import torch
from torch import Tensor

from environment import Observation, Step
from environment.common.arrays import Array, Rows
from environment.contract import PeerView
from environment.kuhn import analysis, rules
from environment.kuhn.peer import ScriptedPlayer
from evaluation.analysis import ANALYSES, Analysis
from evaluation.periods import Contestant, MakeContestant, ResultsTable
from evaluation.plan import Plan
from learning.acting.player import Player
from learning.model.policy import PolicyOutput

_decisions = cache(analysis.decision_observations)
"""Not made on import, which would load Kuhn poker's compiled rules for every game."""
_GAIN_OF_CALLING = (
    (rules.PAYOFF[rules.CHECK_BET_CALL] - rules.PAYOFF[rules.CHECK_BET_FOLD]) * (1 - np.eye(3)) / 6
)
"""[ego's card, peer's card]: what a call wins over a fold, times the chance of the deal."""


@ANALYSES.register("KuhnPoker")
class KuhnAnalysis(Analysis):
    """Only exploitability is known against the peers of a pool file."""

    def __init__(self, plan: Plan) -> None:
        super().__init__(plan)
        is_known = all(each.peers[0].player is ScriptedPlayer for each in plan.pool)
        self._peers = analysis.pool_strategies(plan.pool) if is_known else None

    def references(self) -> dict[str, MakeContestant]:
        if self._peers is None:
            return {}
        fixed = partial(StrategyPlayer, peers=self._peers)
        best_fixed = analysis.best_fixed_strategy(self._peers[self.plan.peers])[0]
        return {
            "random": partial(fixed, strategy=np.full((3, 2), 0.5)),
            "Nash": partial(fixed, strategy=analysis.nash_strategy()),
            "best fixed": partial(fixed, strategy=best_fixed),
            "greedy Bayesian": partial(GreedyBayesian, peers=self._peers),
            "best response": partial(fixed, strategy=analysis.best_response(self._peers)[0]),
        }

    def before_episodes(self, player: Player, seen: Observation, sheet: ResultsTable) -> None:
        rows = sheet.starting
        bet, call = (
            each[rows] for each in probabilities(player, seen, self.plan.settings.deterministic)
        )
        sheet.write("exploitability", rows, analysis.exploitability(bet, call))
        if self._peers is None:
            return
        peer = self._peers[sheet.peer(rows)]
        always_folding = analysis.expected_value(np.stack([bet, 0 * bet], -1), peer)
        calls = np.einsum("rc,ro,rco,co->r", 1 - bet, peer[..., 0], call, _GAIN_OF_CALLING)
        sheet.write("expected_return", rows, always_folding + calls)


def probabilities(player: Player, seen: Observation, deterministic: bool) -> tuple[Array, Array]:
    """For rows at the start of a hand: the chance to bet [rows, card], and to call a bet after a
    check [rows, card, peer's card].

    The call is decided with the check already in the history. A privileged history also holds
    what the peer saw as it bet, which is its card.
    """
    rows, watch = len(seen.obs), Player.watch(player.policy)
    decisions = seen.obs.new_tensor(_decisions())[:, :, None].expand(-1, -1, rows, -1)
    check = seen.peer_id.new_full((rows, 1), rules.PASS)

    def probability(decision: PolicyOutput) -> Array:
        options = decision.distribution
        betting = options.mode()[:, 0] if deterministic else options.log_prob(1 - check).exp()
        return betting.cpu().numpy()

    bet, call = np.zeros((rows, 3)), np.zeros((rows, 3, 3))
    for card in range(3):
        opening, facing = (dataclasses.replace(seen, obs=obs) for obs in decisions[card])
        decision = player.decide(opening, not deterministic)
        bet[:, card] = probability(decision)
        others = [other for other in range(3) if other != card]
        for alike in [[other] for other in others] if watch == "all" else [others]:
            # Facing a check, the peer sees what the ego would on opening with that card.
            peer_obs = None if watch == "nothing" else decisions[alike[0], 0]
            branch = player.branch(np.arange(rows))
            branch.observe_action(decision, check, _peer_bets(facing, peer_obs))
            call[:, card, alike] = probability(branch.decide(facing, not deterministic))[:, None]
    return bet, call


def _peer_bets(facing: Observation, peer_obs: Tensor | None) -> Step:
    zero = facing.obs.new_zeros(len(facing.obs))
    no, peers = zero.bool(), None
    if peer_obs is not None:
        peers = PeerView(peer_obs, torch.stack([zero, zero + 1], 1), ~no[:, None], 0 * peer_obs)
    return Step(facing, facing, zero, no, no, period_end=no, valid=~no, peers=peers)


class StrategyPlayer(Contestant):
    """Plays one `strategy` [card, stage], or one for each of the pool's `peers`."""

    def __init__(self, plan: Plan, sheet: ResultsTable, peers: Array, strategy: Array) -> None:
        super().__init__(plan, sheet)
        self._peers, self._strategy = peers, np.broadcast_to(strategy, peers.shape)
        self._playing = np.zeros((sheet.rows, 3, 2))

    def choose(self, rows: Rows) -> Array:
        """The rows' strategies for their next hand."""
        return np.asarray(self._strategy[self.sheet.peer(rows)])

    def act(self, seen: Observation) -> Tensor:
        sheet, rows, obs = self.sheet, self.sheet.starting, seen.obs.numpy()
        self._playing[rows] = strategy = self.choose(rows)
        value = analysis.expected_value(strategy, self._peers[sheet.peer(rows)])
        sheet.write("expected_return", rows, value)
        exploitability = analysis.exploitability(strategy[..., 0], strategy[..., 1:])
        sheet.write("exploitability", rows, exploitability)
        card = obs[:, rules.OWN_CARD : rules.OTHER_CARD].argmax(1)
        probability = self._playing[
            np.arange(sheet.rows), card, obs[:, rules.FACING_BET].astype(int)
        ]
        return (torch.rand(sheet.rows) < torch.from_numpy(probability)).long()[:, None]


class GreedyBayesian(StrategyPlayer):
    """Best-responds to the mean of its posterior, from a uniform prior over the peer's chances.

    A hand shows how the peer meets a check or how it meets a bet, never both, so the posterior
    is a product of two, and one grid of candidates serves for each.
    """

    def __init__(self, plan: Plan, sheet: ResultsTable, peers: Array) -> None:
        super().__init__(plan, sheet, peers, np.zeros((3, 2)))
        self._candidates = _candidates(getattr(plan.task.settings, "allow_all_opponents", False))
        self._belief = np.full((sheet.rows, 2, len(self._candidates)), 1 / len(self._candidates))

    def choose(self, rows: Rows) -> Array:
        mean = [self._belief[rows, stage] @ self._candidates[..., stage] for stage in range(2)]
        return analysis.best_response(np.stack(mean, -1))[0]

    def observe(self, step: Step, ended: Rows) -> None:
        final = step.final.obs.numpy()[ended]
        stage = final[:, [rules.BET_FOLD, rules.BET_CALL]].any(1).astype(int)
        codes = final @ 2 ** np.arange(rules.OBS_SIZE)
        _, first, kind = np.unique(codes, return_index=True, return_inverse=True)
        likelihood = analysis.hand_likelihood(final[first, None], self._candidates)
        belief = self._belief[ended, stage] * likelihood[kind]
        self._belief[ended, stage] = belief / belief.sum(1, keepdims=True)


def _candidates(has_dominated_choices: bool) -> Array:
    """[candidates, card, stage]: the midpoints of a grid over the chances that peers differ in."""
    if has_dominated_choices:
        cards = np.array(list(itertools.product((np.arange(10) + 0.5) / 10, repeat=3)))
        return np.stack([cards, cards], -1)
    grid = (np.arange(100) + 0.5) / 100
    return np.stack([analysis.peer_strategy({"bluff": each, "call": each}) for each in grid])
