import sys

import gymnasium
import numpy as np
import pytest
import torch

from environment.common.arrays import child_seed
from environment.common.errors import UserError
from environment.names import find_game
from environment.spaces import flatten
from environment.task import Task
from tests.outside_envs import ACTIONS, OBSERVATIONS, gym_name, task_of


def make(name, rows=2, seed=0, **options):
    task = task_of(name, env_kwargs=options, use_dummy_vec_env=True)
    return task.make(task.pools.train, rows, seed)


def play(env, steps):
    return [env.step(torch.zeros(env.num_rows, 1, dtype=torch.long)) for _ in range(steps)]


def test_cartpole_is_played_as_gymnasium_plays_it():
    env = make("CartPole-v1", rows=3, seed=4)
    plain = gymnasium.make("CartPole-v1")
    obs, _ = plain.reset(seed=child_seed(child_seed(4, 0), 2) % 2**31)
    assert len(env.observe().obs.unique(dim=0)) == 3
    assert np.array_equal(env.observe().obs[2], obs)
    steps = play(env, 40)
    for step in steps:
        obs, reward, terminated, _, _ = plain.step(0)
        assert np.array_equal(step.final.obs[2], obs)
        assert (step.reward[2], step.terminated[2]) == (reward, terminated)
        assert np.array_equal(step.next.obs[2], plain.reset()[0] if terminated else obs)
    assert sum(step.terminated[2] for step in steps) >= 3
    assert env.spec.horizon == 500 and env.state_dict() is None


@pytest.mark.parametrize(
    ("ending", "flags"), [("truncated", (0, 1)), ("terminated", (1, 0)), ("both", (1, 0))]
)
def test_the_final_observation_is_kept_apart_from_the_next(ending, flags):
    steps = play(make(gym_name("FinalObs"), length=3, ending=ending), 4)
    assert [step.final.obs[0, 0] for step in steps] == [1, 2, 99, 1]
    assert [step.next.obs[0, 0] for step in steps] == [1, 2, 0, 1]
    assert (steps[2].terminated[0], steps[2].truncated[0]) == flags


@pytest.mark.parametrize("field", ["observation", "reward"])
@pytest.mark.parametrize("value", ["nan", "inf"])
def test_a_value_that_is_not_finite_is_named(field, value):
    env = make(gym_name("NotFinite"), field=field, value=value)
    play(env, 49)
    with pytest.raises(UserError, match=f"Environment 0 returned {value} in its {field}"):
        play(env, 1)


@pytest.mark.parametrize("source", ["info", "method", "observation"])
def test_masks_are_those_of_the_state_to_act_in(source):
    env = make(gym_name("Masked"), source=source)
    seen = env.observe()
    assert seen.obs.shape == (2, 1)
    for _ in range(12):
        assert seen.mask.sum(1).tolist() == [2, 2]
        step = env.step(seen.mask.nonzero()[1::2, 1:])
        assert step.reward.tolist() == [1, 1]
        assert torch.equal(step.final.mask, step.next.mask) != step.done.any()
        seen = step.next


def test_a_mask_with_no_legal_action_is_refused():
    with pytest.raises(UserError, match="no legal action"):
        make(gym_name("Masked"), legal=0).observe()


FLAT = {
    "box": [1, 0],
    "discrete": [0, 1, 0],
    "tuple": [0, 1, 0.5],
    "dict": [0.5, 0, 1, 1, 0],
    "image": [1] * 192,
}


@pytest.mark.parametrize("kind", OBSERVATIONS)
def test_a_batch_and_a_lone_observation_are_flattened_alike(kind):
    env = make(gym_name("Cue"), rows=8, observation=kind)
    lone = [flatten(env.spec.observation, OBSERVATIONS[kind][1](cue), 1)[0] for cue in (0, 1)]
    assert lone[1].tolist() == FLAT[kind]
    assert set(map(tuple, env.observe().obs.tolist())) == set(map(tuple, lone))


