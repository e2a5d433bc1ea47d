import itertools

import gymnasium
import numpy as np
import pytest
import torch

from environment import GameSettings, Task, UserError
from environment.names import find_game
from evaluation import online, online_test, periods, plan
from evaluation.settings import OnlineSettings
from tests.evaluation.agents import means, opinionated, score, untrained, voter
from tests.outside_envs import Constant, gym_name
from tests.tiny_games import LATENT


class LongOrShort(Constant):
    """A fair coin makes each episode 1 or 21 steps long, and only a long one is a success."""

    def reset(self, *, seed=None, options=None):
        first = super().reset(seed=seed)
        self.length = self.np_random.choice([1, 21])
        return first

    def info(self):
        return {"is_success": True} if self.time == 21 else {}


gymnasium.register("LongOrShort-v0", LongOrShort, disable_env_checker=True)


def outside(name, **flags):
    trained = untrained(name, use_dummy_vec_env=True, **flags)
    return trained, Task(name, trained.config[GameSettings])


@pytest.mark.parametrize("flags", [{}, {"pop_oldest_episode": True}])
@pytest.mark.parametrize("rows", [4, 1024])
def test_every_period_starts_from_an_empty_history(flags, rows, monkeypatch):
    monkeypatch.setattr(plan, "MOST_ROWS", rows)
    scores = score(voter(**flags), repeats=5).scores
    for name in ("return", "success", "accuracy"):
        assert scores[name].table.tolist() == [[1, 1, 1, 1], [0, 1, 1, 1], [0, 1, 1, 1]]
    assert scores["return"].overall.mean == pytest.approx(10 / 12)
    assert means(scores["return"].per_episode) == pytest.approx([1 / 3, 1, 1, 1])
    assert means(scores["return"].per_peer) == [1, 0.75, 0.75]
    total = scores["cumulative_return"]
    assert means(total.per_episode) == pytest.approx([1 / 3, 4 / 3, 7 / 3, 10 / 3])
    assert (total.overall.mean, means(total.per_peer)) == (pytest.approx(10 / 3), [4, 3, 3])
    assert "visits" not in scores


def test_chosen_peers_and_more_episodes_than_were_trained():
    result = score(voter(), peers=[2, 0], episodes=6)
    assert result.peers == {2: "keeps 2", 0: "keeps 0"}
    assert result.scores["return"].table.tolist() == [[0, 1, 1, 1, 1, 1], [1] * 6]


def test_the_run_gives_the_defaults():
    result = online_test(voter(eval_episodes=2, eval_repeats=7))
    assert (result.pool, result.episodes, result.repeats) == ("eval", 2, 7)


@pytest.mark.parametrize(
    ("settings", "from_1_to_2", "from_2_to_1"),
    [
        ({}, "01100001", "01100011"),
        ({"window": 3}, "01100111", "01101111"),
        ({"reward_drop_ratio": 0.5}, "01101111", "01101111"),
    ],
)
def test_a_sudden_change(settings, from_1_to_2, from_2_to_1):
    result = score(voter(), peers=[1, 2], episodes=8, switch_at=[3], **settings)
    table = result.scores["success"].table.astype(int)
    assert ["".join(map(str, row)) for row in table] == [from_1_to_2, from_2_to_1]
    assert result.latents.peer[:2].tolist() == [[1] * 3 + [2] * 5, [2] * 3 + [1] * 5]
    if "reward_drop_ratio" in settings:
        assert means(result.scores["resets"].per_episode) == [0, 0, 0, 1, 0, 0, 0, 0]


@pytest.mark.parametrize(("game", "measure"), [("Ragged", "return"), ("Overcooked", "success")])
@pytest.mark.parametrize(("ratio", "window"), [(0.3, None), (1.0, None), (0.8, 3)])
def test_resets_follow_their_definition(game, measure, ratio, window):
    trained = opinionated(game, **LATENT, history_size=4)
    episodes = 12 if game == "Ragged" else 4
    scores = score(trained, repeats=1, episodes=episodes, reward_drop_ratio=ratio, window=window)
    for values, resets in zip(scores.scores[measure].table, scores.scores["resets"].table):
        history, expected = [], []
        for value in values[:-1]:
            history = [*history, value][1 - (window or 99) :]
            expected.append(value < ratio * max(history) + (1 - ratio) * min(history) - 1e-9)
            history = [value] if expected[-1] else history
        assert resets.tolist() == [*expected, 0]


