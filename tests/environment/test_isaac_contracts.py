"""Both tensor contracts, against the same task through Gymnasium."""

import numpy as np
import pytest
import torch
from gymnasium import spaces
from torch.overrides import TorchFunctionMode

from environment import Task, UserError, isaac
from environment.names import find_game
from environment.time_aware.settings import TimeSettings
from tests import isaac_doubles as doubles
from tests.isaac_doubles import LIMIT, STARTS, made, name_of, without_a_simulator  # noqa: F401
from tests.outside_envs import task_of

ROWS, STEPS = 5, 60
# Some lie outside ±1. Each row takes its own in turn, however many steps it wastes.
ACTIONS = torch.randn(STEPS * 2, ROWS, 1, generator=torch.Generator().manual_seed(3)) + 0.3
BACK_ENDS = {
    "IsaacGymEnvs": ("VecTask", {}),
    "IsaacGymEnvs without reset_buf": ("VecTask", {"has_reset_buf": False}),
    "AnymalTerrain": ("AnymalTerrain", {}),
    "ShadowHand": ("ShadowHand", {}),
    "Isaac Lab": ("IsaacLab", {}),
    "Isaac Lab in a wrapper": ("in_a_wrapper", {}),
    "Isaac Lab with final_obs": ("IsaacLab", {"final_obs": True}),
    "mjlab": ("Mjlab", {}),
    "mjlab without auto_reset": ("Mjlab", {"auto_reset": False}),
}
LOSE_THE_FINAL = ("AnymalTerrain", "Isaac Lab", "Isaac Lab in a wrapper", "mjlab")


def isaac_task(factory, flags=None, **options):
    name = name_of(factory)
    settings = find_game(name).Settings.read({"env_kwargs": options, **(flags or {})})
    return Task(name, settings, launch=isaac.Launch(ROWS, cuda=False))


def env_of(task, rows=ROWS, **options):
    return task.make(task.pools.train, rows, **options)


def transitions(env):
    """[steps, rows, ...] of each field, over each row's first valid steps. The steps are read only
    when all have been taken, so that a buffer which was not copied shows."""
    taken, rows, played = torch.zeros(ROWS, dtype=torch.long), torch.arange(ROWS), []
    seen = env.observe()
    while taken.min() < STEPS:
        played.append((seen, step := env.step(ACTIONS[taken, rows])))
        seen, taken = step.next, taken + step.valid
    names = ("reward", "terminated", "truncated", "period_end", "valid")
    records = [
        {"obs": seen.obs, "final": step.final.obs, "success": torch.zeros(ROWS)}
        | {name: getattr(step, name) for name in names}
        | step.signals
        for seen, step in played
    ]
    fields = {name: torch.stack([each[name] for each in records]) for name in records[-1]}
    valid = fields["valid"]
    for name in fields.keys() - {"obs", "final"}:
        assert not fields[name][~valid].any(), f"a wasted step has a {name}"
    return {
        name: torch.stack([field[valid[:, row], row][:STEPS] for row in rows], 1)
        for name, field in fields.items()
    }


@pytest.fixture(scope="module")
def expected():
    task = task_of(f"{doubles.__name__}:Slide-v0", use_dummy_vec_env=True)
    fields = transitions(env_of(task, period_episodes=2))
    won, at_limit = fields["success"] > 0, fields["final"][..., 1] == 1
    endings = won & at_limit, won & ~at_limit, fields["terminated"] & ~won, fields["truncated"]
    assert all(ending.any() for ending in endings)
    return fields


@pytest.mark.parametrize("back_end", BACK_ENDS)
def test_the_transitions_are_those_of_gymnasium(back_end, expected):
    factory, options = BACK_ENDS[back_end]
    fields = transitions(env_of(isaac_task(factory, **options), period_episodes=2))
    if factory in ("VecTask", "AnymalTerrain", "ShadowHand"):
        # Its contract cannot tell a failure on the very last step from a time-out.
        timed_out = (expected["final"][..., 1] == 1) & (expected["success"] == 0)
        terminated = expected["terminated"] & ~timed_out
        expected = expected | {"terminated": terminated, "truncated": timed_out}
    if back_end in LOSE_THE_FINAL:
        done = expected["terminated"] | expected["truncated"]
        expected = expected | {"final": expected["obs"].where(done[..., None], expected["final"])}
    assert fields.keys() == expected.keys() >= {"cost/0", "cost/1", "instability"}
    for name, field in fields.items():
        torch.testing.assert_close(field, expected[name], msg=name)


