import json

import numpy as np
import pytest
import torch
from gymnasium.spaces import Box

from environment import UserError
from evaluation.__main__ import main
from evaluation.time_aware import TimedAgent, dashboard
from evaluation.time_aware.charts import draw_robustness
from evaluation.time_aware.keyboard import play_by_keys
from evaluation.time_aware.measuring import BoundsSettings, measure_bounds, spread_evenly
from evaluation.time_aware.scoring import ScoringSettings, plain_sweep, play, score_all
from evaluation.time_aware.stages import stage_ratios
from evaluation.time_aware.summary import by_setting, describe_results
from evaluation.time_aware.trial import open_trial, task_at
from learning import Agent
from tests.evaluation.agents import saved
from tests.timed_tasks import BELT, NEVER, TABLE, BeltEnv, steady_agent

PUNCTUAL = {"time_mode": "punctual", "time_bounds": TABLE}


def bounds_of(name, flags=None, **settings):
    agent = steady_agent(name, time_mode="fastest", **(flags or {}))
    return measure_bounds(agent.task(), agent.policy, BoundsSettings(**settings), 3, 0)


@pytest.mark.parametrize(
    ("repeats", "seconds", "peak"), [(1, (0.3, 0.5), 1), (4, (0.25, 0.4), 1.5)]
)
def test_bounds_average_the_repeats_of_a_start_and_drop_one_that_fails(repeats, seconds, peak):
    bounds = bounds_of("Belts", bounds_starts=4, bounds_kept=2, bounds_repeats=repeats)
    assert bounds.starts == bounds.first_obs == ((0.25,), (0.45,))
    assert bounds.seconds == pytest.approx(seconds) and bounds.peaks == (peak, peak)


def test_a_task_that_cannot_repeat_a_start_plays_each_once():
    bounds = bounds_of(BELT, {"env_kwargs": {"goals": [0.25, 0.45, NEVER]}}, bounds_starts=12)
    assert set(zip(bounds.first_obs, bounds.seconds)) == {((0.25,), 0.3), ((0.45,), 0.5)}
    assert len(bounds.seconds) == 12 and not bounds.starts


def test_a_policy_that_never_succeeds_ends_the_measuring():
    with pytest.raises(UserError, match="solved 0 of 201 starts"):
        bounds_of(BELT, {"env_kwargs": {"gear": 0, "max_episode_steps": 1}}, bounds_starts=200)


def test_the_table_takes_from_each_bin_in_turn():
    seconds = np.array([1.0, 1.01, 1.02, 1.03, 2.0, 1.55, 1.56])
    assert spread_evenly(seconds, 6).tolist() == [0, 5, 4, 1, 6, 2]


@pytest.mark.parametrize(("mean", "ratios"), [(0.5, (1, 0.5 - 1.5 / 7)), (0.35, (0.7, 0.2))])
def test_stage_ratios_reach_a_limit_and_keep_their_mean(mean, ratios):
    assert stage_ratios((0.15, 0.35, 0.15, 0.35), mean) == pytest.approx(ratios)


@pytest.mark.parametrize("asked", ["--finish-in 1.2", "--time-ratio 0.25"])
def test_the_command_sets_a_schedule_in_place_of_the_training_ratios(tmp_path, capsys, asked):
    agent = steady_agent(**PUNCTUAL, time_ratio=(0.2, 1.1), ratio_changes=50)
    flags = f"{asked} --deterministic --repeats 2 --json --plugin tests.timed_tasks"
    assert main(["run", saved(agent, tmp_path / "run"), *flags.split()]) == 0
    scores = json.loads(capsys.readouterr().out)
    expected = {"duration": 0.3, "schedule": 1.2, "mismatch": 0.9, "time_ratio": 0.25}
    expected["return"] = 1000 - 100 * 0.9
    assert {name: scores[name]["mean"] for name in expected} == pytest.approx(expected, abs=1e-3)


def test_every_score_by_hand():
    changes = {
        "disturbance": "{env_kwargs: {gear: 2}}",
        "outside_physics": {"env_kwargs": {"gear": 0}},
    }
    settings = ScoringSettings(test_episodes=2, stage_shares=(0.2, 0.8), mean_ratio=0.6, **changes)
    agent, init = steady_agent(**PUNCTUAL), steady_agent(action=1.0).policy
    results = score_all(agent, {"init": init}, settings, 2, 0)
    sweep = plain_sweep(results)
    assert [each["ratio"] for each in sweep] == [0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1]
    assert sweep[0] == {
        "ratio": 0.2,
        "success": 1,
        "duration": 0.3,
        "schedule": 1.5,
        "instability": 1,
    }

    def means(summary, *names):
        return [summary[name]["mean"] for name in names]

    nominal, stuck, pushed = results["conditions"].values()
    measures = ("mismatch", "relative_mismatch", "summed_instability", "bound", "time_moving")
    assert means(nominal["sweep"][0], *measures) == [1.2, 0.8, 3, 0.2, 0.3]
    assert means(pushed["sweep"][-1], "duration", "peak_instability", "mismatch") == [0.2, 2, 0.1]
    assert stuck["sweep"][0]["success"] == 0 and means(stuck["sweep"][0], "duration") == [None]
    speeds = [means(each, "peak_instability", "schedule") for each in nominal["baselines"].values()]
    assert speeds == [[1.5, 0.3], [1.125, 1.2]]
    # The schedule is five steps, of which one is fast and the next two are slow.
    staged = results["stage_wise"]["staged"]
    assert means(staged, "bound") == [0.5]
    assert means(results["stage_wise"]["constant"], "bound") == [0.6]
    assert means(staged, "slow_instability") == [2]
    assert [each for each in staged["profile"] if each is not None] == [1, 1, 1]