@pytest.mark.parametrize(("after", "stays"), [([3], {3}), ([2, 4], {2, 3, 4})])
def test_peers_stay_for_the_given_numbers_of_episodes(after, stays):
    result = score(voter(), repeats=20, episodes=20, switch_after=after)
    played = result.latents.peer
    runs = [[len(list(run)) for _, run in itertools.groupby(period)] for period in played]
    assert {length for period in runs for length in period[:-1]} == stays
    assert max(period[-1] for period in runs) <= max(stays)
    assert len({pair for period in played for pair in itertools.pairwise(period)}) == 9
    sightings = np.eye(3)[played].cumsum(1)
    assert np.array_equal(result.latents.z[:, 1:], sightings[:, :-1])


def test_latents_are_bounded(monkeypatch):
    monkeypatch.setattr(plan, "MOST_ROWS", 4)
    assert score(voter(), repeats=9, latent_periods=2).latents.peer[:, 0].tolist() == [0, 1, 2] * 2
    assert score(voter(), latent_periods=0).latents is None
    monkeypatch.setattr(online, "MOST_LATENT_NUMBERS", 60)
    assert score(voter(), repeats=9).latents.z.shape == (5, 4, 3)


def test_a_seed_gives_the_same_figures_and_leaves_the_callers_alone():
    trained = opinionated("Ragged", **LATENT, history_size=3)
    first = score(trained, references=True).to_dict()
    torch.manual_seed(5)
    state = torch.get_rng_state()
    assert score(trained, references=True).to_dict() == first
    assert torch.equal(torch.get_rng_state(), state)
    assert score(trained, seed=1).to_dict()["return"] != first["return"]


def test_actions_are_sampled_unless_deterministic(monkeypatch):
    monkeypatch.setattr(plan, "MOST_ROWS", 300)
    trained = untrained("Guess", joint_training=True)
    with torch.no_grad():
        trained.policy.actor.heads["action"].weight.zero_()
        trained.policy.actor.heads["action"].bias[:] = torch.tensor([0.2, 0.5, 0.3]).log()
    assert means(score(trained, deterministic=True).scores["return"].per_peer) == [0, 1, 0]
    result = score(trained, repeats=1000, references=True)
    assert means(result.scores["return"].per_peer) == pytest.approx([0.2, 0.5, 0.3], abs=0.05)
    random = result.references["random"]["success"]
    assert means(random.per_peer) == pytest.approx([1 / 3] * 3, abs=0.05)


def test_long_episodes_count_as_often_as_short_ones():
    scores = score(*outside("LongOrShort-v0"), repeats=400, episodes=2).scores
    assert means(scores["return"].per_episode) == pytest.approx([11, 11], abs=1.5)
    assert scores["success"].overall.mean == pytest.approx((scores["return"].overall.mean - 1) / 20)


def test_success_that_first_appears_in_a_later_block(monkeypatch):
    monkeypatch.setattr(plan, "MOST_OUTSIDE_ROWS", 1)
    scores = score(*outside("LongOrShort-v0"), repeats=12).scores
    assert 0 < scores["success"].overall.mean < 1
    assert scores["success"].overall.mean == pytest.approx((scores["return"].overall.mean - 1) / 20)


def test_an_endless_episode_is_cut_off(monkeypatch):
    monkeypatch.setattr(periods, "STEP_LIMIT", 30)
    endless = outside(gym_name("Constant"), env_kwargs={"length": -1})
    assert score(*endless, episodes=2).scores["return"].table.tolist() == [[30, 30]]
    result = score(*endless, max_episode_steps=7)
    assert result.scores["return"].overall.mean == 7
    assert "cut off" in result.notes[-1]
    assert result.to_dict()["success"] is None
    assert not score(*outside(gym_name("Constant")), max_episode_steps=5).notes


