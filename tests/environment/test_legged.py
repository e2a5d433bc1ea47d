"""The rules of LeggedForward, on the built-in quadruped."""

import mujoco
import numpy as np
import pytest
import torch

from environment import UserError
from environment.legged import LeggedForward, terrain
from learning import configure
from tests.environment.tasks import ROW, task

EVERYTHING = {
    f"observe_{name}": True for name in ("contacts", "inertia", "torques", "body_velocities")
}
STILL = np.zeros((1, 12))


def started(envs=1, seed=0, **options):
    game = LeggedForward(LeggedForward.Settings.read({"reset_noise": 0} | options), envs, seed)
    game.reset(np.arange(envs))
    return game


def put(game, position, turn=(1, 0, 0, 0), velocity=(0, 0, 0)):
    game.physics.qpos[0, :7], game.physics.qvel[0, :3] = (*position, *turn), velocity
    game.state.last_position[0] = position
    if game.has_gaps:
        terrain.follow(game.state.tracks, ROW, game.physics.qpos, game.physics.mocap_pos)


def about(axis, degrees):
    half = np.radians(degrees) / 2
    return np.cos(half), *(np.sin(half) * np.eye(3)["xyz".index(axis)])


def step(game, action=STILL):
    outcome = game.step(ROW, [action])
    ends = {"terminated": outcome.terminated, "truncated": outcome.truncated}
    named = outcome.signals | ends | {"reward": outcome.reward[:, 0]}
    return {name: values[0] for name, values in named.items()}


def falls_within(game, steps):
    still = np.zeros((1, game.robot.model.nu))
    return any(step(game, still)["terminated"] for _ in range(steps))


def test_a_step_and_its_observation_are_those_of_plain_mujoco():
    game = started(action_scale=0.3, frame_skip=4, timestep=0.001, **EVERYTHING)
    model = game.robot.model
    data = mujoco.MjData(model)
    data.qpos[:] = [0, 0, 0.46, 1, 0, 0, 0, *[0, 1.04, -1.8] * 4]
    for action in np.random.default_rng(0).uniform(-1.5, 1.5, (30, 1, 12)):
        step(game, action)
        data.ctrl[:] = np.tile([0, 1.04, -1.8], 4) + 0.3 * action.clip(-1, 1)
        mujoco.mj_step(model, data, 4)
    assert data.time == pytest.approx(30 * game.step_seconds) == 0.12
    assert data.cfrc_ext.any()
    forward = np.zeros(3)
    mujoco.mju_rotVecQuat(forward, np.array([1.0, 0, 0]), data.qpos[3:7])
    parts = [data.qpos[2:], data.qvel, forward[[1, 0]] / np.hypot(*forward[:2])]
    parts += [data.cfrc_ext[1:].clip(-1, 1), data.cinert[1:], data.qfrc_actuator[6:] / 20]
    expected = np.concatenate([part.ravel() for part in (*parts, data.cvel[1:])])
    np.testing.assert_allclose(game.observe(ROW, 0)[0], expected, atol=1e-4)


@pytest.mark.parametrize(
    ("switch", "more"),
    [*zip(EVERYTHING, (78, 130, 12, 78)), ("terrain_profile", 225), ("forward_profile", 25)],
)
def test_each_switch_adds_its_part(switch, more):
    assert task("LeggedForward", **{switch: True}).spec.obs_size == 37 + more


def test_reset_noise_is_bounded_and_seeded():
    first, again, other = (started(2, seed, reset_noise=0.005).physics for seed in (1, 1, 2))
    assert 0.004 < np.abs(first.qvel).max() <= 0.005
    assert 0.004 < np.abs(first.qpos[:, 7:] - [0, 1.04, -1.8] * 4).max() <= 0.005
    assert (first.qpos == again.qpos).all()
    assert (first.qpos != other.qpos).all() and (first.qpos[0] != first.qpos[1]).all()


