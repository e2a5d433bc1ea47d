import json

import pytest
import torch

from environment import Task, UserError
from environment.time_aware import Bounds, BoundsTable
from environment.time_aware.settings import TimeSettings
from learning import Run, Trained
from tests import isaac_doubles
from tests.isaac_doubles import without_a_simulator  # noqa: F401 (a fixture)
from tests.timed_tasks import BELT, LIMIT, TABLE, config_of, env_of, steps_of

PUNCTUAL = {"time_mode": "punctual", "time_bounds": TABLE}
TWO_STARTS = Bounds(
    seconds=(1, 2), peaks=(3, 4), entries=(0,), first_obs=((0,), (9,)), starts=((0.15,), (0.35,))
)


def close(values, expected):
    return values.tolist() == pytest.approx(expected, abs=1e-4)


def test_inputs_cost_and_reward_of_an_episode_by_hand():
    env = env_of(**PUNCTUAL, time_ratio=0.5)
    assert close(env.observe().obs[0], [0.25, 0.5, 0.3])
    first, _, last = steps_of(env, 3)
    assert close(first.next.obs[0], [0.15, 0.5, 0.25])
    # The seconds to the limit, I, ρP, and the seconds to the schedule of 0.6.
    assert close(first.next.state[0], [2.9, 1, 0.5, 0.5])
    assert close(first.signals["instability_cost"], [0.5]) and first.reward == 0
    assert close(last.reward, [1000 - 100 * 0.3]) and last.terminated
    assert close(last.final.obs[0], [-0.05, 0.5, 0.15]) and close(
        last.next.obs[0], [0.25, 0.5, 0.3]
    )
    assert close(last.next.state[0], [3, 0, 0.5, 0.6])


@pytest.mark.parametrize(
    ("flags", "reward"),
    [
        (PUNCTUAL | {"time_ratio": 1}, 1000),
        (PUNCTUAL | {"time_ratio": 3}, 980),
        (PUNCTUAL | {"time_ratio": 0.01}, 500),
        (PUNCTUAL | {"time_ratio": 0.1, "success_reward": 200}, 0),
        (PUNCTUAL | {"time_ratio": 0.5, "time_price": 10}, 997),
        (PUNCTUAL | {"time_ratio": 0.25, "relative_mismatch": True}, 925),
        ({"time_mode": "fastest"}, 1000 + 100 * 2.7),
    ],
)
def test_what_a_success_after_three_steps_pays(flags, reward):
    assert close(steps_of(env_of(**flags), 3)[-1].reward, [reward])


@pytest.mark.parametrize(("gear", "cost"), [(0.4, 0), (30, 10)])
def test_the_cost_is_clipped(gear, cost):
    env = env_of(**PUNCTUAL, time_ratio=0.5, env_kwargs={"gear": gear})
    assert steps_of(env, 1)[0].signals["instability_cost"] == cost


def test_running_out_of_time_ends_nothing_but_the_limit_is_a_failure_with_no_bootstrap():
    steps = steps_of(env_of(**PUNCTUAL, time_ratio=1, env_kwargs={"gear": 0}), LIMIT)
    assert not any(step.done or step.reward for step in steps[:-1])
    last = steps[-1]
    assert last.terminated and not last.truncated and last.reward == 0
    assert close(last.final.obs[0, 2:], [0.3 - 3])


def test_finishing_in_a_given_time_sets_each_starts_ratio():
    env = env_of("Belts", rows=8, time_mode="punctual", time_bounds=TWO_STARTS, finish_in=0.8)
    assert close(env.clocks.schedule, [0.8] * 8)
    assert {tuple(row) for row in env.observe().obs[:, 1:].tolist()} == {(1.25, 1), (2.5, 2)}


