import numpy as np
import pytest
import torch

from evaluation.analyses.kuhn import probabilities
from evaluation.training import validate
from learning.acting.player import Player
from tests.evaluation.agents import means, opinionated, score, untrained
from tests.tiny_games import LATENT

HISTORY = LATENT | {"history_size": 4, "deterministic_latent": True, "agg_func": "sum"}
AGENTS = {
    "own history": HISTORY | {"has_rew_done": True, "has_meta_time_step": True},
    "peer's actions": HISTORY | {"self_action_mode": False},
    "peer's cards": HISTORY | {"self_obs_mode": False, "self_action_mode": False},
    "transformer": HISTORY | {"encoder_base": "tf", "tf_hidden_dim": 8},
    "recurrent": {
        "joint_training": True,
        "recurrent_policy": True,
        "rnn_hidden_dim": 8,
        "use_meta_episode": True,
        "history_size": 4,
        "all_has_last_action": True,
        "all_has_final_obs": True,
        "all_has_all_time_steps": True,
    },
    "one for each peer": {"history_size": 4},
}


@pytest.mark.parametrize("flags", AGENTS.values(), ids=AGENTS)
@torch.no_grad()
def test_the_chances_foreseen_are_those_played(flags):
    trained, rows = opinionated("KuhnPoker", **flags), np.arange(60)
    task, policy = trained.task(), trained.policy
    env = task.make(task.pools.train, len(rows), period_episodes=4, watch=Player.watch(policy))
    # The second player is never asked to look ahead.
    asked, player = Player(policy, len(rows)), Player(policy, len(rows))
    seen, call, calls = env.observe(), np.zeros((len(rows), 3, 3)), 0
    for _ in range(8):
        facing, (card, other) = seen.obs[:, 1].numpy() > 0, env.game.cards.T
        bet, next_call = probabilities(asked, seen, deterministic=False)
        foreseen = np.where(facing, call[rows, card, other], bet[rows, card])
        decision = player.decide(seen)
        assert foreseen == pytest.approx(decision.distribution.log_probs[:, 1].exp(), abs=1e-5)
        action = torch.randint(2, (len(rows), 1))
        step = env.step(action)
        asked.observe(asked.decide(seen), action, step)
        player.observe(decision, action, step)
        seen, call, calls = step.next, next_call, calls + facing.sum()
    assert calls > 40


def test_the_value_of_a_hand_follows_the_game_tree(monkeypatch):
    random = np.random.default_rng(0)
    bet, call = random.random(3), random.random((3, 3))
    given = np.tile(bet, (2, 1)), np.tile(call, (2, 1, 1))
    monkeypatch.setattr("evaluation.analyses.kuhn.probabilities", lambda *_: given)
    trained = untrained("KuhnPoker", joint_training=True)
    peer = trained.task().pools.eval[3].peers[0].parameters
    bets, calls, value = [peer["bluff"], 0, 1], [0, peer["call"], 1], 0
    for own, other in [(a, b) for a in range(3) for b in range(3) if a != b]:
        wins = 1 if own > other else -1
        facing = call[own, other] * 2 * wins - (1 - call[own, other])
        value += bet[own] * (calls[other] * 2 * wins + 1 - calls[other]) / 6
        value += (1 - bet[own]) * (bets[other] * facing + (1 - bets[other]) * wins) / 6
    assert score(trained, peers=[3]).scores["expected_return"].overall.mean == pytest.approx(value)


@pytest.mark.parametrize(
    ("flags", "settings"),
    [
        (AGENTS["peer's cards"], {}),
        (HISTORY | {"deterministic_latent": False}, {"switch_at": [1]}),
        (AGENTS["recurrent"], {"deterministic": True}),
    ],
)
def test_sampled_returns_agree_with_the_expected_value(flags, settings):
    trained = opinionated("KuhnPoker", **flags)
    scores = score(trained, peers=[5, 7], repeats=6000, episodes=3, **settings).scores
    assert scores["return"].table == pytest.approx(scores["expected_return"].table, abs=0.06)
    sampled, expected = scores["return"].overall, scores["expected_return"].overall
    assert sampled.mean == pytest.approx(expected.mean, abs=0.025)


def test_references_on_the_papers_pool():
    trained = untrained("KuhnPoker", joint_training=True)
    references = score(trained, repeats=40, episodes=100, references=True).references
    values = {name: each["expected_return"].overall.mean for name, each in references.items()}
    assert values["Nash"] == pytest.approx(-1 / 18)
    assert values["best fixed"] == pytest.approx(0.021, abs=0.0005)
    assert values["greedy Bayesian"] == pytest.approx(0.056, abs=0.002)
    assert values["best response"] == pytest.approx(0.077, abs=0.0005)
    for name, scores in references.items():
        assert scores["return"].overall.mean == pytest.approx(values[name], abs=0.025)


def test_the_bayesian_also_learns_peers_who_make_dominated_choices():
    trained = untrained("KuhnPoker", joint_training=True, allow_all_opponents=True)
    references = score(trained, episodes=80, references=True).references
    bayesian = means(references["greedy Bayesian"]["expected_return"].per_episode)
    best, fixed = (
        references[n]["expected_return"].overall.mean for n in ("best response", "best fixed")
    )
    assert bayesian[0] <= fixed + 1e-9 < bayesian[-1] <= best


def test_validation_uses_the_exact_value():
    trained = untrained("KuhnPoker", joint_training=True, validation_repeats=1)
    with torch.no_grad():
        trained.policy.actor.heads["action"].bias[0, 0, 1] = 100
    task = trained.task()
    call = np.mean([each.peers[0].parameters["call"] for each in task.pools.validation])
    # Always betting: a K takes 2 twice, a J folds twice, and a Q beats a J as often as not.
    value = (-2 * 2 + 2 + call * (2 - 2) + 2 * (1 - call)) / 6
    assert validate(trained, task) == {"return": pytest.approx(value)}


def test_exploitability_is_measured_at_each_hand():
    trained = untrained("KuhnPoker", joint_training=True)
    with torch.no_grad():
        trained.policy.actor.heads["action"].bias[0, 0, 1] = 100
    result = score(trained, episodes=2, references=True)
    # Against one who always bets, fold a J for 1, call a Q for 0, and call a K for 2.
    assert means(result.scores["exploitability"].per_episode) == pytest.approx([1 / 3 - 1 / 18] * 2)
    assert result.references["Nash"]["exploitability"].overall.mean == pytest.approx(0)