def test_the_reward_in_flight():
    weights = {"alive_bonus": 0.5, "tilt_cost": 6, "action_rate_cost": 0.1, "control_cost": 0.01}
    game = started(forward_reward=3, **weights)
    step(game, STILL - 0.02)
    put(game, (0, 0, 2), about("y", 60), velocity=(2, 1, 0))
    got = step(game, STILL + 0.03)
    expected = {"forward": 6, "alive": 0.5, "tilt": -3, "contact": 0, "fall": 0}
    expected |= {"control": -0.01 * 12 * 0.03**2, "action_rate": -0.1 * 12 * 0.05**2}
    assert {name: got[f"reward_{name}"] for name in expected} == pytest.approx(expected, rel=0.03)
    assert got["reward"] == pytest.approx(sum(got[f"reward_{name}"] for name in expected))
    motion = [got[name] for name in ("velocity_y", "distance", "position_x", "position_z")]
    assert motion == pytest.approx([1, 0.02, 0.02, 2], rel=0.05)


def test_facing_or_moving_aside_costs():
    game = started(heading_cost=4, sideways_cost=0.5, tilt_cost=1)
    put(game, (0, 0, 2), about("z", -120), velocity=(0, -3, 0))
    got = step(game)
    terms = [got[f"reward_{name}"] for name in ("heading", "sideways", "tilt")]
    assert [*terms, got["reward"]] == pytest.approx([-6, -4.5, 0, -10.5], abs=1e-3)


@pytest.mark.parametrize(("speed", "paid"), [(3, 6), (1, 4), (-3, -12)])
def test_speed_pays_up_to_the_limit(speed, paid):
    game = started(rewarded_speed=1.5)
    put(game, (0, 0, 2), velocity=(speed, 0, 0))
    assert step(game)["reward_forward"] == pytest.approx(paid)


def test_only_the_penalised_bodies_cost():
    plain, shins = started(), started(penalised_bodies=["fl_shin", "hr_shin"], contact_cost=3)
    assert [plain.robot.model.body(body).name for body in plain.robot.penalised] == [
        f"{leg}_thigh" for leg in ("fl", "fr", "hl", "hr")
    ]
    for _ in range(30):
        free, costly = step(plain), step(shins)
    forces = shins.physics.outputs["cfrc_ext"][0, [4, 13]]
    assert free["reward_contact"] == 0
    assert costly["reward_contact"] == pytest.approx(-3 * np.abs(forces).clip(0, 1).sum())
    assert costly["reward_contact"] < -6


@pytest.mark.parametrize(
    ("options", "height", "roll", "cost"),
    [
        ({}, 0.079, 180, 800),
        ({"terminating_bodies": ["fl_thigh"]}, 0.079, 180, 0),
        ({"fall_cost": 5}, 4.1, 0, 5),
        ({"height_range": [-0.2, 5]}, 4.1, 0, 0),
        ({"height_range": [0.4, 4], "terminating_bodies": []}, 0.3, 180, 800),
    ],
)
def test_what_is_a_fall(options, height, roll, cost):
    game = started(alive_bonus=1, **options)
    put(game, (0, 0, height), about("x", roll))
    got = step(game)
    assert (got["terminated"], got["fall"], got["reward_fall"]) == (cost > 0, cost > 0, -cost)
    assert (got["reward_alive"], got["blow_up"]) == (cost == 0, 0)


@pytest.mark.parametrize(("needed", "height", "wins"), [(1, 2, 1), (1.2, 2, 0), (1, 0.2, 0)])
def test_success_is_the_horizon_at_speed_without_a_fall(needed, height, wins):
    game = started(horizon=3, success_speed=needed, height_range=[0.198, 4])
    put(game, (0, 0, height), about("x", 180), velocity=(1.1, 0, 0))
    steps = [step(game) for _ in range(3)]
    assert [(each["truncated"], each["success"]) for each in steps] == [(0, 0), (0, 0), (1, wins)]