def test_a_wasted_step_does_not_move_the_clocks_of_time_awareness():
    def timed(task, **options):
        settings = TimeSettings.read({"time_mode": "fastest", **options})
        return transitions(env_of(Task(task.name, task.settings, [settings])))

    gym = task_of(f"{doubles.__name__}:Slide-v0", env_kwargs={"max_episode_steps": LIMIT})
    expected = timed(gym, step_seconds=0.05)
    assert len(expected["reward"].unique()) > 2
    torch.testing.assert_close(timed(isaac_task("of_five")), expected)


def test_settings_say_whether_copies_are_allowed_without_a_task():
    assert not find_game("isaac:absent:make").Settings().allows_copies
    assert find_game("CartPole-v1").Settings().allows_copies


def test_exactly_the_step_after_an_ending_is_wasted():
    env = env_of(isaac_task("VecTask"))
    steps = [env.step(action) for action in ACTIONS]
    assert steps[0].valid.all()
    for before, step in zip(steps, steps[1:]):  # noqa: RUF007
        assert torch.equal(step.valid, ~before.done)


def test_a_task_that_resets_at_once_wastes_no_step_and_has_its_time_outs_found():
    env = env_of(isaac_task("AnymalTerrain"))
    steps = [env.step(torch.full((ROWS, 1), -0.25)) for _ in range(2 * LIMIT)]
    assert all(step.valid.all() and not step.terminated.any() for step in steps)
    assert [bool(step.truncated.all()) for step in steps] == ([False] * (LIMIT - 1) + [True]) * 2
    assert not made[0]._info["time_outs"].any()


@pytest.mark.parametrize("factory", ["VecTask", "IsaacLab", "Mjlab"])
def test_the_spec_and_the_critics_state(factory):
    task = isaac_task(factory)
    spec, env = task.spec, env_of(task)
    assert (spec.obs_size, spec.state_size, spec.horizon, spec.step_seconds) == (2, 3, LIMIT, 0.05)
    assert (spec.action.low, spec.action.high, spec.pool_size) == ((-0.25,), (0.5,), 1)
    assert spec.has_levels == (factory == "VecTask") and not task.allows_copies
    first = env.observe()
    env.step(ACTIONS[0])
    assert first.state.tolist() == [[-0.5, 0, 0]] * ROWS


@pytest.mark.parametrize("back_end", BACK_ENDS)
def test_a_later_environment_scores_only_whole_episodes(back_end):
    factory, options = BACK_ENDS[back_end]
    task = isaac_task(factory, **options)
    earlier = env_of(task)
    for action in ACTIONS[:4]:
        earlier.step(action)
    env, firsts = env_of(task, 3), {}
    for action in ACTIONS[: LIMIT + 2, :3]:
        seen, step = env.observe(), env.step(action)
        firsts = {row: float(seen.obs[row, 1]) for row in range(3) if step.valid[row]} | firsts
    assert firsts == {0: 0, 1: 0, 2: 0} and len(made) == 1
    with pytest.raises(UserError, match="taken over"):
        earlier.step(ACTIONS[0])