def test_the_ratio_changes_as_often_as_asked_and_the_schedule_follows_it():
    table = TABLE.model_copy(update={"seconds": (0.8,)})
    flags = {"time_mode": "punctual", "time_bounds": table, "time_ratio": (0.4, 0.5)}
    env = env_of(rows=100, **flags, ratio_changes=3, env_kwargs={"gear": 0})
    changes = 0
    for _ in range(LIMIT - 1):
        before, (step,) = env.clocks, steps_of(env, 1)
        ratio, remaining = step.next.obs[:, 1:].T
        assert close(remaining, (before.remaining - 0.1 * before.ratio).tolist())
        assert close(step.next.state[:, -1], (remaining / ratio).tolist())
        assert ratio.min() >= 0.4 and ratio.max() <= 0.5
        assert not (ratio != before.ratio)[remaining <= 0].any()
        changes += int((ratio != before.ratio).sum())
    assert changes / 100 == pytest.approx(3, abs=0.5)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (PUNCTUAL | {"finish_in": 3.1}, "--finish-in must be at most 3: episodes end at 3 s"),
        (PUNCTUAL | {"finish_in": 1, "time_ratio": 0.5}, "--time-ratio has no effect: --finish"),
        (PUNCTUAL | {"ratio_changes": 1, "time_ratio": 0.5}, "without --time-ratio LOW HIGH"),
        ({"time_mode": "distil", "finish_in": 1}, "without --time-mode punctual"),
        ({"time_mode": "distil", "ratio_changes": 1}, "without --time-mode punctual"),
    ],
)
def test_a_schedule_that_cannot_be_set_is_refused(flags, message):
    with pytest.raises(UserError, match=message):
        env_of(**flags)


def test_a_new_ratio_leaves_the_remaining_time_continuous():
    env = env_of(rows=2, **PUNCTUAL, time_ratio=0.2)
    steps_of(env, 1)
    env.command(torch.tensor([False, True]), torch.ones(2, 1))
    assert close(env.observe().obs[:, 1:].flatten(), [0.2, 0.28, 1, 0.28])
    step, last = steps_of(env, 2)
    assert close(step.next.obs[:, 2], [0.26, 0.18])
    assert close(step.signals["instability_cost"], [0.8, 0])
    assert close(last.reward, [880, 880]) and close(last.next.obs[:, 1], [0.2, 0.2])


def test_distillation_shows_random_times_that_the_teacher_does_not_see():
    student, teacher = (env_of("Belts", 500, time_mode=mode) for mode in ("distil", "fastest"))
    seen = student.observe()
    drawn = torch.column_stack([seen.obs[:, 1:], seen.state[:, 2] / seen.obs[:, 1]])
    assert drawn.amin(0).tolist() == pytest.approx([0.2, 0, 0], abs=0.03)
    assert drawn.amax(0).tolist() == pytest.approx([1, 0.8, 1.5], abs=0.03)
    seen, hidden = (steps_of(env, 1)[0].next for env in (student, teacher))
    assert torch.equal(seen.teacher_obs, hidden.obs) and hidden.obs.shape == (500, 1)
    assert torch.equal(seen.teacher_state, hidden.state)


def test_unseen_starts_take_the_mean_of_five_neighbours_by_the_chosen_entries():
    first_obs = [[at] for at in range(8)]
    bounds = Bounds(
        seconds=[*range(1, 9)], peaks=[*range(10, 18)], entries=[1], first_obs=first_obs
    )
    estimates = BoundsTable(bounds).estimate(torch.tensor([[7.0, 0.2], [0.0, 4.1]]))
    assert estimates.tolist() == [[3, 12], [5, 14]]


def test_starts_come_from_the_table_with_their_own_bounds_unless_fresh_ones_are_asked_for():
    def met(**flags):
        env = env_of(
            "Belts", 30, time_mode="punctual", time_bounds=TWO_STARTS, time_ratio=1, **flags
        )
        starts = [env.observe(), *(step.next for step in steps_of(env, 8))]
        rows = torch.cat([torch.cat([seen.obs, seen.state], 1) for seen in starts])
        begun = rows[rows[:, 3] > 0.75][:, [0, 2, 5]]
        assert len(begun) > 50
        return {tuple(round(value, 2) for value in row) for row in begun.tolist()}

    assert met() == {(0.15, 1, 3), (0.35, 2, 4)}
    assert met(fresh_starts=True) == {(0.25, 1.5, 3.5), (0.45, 1.5, 3.5), (5, 1.5, 3.5)}


def test_a_late_reset_wastes_no_time_and_is_looked_up_by_the_true_first_observation():
    first_obs = [[start] for start in isaac_doubles.STARTS.tolist() for _ in range(5)]
    seconds = [1] * 5 + [2] * 5 + [3] * 5
    bounds = Bounds(seconds=seconds, peaks=[0] * 15, entries=[0], first_obs=first_obs)
    name = isaac_doubles.name_of("VecTask")
    env = env_of(name, time_mode="punctual", time_bounds=bounds, time_ratio=1)
    *_, won, wasted, following = steps_of(env, 5, 1.0)
    assert close(won.reward, [1000 - 100 * (1 - 0.15)]) and won.next.state.shape == (1, 3 + 4)
    assert not (wasted.valid or wasted.reward or wasted.signals["instability_cost"])
    assert close(wasted.next.obs[0], [0.125, 0, 1, 2]) and close(following.next.obs[0, 3:], [1.95])