@pytest.mark.parametrize("speed", [np.nan, 1e12, 1e5])
def test_a_blow_up_is_a_counted_reset(speed):
    made = task("LeggedForward", **EVERYTHING)
    env = made.make(made.pools.train, 2)
    env.game.physics.qfrc_applied[1, 0] = 50 * speed / 0.01
    result = env.step(torch.zeros(2, 12))
    assert result.signals["blow_up"].tolist() == result.terminated.tolist() == [0, 1]
    assert result.reward[1] == -800
    assert result.final.obs.abs().max() == 32  # the torso's mass, in `cinert`
    assert not env.step(torch.zeros(2, 12)).terminated.any()


def test_tracks_follow_the_seed_the_widths_and_the_level():
    game = started(2, scene="gaps")
    lengths = np.diff(game.state.tracks)
    for part, low, high in ((lengths[:, ::2], 0.3, 1), (lengths[:, 1::2], 2.5, 6)):
        assert low <= part.min() < low + 0.1 and high - 0.1 < part.max() <= high
    assert (lengths[0] != lengths[1]).all()
    assert (started(2, scene="gaps").state.tracks == game.state.tracks).all()
    game = started(2, scene="gaps", gap_widths=[0.4, 0.4])
    game.set_level(0.25)
    game.reset(ROW)
    np.testing.assert_allclose(np.diff(game.state.tracks)[:, ::2].T, [[0.1, 0.4]] * terrain.GAPS)
    assert game.has_levels and not started().has_levels


def test_each_environment_can_have_its_own_level():
    game = started(2, scene="gaps", gap_widths=[0.4, 0.4])
    game.set_env_levels(np.array([0.5, 0.25]))
    game.reset(np.arange(2))
    np.testing.assert_allclose(np.diff(game.state.tracks)[:, ::2].T, [[0.2, 0.1]] * terrain.GAPS)


def test_the_scan_of_the_gaps_recipe_sees_its_narrowest_gap_wherever_that_is():
    values = configure("LeggedForward", "gaps").to_dict()
    narrowest = values["curriculum_min"] * values["gap_widths"][0]
    scan = {name: values[name] for name in ("forward_profile", "forward_points", "forward_window")}
    game = started(scene="gaps", gap_widths=[narrowest] * 2, **scan)
    for x in np.arange(1, 2.8, 0.007):
        put(game, (x, 0, 0.46))
        assert (game.observe(ROW, 0)[0, 37:] == 2).any(), x


@pytest.mark.parametrize(("x", "missed"), [(1.4, False), (1.6, True), (4.1, True)])
def test_a_fall_near_a_gap_misses_it(x, missed):
    game = started(scene="gaps", gap_widths=[0.5, 0.5])
    put(game, (x, 0, 5))
    got = step(game)
    assert got["fall"] and got["gap_missed"] == missed and got["gap_width"] == 0.5


def test_the_profile_agrees_with_rays_at_the_ground_that_the_robot_touches():
    game = started(scene="gaps", terrain_profile=True, terrain_points=6, terrain_reach=0.8)
    model, random = game.robot.model, np.random.default_rng(0)
    model.geom_group[game.robot.geoms] = 1
    data, only_ground = mujoco.MjData(model), np.array([1, 0, 0, 0, 0, 0], np.uint8)
    side, over_gaps = np.linspace(-0.8, 0.8, 6), 0
    lap = game.state.tracks[0, -1]
    for x in (*np.arange(-3, 20, 0.37), *np.arange(lap - 3, lap + 12, 0.37)):
        y, angle = random.uniform(-2.5, 2.5), random.uniform(-180, 180)
        put(game, (x, y, 0.7), about("z", angle))
        data.mocap_pos[:] = game.physics.mocap_pos[0]
        mujoco.mj_kinematics(model, data)
        points = x + 1j * y + (side[:, None] + 1j * side).ravel() * np.exp(1j * np.radians(angle))
        rays = [
            mujoco.mj_ray(model, data, [p.real, p.imag, 0.7], [0, 0, -1], only_ground, 1, -1, None)
            for p in points
        ]
        expected = np.where(np.array(rays) < 0, 2, rays)
        np.testing.assert_allclose(game.observe(ROW, 0)[0, 37:], expected, atol=1e-6)
        over_gaps += (expected == 2).sum()
    assert 500 < over_gaps < 2000


