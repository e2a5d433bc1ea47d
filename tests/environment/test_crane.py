import numpy as np
import pytest

from environment import UserError
from environment.crane.game import Crane
from environment.crane.settings import CraneSettings

ROW = np.zeros(1, np.int64)


def crane(rows=1, seed=0, start=None, **settings):
    game = Crane(CraneSettings.read({"sensor_noise": 0} | settings), rows, seed)
    game.reset(np.arange(rows))
    if start:
        game.start_from(0, start)
    return game


def move(game, *action):
    return game.step(np.arange(game.num_envs), [np.tile(action, (game.num_envs, 1))])


@pytest.mark.parametrize("rope", [0.2, 0.5])
def test_the_payload_swings_as_a_pendulum_of_its_ropes_length(rope):
    game = crane(start=[1, 0, rope, 1])
    move(game, 0.1, 0)
    swing = np.array([move(game, 0, 0) and game.observe(ROW, 0)[0, 2] for _ in range(120)])
    crossings = np.flatnonzero(np.diff(np.sign(swing)))
    period = 2 * 0.05 * np.diff(crossings).mean()
    assert period == pytest.approx(2 * np.pi * np.sqrt(rope / 9.81), rel=0.03)


def test_the_command_is_limited_in_acceleration_and_speed_and_the_trolley_follows_it():
    game = crane()
    commands = np.array([move(game, 3, -0.25) and game.observe(ROW, 0)[0, 6:8] for _ in range(40)])
    np.testing.assert_allclose(commands[:12, 0], np.minimum(0.1 * np.arange(1, 13), 1), atol=1e-6)
    np.testing.assert_allclose(commands[:4, 1], [-0.1, -0.2, -0.25, -0.25], atol=1e-6)
    np.testing.assert_allclose(game.physics.qvel[0, :2], [1, -0.25], atol=0.03)


def test_instability_is_the_payloads_speed_and_wild_actions_stay_sound():
    game, random = crane(16), np.random.default_rng(0)
    for time in range(1, 241):
        before = game.payload.copy()
        outcome = game.step(np.arange(16), [random.choice([-1.0, 1.0], (16, 2))])
        speed = np.linalg.norm(game.payload - before, axis=1) / 0.05
        np.testing.assert_allclose(outcome.signals["instability"], speed)
        assert speed.max() < 4 and (outcome.truncated == (time == 240)).all()


@pytest.mark.parametrize(
    ("goal", "swing", "won"), [(0.029, 0, True), (0.031, 0, False), (0, 0.1, True), (0, 0.3, False)]
)
def test_success_takes_a_payload_that_is_near_and_slow(goal, swing, won):
    game = crane(start=[goal, 0, 0.3, 1])
    game.physics.qvel[0, 3] = swing
    outcome = move(game, 0, 0)
    assert outcome.signals["success"][0] == outcome.terminated[0] == won


def test_the_level_widens_the_physics_and_the_noise_but_not_the_goals():
    game, rows = crane(400, sensor_noise=0.01), np.arange(400)
    for level in (0, 0.5, 1):
        game.set_level(level)
        game.reset(rows)
        starts = game.starts(rows)
        distance = np.hypot(*starts[:, :2].T)
        error = game.observe(rows, 0)[:, :2] - starts[:, :2]
        assert (distance.min(), distance.max()) == pytest.approx((0.3, 1), abs=0.02)
        spreads = [*np.ptp(starts[:, 2:], axis=0), np.abs(error).max()]
        assert spreads == pytest.approx([0.06 * level, level, 0.01 * level], rel=0.03, abs=1e-6)
        assert starts[:, 2:].mean(0) == pytest.approx([0.3, 1], rel=0.05)


def test_a_heavier_payload_drags_the_trolley_more():
    def lag(mass):
        game = crane(start=[1, 0, 0.3, mass])
        for _ in range(10):
            move(game, 1, 0)
        return game.physics.qpos[0, 0]

    assert lag(10) < lag(0.5) - 0.005


def test_the_push_comes_once_halfway_with_its_speed():
    calm, pushed = (crane(start=[0.4, 0, 0.3, 2], push_speed=speed) for speed in (0, 0.3))
    impulses = []
    for _ in range(60):
        was_at = pushed.payload[0, 0]
        move(calm, 0.2, 0), move(pushed, 0.2, 0)
        if force := np.linalg.norm(pushed.physics.xfrc_applied):
            impulses.append((was_at, force * 0.05 / 2))
    assert impulses == [(pytest.approx(0.21, abs=0.01), pytest.approx(0.3))]
    assert np.abs(calm.payload - pushed.payload).max() > 1e-3


def test_a_stored_start_and_saved_arrays_both_play_on_exactly():
    first, restarted, restored = crane(seed=1), crane(seed=2), crane(seed=3)
    move(restarted, -1, 1)
    restarted.restart(ROW, first.starts(ROW))
    for game in (first, restarted):
        move(game, 1, 0.5)
    for name, array in restored.arrays().items():
        array[...] = first.arrays()[name]
    seen = [move(game, 0.5, 1) and game.observe(ROW, 0) for game in (first, restarted, restored)]
    assert np.array_equal(seen[0], seen[1]) and np.array_equal(seen[0], seen[2])


@pytest.mark.parametrize(
    "mistake",
    [
        {"rope_length": [0.4, 0.3]},
        {"payload_mass": []},
        {"rope_length": 0},
        {"start": [0.5, 0, -1, 1]},
        {"start": [0.5, float("nan"), 0.3, 1]},
        {"start": "far"},
    ],
    ids=str,
)
def test_mistakes_are_refused(mistake):
    with pytest.raises(UserError, match="rope.length|payload-mass"):
        crane(**mistake)