def test_a_checkpoint_holds_the_table_and_resumes_exactly(tmp_path):
    table = {"seconds": [1, 2], "peaks": [1, 1], "entries": [0], "first_obs": [[0], [1]]}
    file = tmp_path / "bounds.json"
    starts = {"starts": [[0.5, 0, 0.3, 1], [0, 0.5, 0.3, 1]]}
    file.write_text(json.dumps(table | starts), encoding="utf-8-sig")
    flags = {"time_mode": "punctual", "time_bounds": str(file), "horizon": 3, "eval_interval": 0}
    flags |= {"num_processes": 4, "num_steps": 4, "num_epochs": 1, "threads": 1}
    for name, steps in (("whole", 32), ("parts", 16)):
        with Run.start(config_of("Crane", num_env_steps=steps, **flags), tmp_path / name) as run:
            run.train()
    file.unlink()
    with Run.resume(tmp_path / "parts", num_env_steps=32) as run:
        run.train()
    whole, parts = (Trained.load(tmp_path / name).policy for name in ("whole", "parts"))
    torch.testing.assert_close(whole.state_dict(), parts.state_dict(), atol=0, rtol=0)


def test_a_paused_step_takes_no_time_and_a_kept_reward_is_paid():
    steps = steps_of(env_of(**PUNCTUAL, time_ratio=0.5, env_kwargs={"pause_below": 0.1}), 3)
    assert close(torch.cat([step.final.obs[:, 2] for step in steps]), [0.25] * 3)
    assert close(torch.cat([step.reward for step in steps]), [0, 5, 5 + 1000 - 100 * 0.5])


def test_another_signal_and_control_period_can_be_named():
    flags = {"time_mode": "distil", "instability_signal": "reward_dist", "step_seconds": 0.5}
    belt = env_of(**PUNCTUAL, time_ratio=0.5, env_kwargs={"key": "v"}, instability_signal="v")
    assert steps_of(belt, 1)[0].signals["instability_cost"] == 0.5
    assert Task("CartPole-v1", others=[TimeSettings.read(flags)]).spec.step_seconds == 0.5


@pytest.mark.parametrize(
    ("name", "flags", "cause"),
    [
        (BELT, {"time_ratio": 0.5}, "--time-ratio has no effect without --time-mode"),
        (BELT, {"time_mode": "fastest", "time_ratio": 0.5}, "--time-ratio has no effect"),
        (BELT, {"time_mode": "distil", "time_bounds": TABLE}, "--time-bounds has no effect"),
        (BELT, {"time_mode": "punctual"}, "needs --time-bounds"),
        (BELT, PUNCTUAL | {"time_bounds": "none.json"}, "Cannot read none.json"),
        (BELT, PUNCTUAL | {"time_bounds": __file__}, "not a table of bounds"),
        (BELT, PUNCTUAL | {"time_bounds": TABLE.model_dump() | {"peaks": []}}, "equally long"),
        (BELT, PUNCTUAL | {"time_bounds": TABLE.model_dump() | {"entries": [1]}}, "larger obs"),
        (BELT, PUNCTUAL | {"time_bounds": TWO_STARTS}, "add --fresh-starts"),
        (BELT, PUNCTUAL | {"fresh_starts": True}, "--fresh-starts has no effect"),
        (BELT, PUNCTUAL | {"time_ratio": [1, 0.5]}, "LOW HIGH"),
        (BELT, PUNCTUAL | {"step_seconds": 1}, "declares 0.1 s"),
        (BELT, PUNCTUAL | {"env_kwargs": {"key": "speed"}}, "This task gave: speed"),
        ("CartPole-v1", {"time_mode": "fastest"}, "give --step-seconds"),
        ("CliffWalking-v1", {"time_mode": "fastest", "step_seconds": 1}, "step limit"),
    ],
)
def test_mistakes_are_refused(name, flags, cause):
    with pytest.raises(UserError, match=cause):
        steps_of(env_of(name, **flags), 1)