def test_the_forward_profile_looks_ahead():
    window = {"forward_points": [3, 1], "forward_window": [2, 4, 1], "forward_profile": True}
    for options, drops in (({"scene": "gaps", "gap_widths": [1, 1]}, 2), ({}, 0.46)):
        assert started(**window, **options).observe(ROW, 0)[0, 37:] == pytest.approx(
            [0.46, drops, 0.46]
        )


@pytest.mark.parametrize(
    ("x", "y", "falls"), [(0, 0, False), (3.5, 0, True), (5.5, 0, False), (0, 3, True)]
)
def test_platforms_carry_the_robot_and_gaps_do_not(x, y, falls):
    game = started(scene="gaps", gap_widths=[2, 2])
    put(game, (x, y, 0.46))
    assert falls_within(game, 60) == falls


def test_a_platform_feels_like_the_flat_ground():
    flat, platform = started(), started(scene="gaps")
    for action in np.random.default_rng(0).uniform(-1, 1, (40, 1, 12)):
        step(flat, action), step(platform, action)
    np.testing.assert_allclose(flat.physics.qpos, platform.physics.qpos, atol=1e-4)


def test_a_gap_counts_once_when_the_whole_robot_is_over():
    game, counted = started(scene="gaps", gap_widths=[0.5, 0.5]), []
    second = terrain.edge(game.state.tracks[0], 3)
    for x, z in ((3.9, 1), (4.1, 1), (3, 1), (4.1, 1), (second + 1.1, 5), (second + 1.1, 1)):
        put(game, (x, 0, z))
        counted.append(step(game)["gap_crossed"])
    assert counted == [0, 1, 0, 0, 0, 1]


def test_resuming_is_exact_on_any_threads():
    made = task("LeggedForward", scene="gaps", horizon=12, action_rate_cost=1, **EVERYTHING)
    env, actions = made.make(made.pools.train, 3, level=0.5), torch.randn(30, 3, 12)
    for action in actions[:8]:
        env.step(action)
    torch.set_num_threads(2)
    resumed = made.make(made.pools.train, 3, seed=9)
    resumed.load_state_dict(env.state_dict())
    assert torch.equal(env.observe().obs, resumed.observe().obs)
    for action in actions[8:]:
        one, other = env.step(action), resumed.step(action)
        assert torch.equal(one.next.obs, other.next.obs) and torch.equal(one.reward, other.reward)
    assert (env.game.state.tracks == resumed.game.state.tracks).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"gap_widths": [0.1, 0.2]}, "no effect without --scene gaps"),
        ({"scene": "gaps", "gap_widths": [1, 0.2]}, "--gap-widths takes LOW HIGH"),
        ({"terrain_points": 5}, "no effect without --terrain-profile"),
        ({"forward_points": [2, 2]}, "no effect without --forward-profile"),
        ({"forward_profile": True, "forward_window": [1, 2]}, "takes NEAR FAR SIDE"),
        ({"contact_cost": 0, "penalised_bodies": ["torso"]}, "no effect without a --contact-cost"),
        ({"robot": "spott"}, "Did you mean spot"),
        ({"penalised_bodies": ["fl_thig"]}, "--penalised-bodies: .* Did you mean fl_thigh"),
        ({"terminating_bodies": ["world"]}, "--terminating-bodies: the robot has no body 'world'"),
        ({"terminating_bodies": ["fl_shin"], "frame_skip": 20}, "fl_shin is in contact as it"),
        ({"height_range": [0.5, 4]}, "stands at 0.46 m, outside --height-range"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(UserError, match=message):
        task("LeggedForward", **options)