@pytest.mark.parametrize("back_end", BACK_ENDS)
def test_no_tensor_leaves_its_device(back_end):
    class OnTheDevice(TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            assert function.__name__ not in ("cpu", "numpy", "tolist", "__array__")
            return function(*args, **kwargs or {})

    factory, options = BACK_ENDS[back_end]
    env = env_of(isaac_task(factory, **options))
    with OnTheDevice():
        assert sum(env.step(action).done.sum() for action in ACTIONS[:10]) >= ROWS


def test_a_success_that_ends_nothing_leaves_a_time_out_truncated():
    env = env_of(isaac_task("VecTask"))
    made[0]._info["success"] = torch.ones(ROWS)
    steps = [env.step(torch.full((ROWS, 1), -0.25)) for _ in range(LIMIT)]
    assert steps[-1].truncated.all() and not steps[-1].terminated.any()
    assert [float(step.signals["success"][0]) for step in steps] == [0] * (LIMIT - 1) + [1]


def test_a_finite_horizon_is_not_bootstrapped():
    env = env_of(isaac_task("IsaacLab", finite=True))
    last = [env.step(torch.full((ROWS, 1), -0.25)) for _ in range(LIMIT)][-1]
    assert last.terminated.all() and not last.truncated.any()


def test_the_level_is_one_unless_training_says_otherwise():
    task = isaac_task("VecTask")
    env = env_of(task, level=0.25)
    for level in (0.25, 0.5, 0.5):
        env.set_level(level)
    env_of(task)
    assert made[0].levels == [0.25, 0.5, 1.0]


def with_groups(monkeypatch, double, **groups):
    build = double.__init__

    def init(self, num_envs, **told):
        build(self, num_envs)
        self._seen |= groups

    monkeypatch.setattr(double, "__init__", init)
    return isaac_task(double.__name__)


def test_a_teacher_gets_the_fixed_inputs(monkeypatch):
    fixed = {"fixed_obs": torch.full((ROWS, 2), 7), "fixed_state": torch.full((ROWS, 3), 8)}
    step = env_of(with_groups(monkeypatch, doubles.VecTask, **fixed)).step(ACTIONS[0])
    for seen in (step.next, step.final):
        assert seen.teacher_obs.tolist() == [[7, 7]] * ROWS
        assert seen.teacher_state.tolist() == [[8, 8, 8]] * ROWS


def test_a_group_of_terms_is_joined_in_order_and_a_picture_is_scaled(monkeypatch):
    picture = torch.full((ROWS, 1, 2, 1), 51, dtype=torch.uint8)
    terms = {"z": torch.ones(ROWS, 1), "a": picture}
    task = with_groups(monkeypatch, doubles.IsaacLab, policy=terms, critic=None)
    seen = env_of(task).observe()
    assert seen.obs[0].tolist() == pytest.approx([1, 0.2, 0.2])
    assert seen.state is None and task.spec.state_size == 0


def test_chosen_groups_are_joined_in_order_and_end_with_their_final_values():
    flags = {"obs_groups": ["proprio", "policy"], "critic_groups": ["policy", "perception"]}
    task = isaac_task("Lift", flags, final_obs=True)
    env = env_of(task)
    assert env.observe().obs[0].tolist() == [-0.5, 0] and task.spec.state_size == 3
    last = [env.step(torch.ones(ROWS, 1)) for _ in range(3)][-1]
    assert last.final.obs[0].tolist() == [1, 0.5] and last.final.state[0].tolist() == [1, 0.5, 0]
    assert last.next.obs[0].tolist() == [0.125, 0]
    (note,) = task.notes
    assert "left out: camera." in note
    with pytest.raises(UserError, match="with other observation groups"):
        env_of(isaac_task("Lift", final_obs=True))


def test_a_camera_alone_stays_a_picture():
    task = isaac_task("Lift", {"obs_groups": ["camera"]})
    assert task.spec.image_shape == (2, 2, 1)
    assert env_of(task).observe().obs[0].tolist() == pytest.approx([0.2] * 4)


@pytest.mark.parametrize(
    ("factory", "options", "notes"),
    [
        ("Lift", {"final_obs": True}, ["left out: proprio, perception, camera."]),
        ("IsaacLab", {}, ["cfg.compute_final_obs = True"]),
        ("IsaacLab", {"finite": True}, []),
        ("Mjlab", {}, []),
        ("VecTask", {}, []),
    ],
)
def test_the_user_is_told_what_the_agent_will_miss(factory, options, notes):
    task = isaac_task(factory, **options)
    env_of(task)
    assert task.spec and len(task.notes) == len(notes)
    assert all(part in note for part, note in zip(notes, task.notes, strict=True))


def test_an_empty_group_is_no_state(monkeypatch):
    groups = {"policy": torch.ones(ROWS, 2), "critic": torch.ones(ROWS, 0)}
    task = with_groups(monkeypatch, doubles.IsaacLab, **groups)
    assert env_of(task).observe().state is None and task.spec.state_size == 0


@pytest.mark.parametrize(
    ("space", "given", "native"),
    [
        (spaces.Box(-np.inf, np.inf, (1,)), [-7.0, 0.5], [-7.0, 0.5]),
        (spaces.Box(2, 4, (1,)), [-7.0, 0.5], [2.0, 3.5]),
        (spaces.Discrete(3, start=-1), [0, 2], [-1, 1]),
    ],
)
def test_actions_arrive_in_the_simulators_units(monkeypatch, space, given, native):
    monkeypatch.setattr(doubles.IsaacLab, "single_action_space", space)
    env_of(isaac_task("IsaacLab"), 2).step(torch.tensor(given)[:, None])
    sent = made[0].actions[-1]
    assert sent.shape == (ROWS, 1) and sent[:2, 0].tolist() == native


@pytest.mark.parametrize("factory", ["VecTask", "Mjlab"])
@pytest.mark.parametrize(
    ("buffer", "title"),
    [
        ("obs", "observation"),
        ("state", "critic's observation"),
        ("reward",) * 2,
        ("cost", "cost/0"),
    ],
)
def test_nan_is_refused_with_its_environment(monkeypatch, factory, buffer, title):
    env, look = env_of(isaac_task(factory)), doubles.Slide.look

    def spoil(slide):
        look(slide)
        getattr(slide, buffer)[3] = torch.nan

    monkeypatch.setattr(doubles.Slide, "look", spoil)
    with pytest.raises(UserError, match=f"Environment 3 returned nan in its {title}."):
        env.step(ACTIONS[0])


@pytest.mark.parametrize(
    ("method", "returned", "message"),
    [
        ("reset", {"policy": torch.zeros(ROWS, 2)}, r"reset\(\) must return \(observations, ext"),
        ("reset", (np.zeros((ROWS, 2)), {}), "a dictionary of tensors, not .* ndarray"),
        ("reset", ({"main": torch.zeros(ROWS, 2)}, {}), "key policy or actor, but have main"),
        ("reset", ({"policy": torch.zeros(2, 2)}, {}), r"shape \(5, 2\), not one of shape \(2, 2"),
        ("step", (1, 2, 3, 4), r"step\(\) must return .* not a tuple of 4"),
        ("step", ({}, [0.0] * ROWS, 3, 4, {}), r"reward must be a tensor of shape \(5,\)"),
    ],
)
def test_a_broken_contract_is_named(monkeypatch, method, returned, message):
    monkeypatch.setattr(doubles.IsaacLab, method, lambda *_: returned)
    with pytest.raises(UserError, match=message):
        env_of(isaac_task("IsaacLab")).step(ACTIONS[0])


def test_an_endless_episode_that_cannot_be_restarted_is_refused(monkeypatch):
    task = isaac_task("VecTask", has_reset_buf=False)
    env_of(task).step(ACTIONS[0])
    monkeypatch.setattr(doubles.Slide, "move", lambda *_: None)
    env = env_of(task)
    with pytest.raises(UserError, match="not ended in 7 steps"):
        for action in ACTIONS:
            env.step(action)


def test_a_process_holds_one_simulator():
    assert env_of(isaac_task("Mjlab")).observe().obs[0, 0] == STARTS[0]
    for other in (isaac_task("VecTask"), isaac_task("Mjlab", auto_reset=False)):
        with pytest.raises(UserError, match="needs a process of its own"):
            env_of(other)
    isaac.shut_down()
    assert len(made) == 1 and made[0].is_closed