@pytest.mark.parametrize("name", ["Masked", "Cue"])
def test_the_agent_and_the_random_player_act_legally(name):
    result = score(*outside(gym_name(name)), references=True)
    assert np.isfinite(result.references["random"]["return"].overall.mean)


def test_slow_games_get_fewer_periods_by_default():
    def repeats(settings=None, **flags):
        trained, task = outside("Pendulum-v1", eval_episodes=20, **flags)
        return plan.make_plan(trained, settings or OnlineSettings(), task).repeats

    assert repeats() == 100_000 // (20 * 200)
    assert (repeats(eval_repeats=99), repeats(OnlineSettings(repeats=100))) == (99, 100)


def test_visits_count_steps_at_the_key_point(monkeypatch):
    game, real_step = find_game("Ragged"), find_game("Ragged").step

    def step(self, rows, actions):
        outcome = real_step(self, rows, actions)
        outcome.reward[:, 0] = outcome.signals["key_point"]
        return outcome

    monkeypatch.setattr(game, "step", step)
    scores = score(untrained("Ragged", joint_training=True), episodes=5).scores
    assert np.array_equal(scores["visits"].table, scores["return"].table)
    assert scores["visits"].table.max() > 1


def test_an_agent_that_is_told_its_peer_plays_the_training_pool():
    trained = untrained("Guess")
    with torch.no_grad():
        trained.policy.actor.heads["action"].bias[:, 0] = 100 * torch.eye(3)
    result = score(trained, peers=[2, 1])
    assert (result.pool, result.scores["return"].overall.mean) == ("train", 1)
    assert "training pool" in result.notes[0]
    with pytest.raises(UserError, match="only play --pool train"):
        score(trained, pool="eval")
    with pytest.raises(UserError, match="give other ones"):
        score(trained, Task("Guess", GameSettings(opponent_id=1)))


def test_labels_are_the_classifiers_whatever_the_training_pool_is_now():
    trained, task = voter(), Task("Guess", GameSettings(opponent_id=2))
    assert score(trained, task).scores["accuracy"].overall.mean == pytest.approx(10 / 12)
    names = (("keeps 0", "keeps 1", "someone else"),)
    object.__setattr__(trained.policy.spec, "label_names", names)
    result = score(trained)
    assert result.scores["accuracy"].overall.mean == 7 / 8
    assert result.to_dict()["per_peer"][2]["accuracy"] is None
    assert "accuracy" not in score(trained, peers=[2]).scores


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"peers": [3]}, "0 to 2"),
        ({"peers": [1, 1]}, "twice"),
        ({"episodes": "1M"}, "10,000 at most"),
        ({"switch_at": [4]}, "more --episodes than 4"),
        ({"switch_after": [4, 6]}, "more --episodes than 4"),
        ({"switch_after": [3, 2]}, "MIN MAX"),
        ({"switch_at": [1], "switch_after": [1]}, "Choose one"),
        ({"switch_at": [1], "peers": [0]}, "two or more"),
        ({"window": 4}, "more --episodes than 4"),
        ({"reward_drop_ratio": 0.5, "episodes": 2}, "3 or more"),
        ({"reward_drop_ratio": 0}, "greater than 0"),
    ],
)
def test_settings_that_cannot_work_are_refused(settings, message):
    with pytest.raises(UserError, match=message):
        score(voter(), **settings)


@pytest.mark.parametrize("setting", ["window", "reward_drop_ratio"])
def test_history_options_need_a_history(setting):
    with pytest.raises(UserError, match="encodes its history"):
        score(untrained("Guess"), episodes=4, **{setting: 1})


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_a_policy_on_a_gpu_scores_the_same():
    trained = opinionated("KuhnPoker", **LATENT, history_size=4)
    on_cpu = score(trained, deterministic=True).scores["expected_return"].table
    trained.policy.cuda()
    state = torch.cuda.get_rng_state()
    assert np.allclose(score(trained, deterministic=True).scores["expected_return"].table, on_cpu)
    assert torch.equal(torch.cuda.get_rng_state(), state)
