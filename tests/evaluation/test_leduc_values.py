import numpy as np
import pytest
import torch

from environment.leduc import analysis
from environment.leduc.peer import pool_strategies
from evaluation.analyses.leduc import strategies_of
from learning.acting.player import Player
from tests.evaluation.agents import means, opinionated, score, untrained
from tests.evaluation.test_kuhn_values import AGENTS

OWN = ("own history", "transformer", "recurrent", "one for each peer")


@pytest.mark.parametrize(("name", "seat"), [*((name, 0) for name in OWN), ("own history", 1)])
@torch.no_grad()
def test_the_strategy_foreseen_is_the_one_played(name, seat):
    trained = opinionated("LeducPoker", **AGENTS[name], player_id=seat, train_pool_size=7)
    task, policy, rows = trained.task(), trained.policy, np.arange(70)
    env, states = task.make(task.pools.train, len(rows), period_episodes=4), analysis.STATES[seat]
    # The second player is never asked to look ahead.
    asked, player = Player(policy, len(rows)), Player(policy, len(rows))
    seen, starting, foreseen, deepest = env.observe(), rows, np.zeros((len(rows), 144, 3)), 0
    for _ in range(12):
        if len(starting):
            foreseen[starting] = strategies_of(asked, seen, starting, seat, deterministic=False)
        state = states.number[env.game.node, env.game.cards[:, seat], env.game.cards[:, 2]]
        decision = player.decide(seen)
        played = decision.distribution.log_probs.exp().numpy()
        assert foreseen[rows, state] == pytest.approx(played, abs=1e-4)
        action = torch.multinomial(seen.mask * torch.tensor([0.1, 1, 2]), 1)
        step = env.step(action)
        asked.observe(asked.decide(seen), action, step)
        player.observe(decision, action, step)
        seen, starting, deepest = step.next, np.flatnonzero(step.done), max(deepest, state.max())
    assert deepest >= states.depths[-1].start


@pytest.mark.parametrize("deterministic", [False, True])
def test_sampled_returns_agree_with_the_expected_value(deterministic):
    trained = opinionated("LeducPoker", **AGENTS["own history"], player_id=int(deterministic))
    scores = score(trained, peers=[5], repeats=1200, episodes=2, deterministic=deterministic).scores
    sampled, expected = scores["return"].overall, scores["expected_return"].overall
    assert sampled.mean == pytest.approx(expected.mean, abs=sampled.high - sampled.low)
    assert len(set(means(scores["exploitability"].per_episode))) == 2


@pytest.mark.parametrize("seat", [0, 1])
def test_a_uniform_agent_beside_the_references(seat):
    trained = untrained("LeducPoker", joint_training=True, player_id=seat)
    for weight in trained.policy.parameters():
        weight.data.zero_()
    result = score(trained, repeats=8, episodes=3, references=True)
    peers = pool_strategies(trained.task().pools.eval, 1 - seat)
    value, exploitability = (
        {name: scores[measure].overall.mean for name, scores in result.players()}
        for measure in ("expected_return", "exploitability")
    )
    # Against uniform play, OpenSpiel's best responses win 2.6597 in seat 1 and 2.0875 in seat 0.
    assert exploitability["agent"] == pytest.approx((2.5741, 2.1731)[seat], abs=1e-4)
    assert value["agent"] == pytest.approx(value["random"], abs=1e-5)
    assert value["random"] < value["Nash"] < value["best fixed"] < value["best response"]
    assert value["best response"] == pytest.approx(analysis.best_response(seat, peers)[1].mean())
    assert 0 <= exploitability["Nash"] < 1e-3 < exploitability["best fixed"]
    for name, scores in result.references.items():
        sampled = scores["return"].overall
        assert sampled.mean == pytest.approx(value[name], abs=sampled.high - sampled.low)


def test_a_privileged_agent_gets_no_exact_value():
    result = score(untrained("LeducPoker", **AGENTS["peer's cards"]), references=True)
    assert result.headline == "return" and "exploitability" not in result.scores