BEST = {
    "discrete": [[0], [2]],
    "multi_discrete": [[0, 3], [2, 0]],
    "multi_binary": [[0, 1, 0], [1, 0, 1]],
    "box": [[-1.0, 1.0], [3.0, -3.0]],
}


@pytest.mark.parametrize("kind", ACTIONS)
def test_actions_reach_the_bounds_and_stay_within_them(kind):
    env = make(gym_name("Cue"), rows=8, action=kind)
    cue = env.observe().obs[:, 0].long()
    assert env.step(torch.tensor(BEST[kind])[cue]).reward.tolist() == pytest.approx([1] * 8)


def test_numeric_info_becomes_signals_and_success_counts_once():
    steps = play(make(gym_name("Informative")), 10)
    assert set(steps[-1].signals) == {"time", "bonus", "success"}

    def series(name):
        return [float(step.signals[name][1]) if name in step.signals else 0 for step in steps]

    assert series("time") == [1, 2, 3, 4, 5] * 2
    assert series("bonus") == [0, 0, 2.5, 0, 0] * 2
    assert series("success") == [0, 0, 0, 0, 1] * 2


@pytest.mark.parametrize("typed", ["{length: 2}", '{"length":2}', "length: 2", {"length": 2}])
def test_env_kwargs_reach_the_constructor(typed):
    task = task_of(gym_name("Constant"), env_kwargs=typed)
    assert [step.done[0] for step in play(task.make(task.pools.train, 1), 2)] == [False, True]


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("Cartpole-v1", {}, "Did you mean CartPole-v1"),
        ("CartPole", {}, "Did you mean CartPole-v1"),
        ("Overcoked", {}, "Did you mean Overcooked"),
        (gym_name("Konstant"), {}, f"Did you mean {gym_name('Constant')}"),
        ("no_such_module:Thing-v0", {}, "no module no_such_module"),
        ("envs/mine.py:Thing-v0", {}, "folder.file"),
        ("CartPole-v1", {"env_kwargs": "{gravity:-5}"}, "space after each colon"),
        ("CartPole-v1", {"env_kwargs": "{a: 1"}, "not valid YAML"),
        ("CartPole-v1", {"env_kwargs": "{a: 1, a: 2}"}, "duplicate key"),
        ("CartPole-v1", {"env_kwargs": "{colour: 1}"}, "unexpected keyword argument 'colour'"),
        ("CartPole-v1", {"player_id": 1}, "--player-id must be below 1"),
    ],
)
def test_mistakes_are_named(name, settings, message):
    with pytest.raises(UserError, match=message):
        task_of(name, **settings)


def test_a_misshapen_observation_is_named():
    with pytest.raises(UserError, match="Environment 0 returned an observation that does not fit"):
        play(make(gym_name("Failing"), how="misshapen", at=1), 1)


@pytest.mark.parametrize(
    ("name", "module", "extra"),
    [("Hopper-v5", "mujoco", "mujoco"), ("LunarLander-v3", "Box2D", "box2d")],
)
def test_a_missing_extra_names_its_install_command(monkeypatch, name, module, extra):
    for loaded in [key for key in sys.modules if key.startswith(f"gymnasium.envs.{extra}")]:
        monkeypatch.delitem(sys.modules, loaded)
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(UserError, match=rf'pip install "\.\[{extra}\]"'):
        Task(name)


def test_frames_show_the_row_that_is_asked_for():
    game_class = find_game("CartPole-v1")
    game = game_class(game_class.Settings().for_video(), 2, 0)
    game.reset(np.arange(2))
    before = [game.frame(0), game.frame(1)]
    for _ in range(5):
        game.step(np.array([1]), [np.array([0])])
    assert (before[0].shape, before[0].dtype) == ((400, 600, 3), np.uint8)
    assert [np.array_equal(game.frame(row), before[row]) for row in (0, 1)] == [True, False]
    with pytest.raises(UserError, match="rgb_array"):
        make("CartPole-v1").game.frame(0)