@pytest.mark.parametrize(
    ("high", "pause_below", "expected"), [(1, 0, 1.1), (1, NEVER - 0.15, 1.1), (3, 0, 1.325)]
)
def test_a_stretched_action_is_a_quarter_and_held(high, pause_below, expected, monkeypatch):
    """The belt's speed is 1 + action / 2. Between -1 and 3, 0 stands for 1, and 0.8 for 2.6."""
    monkeypatch.setattr(BeltEnv, "action_space", Box(-1, high, (1,)))
    agent = steady_agent(**PUNCTUAL, env_kwargs={"goals": [NEVER], "pause_below": pause_below})
    with open_trial(task_at(agent, 1), agent.policy, 1, 0, stretch=4) as trial:
        speeds = []
        for step in range(6):
            agent.policy.actor.heads["action"].bias.fill_(0.2 * step)
            trial.step()
            speeds.append(float(trial.timed.last.instability))
    assert speeds == pytest.approx([1 + (high - 1) / 16] * 4 + [expected] * 2)


def test_short_episodes_count_no_more_often_than_long_ones():
    agent = steady_agent("Belts", time_mode="fastest")
    with open_trial(agent.task(), agent.policy, 3, 0) as trial:
        assert sorted(play(trial, 4)["duration"].round(1)) == [0.3, 0.5, 0.5, 0.8]


def test_a_timed_agent_sees_what_training_showed():
    trained = steady_agent(**PUNCTUAL)
    torch.nn.init.normal_(trained.policy.actor.heads["action"].weight, std=0.1)
    with open_trial(task_at(trained, 0.5), trained.policy, 1, 0) as trial:
        trial.step(), trial.step()
        expected = float(trial.timed.last.instability)
    agent, env = TimedAgent(Agent(trained)), BeltEnv()
    obs, _ = env.reset()
    with pytest.raises(UserError, match="call begin"):
        agent.act(obs)
    assert agent.begin(obs, seconds=0.6) == pytest.approx(0.6) and agent.ratio == pytest.approx(0.5)
    for _ in range(2):
        obs, reward, done, _, info = env.step(agent.act(obs))
        agent.observe(obs, reward, done)
    assert info["instability"] == pytest.approx(expected) != 1
    assert agent.remaining == pytest.approx(0.2)
    with pytest.raises(UserError, match="not time-aware"):
        TimedAgent(Agent(steady_agent()))


def test_keys_change_the_ratio_within_its_range(monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    import pygame

    up, down = pygame.K_UP, pygame.K_DOWN
    presses = [[up], [down] * 9, [up] * 9, [pygame.K_SPACE, pygame.K_ESCAPE]]
    advance, readings = dashboard.Dashboard.advance, []

    def advance_and_press(self, ratio):
        advance(self, ratio)
        readings.append(self.reading)
        for key in presses.pop(0):
            pygame.event.post(pygame.event.Event(pygame.KEYDOWN, key=key))

    monkeypatch.setattr(dashboard.Dashboard, "advance", advance_and_press)
    play_by_keys(steady_agent(**PUNCTUAL), {"env_kwargs": {"goals": [NEVER]}})
    assert [each.ratio for each in readings] == pytest.approx([0.5, 0.6, 0.2, 1])
    assert [each.remaining for each in readings] == pytest.approx([0.25, 0.19, 0.17, 0.07])


def test_each_value_of_a_range_of_physics_is_scored_alone():
    settings = ScoringSettings(test_episodes=2, physics_ranges="{env_kwargs: {gear: [1, 0.0625]}}")
    agent, fastest = steady_agent(**PUNCTUAL), steady_agent(action=1.0).policy
    results = score_all(agent, {"fastest": fastest}, settings, 2, 0)
    # In low gear the agent needs 40 steps, and the fastest policy 27 of the 30 that it may take.
    [points] = by_setting(results).values()
    successes = {p["value"]: [each["success"] for each in p["scores"].values()] for p in points}
    assert list(successes.items()) == [(0.0625, [0, 0, 0, 1]), (1, [1, 1, 1, 1])]
    assert "0.0625 0.00% 0.00% 0.00% 100.00%" in " ".join(describe_results(results).split())
    assert draw_robustness(results).startswith(b"\x89PNG")
