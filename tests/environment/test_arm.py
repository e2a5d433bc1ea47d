import numpy as np
import pytest
import torch

from benchmarks.arm_controllers import TASKS, play_controller
from environment import GAMES, UserError
from environment.physics import import_mujoco
from evaluation.render.painter import PAINTERS
from evaluation.render.painters import arm as _painters  # noqa: F401 (it registers them)
from evaluation.render.raster import rasterise
from experiments.time_aware.plan import Plan
from learning import Trainer, configure
from tests.environment.tasks import ROW, task

OPEN, CLOSE = np.array([0, 0, 0, 0, 0, 0, -1.0]), np.array([0, 0, 0, 0, 0, 0, 1.0])


def arm(name, rows=1, seed=0, level=1, **settings):
    game = GAMES[name](GAMES[name].Settings.read({"noise_scale": 0} | settings), rows, seed)
    game.set_level(level)
    game.reset(np.arange(rows))
    return game


def move(game, action, steps=1):
    """The last outcome, which is that of the first step to end an episode if one does."""
    rows = np.arange(game.num_envs)
    for _ in range(steps):
        taken = action(rows) if callable(action) else np.tile(action, (len(rows), 1))
        if (outcome := game.step(rows, [taken])).terminated.any():
            break
    return outcome


def put(game, body, *place):
    first = game.model.jnt_qposadr[game.model.body(body).jntadr[0]]
    game.physics.qpos[0, first : first + len(place)] = place
    game.physics.forward(ROW)


def test_the_hand_is_where_the_makers_geometry_puts_it_and_moves_as_mujocos_jacobian_says():
    game, mujoco = arm("CubeStack"), import_mujoco()
    data, expected = mujoco.MjData(game.model), np.zeros((6, game.model.nv))
    data.qpos[:] = game.physics.qpos[0]
    mujoco.mj_forward(game.model, data)
    mujoco.mj_jacBody(game.model, data, expected[:3], expected[3:], game.panda.hand)
    np.testing.assert_allclose(game.panda.jacobian(ROW)[0], expected[:, :7], atol=1e-9)
    # Upright, the flange is at 0.333 + 0.316 + 0.384 - 0.107, and the fingertips 0.1034 below.
    game.physics.qpos[0, :7] = 0
    game.physics.forward(ROW)
    np.testing.assert_allclose(game.position(ROW, "hand")[0], [0.088, 0, 0.8226], atol=1e-6)


@pytest.mark.parametrize(("level", "share"), [(0, 1), (1, 0.1)])
def test_an_action_moves_the_hand_by_its_size_less_the_smoothing(level, share):
    game = arm("CubeStack", level=level)
    move(game, [0, 0.5, 0, 0, 0, 0.2, -1])
    step = game.panda.jacobian(ROW)[0] @ game.observe(ROW, 0)[0, 21:28]
    np.testing.assert_allclose(step / share, [0, 0.0165, 0, 0, 0, 0.0334], atol=6e-4)


def test_joints_keep_to_their_share_of_the_rated_speed_and_do_not_sag():
    game = arm("CubeStack")
    before = game.position(ROW, "hand")
    move(game, OPEN, 10)
    np.testing.assert_allclose(game.position(ROW, "hand"), before, atol=1e-6)
    move(game, [0, 0, 0, 0, 0, 1, -1], 20)
    before = game.physics.qpos[0, :7].copy()
    move(game, [0, 0, 0, 0, 0, 1, -1])
    shares = np.abs(game.physics.qpos[0, :7] - before) / 0.05 / np.repeat([2.175, 2.61], [4, 3])
    assert shares.max() == pytest.approx(0.3, rel=0.03)


def test_the_gripper_is_read_twice_a_second_and_obeys_after_its_delay():
    game = arm("Drawer")
    asked = [OPEN] + [CLOSE] * 10 + [OPEN] * 19
    modes = [move(game, action) and game.observe(ROW, 0)[0, 28] for action in asked]
    assert np.flatnonzero(np.array(modes) > 0).tolist() == list(range(16, 26))


@pytest.mark.parametrize("name", TASKS)
def test_the_controller_succeeds(name):
    assert play_controller(arm(name, 6, noise_scale=1, horizon=180)).success.all()


def test_the_drawer_counts_only_while_grasped_and_its_speed_is_the_instability():
    game = arm("Drawer", level=0)
    move(game, game.advise, 45)
    before = game.opening(ROW)
    outcome = move(game, game.advise)
    assert outcome.signals["instability"] == pytest.approx((game.opening(ROW) - before) / 0.05)
    assert outcome.reward[0] == pytest.approx(2.5 * game.opening(ROW) + 0.06, abs=0.005)
    outcome = move(game, game.advise, 100)
    assert outcome.signals["success"] and 0.35 <= game.opening(ROW) < 0.37 and outcome.reward > 1000
    game.reset(ROW)
    game.physics.qpos[0, 0], game.physics.ctrl[0, 0], game.physics.qpos[0, -1] = 1.5, 1.5, 0.4
    outcome = move(game, OPEN)
    assert game.opening(ROW) > 0.39 and not outcome.terminated and outcome.reward < 0.1


def test_the_drawer_slides_by_its_friction_and_is_pushed_once():
    def coast(**settings):
        game = arm("Drawer", level=0, **settings)
        game.physics.qpos[0, -1], game.physics.qvel[0, -1] = 0.06, 0.4
        forces = [move(game, OPEN) and np.linalg.norm(game.physics.xfrc_applied) for _ in range(12)]
        return game.opening(ROW)[0] - 0.06, forces

    # A mass m, against a friction F and a damping c, stops after (m/c)(v - (F/c) ln(1 + cv/F)).
    assert coast()[0] == pytest.approx(0.4 * (0.4 - 0.7 * np.log(1 + 0.4 / 0.7)), rel=0.15)
    assert coast(drawer_friction=5)[0] < coast()[0] / 2 < coast(mass_scale=1.5)[0] / 2.5
    assert coast(object_push=3)[1] == pytest.approx([0, 3] + [0] * 10)


@pytest.mark.parametrize(("aside", "won"), [(0.018, True), (0.022, False)])
def test_a_stack_must_be_centred(aside, won):
    game = arm("CubeStack", level=0)
    put(game, "object", 0.5 + aside, 0.1, 0.095)
    assert move(game, OPEN, 3).signals["success"] == won


def test_a_stack_must_be_let_go_and_the_table_must_not_be_struck():
    game = arm("CubeStack", level=0)
    outcome = move(game, game.advise, 200)
    way = game.position(ROW, "hand") - game.position(ROW, "object")
    assert outcome.signals["success"] and 0.06 < np.linalg.norm(way) < 0.08
    game = arm("CubeStack")
    outcome = move(game, [0, 0, -0.3, 0, 0, 0, -1], 80)
    assert outcome.terminated and not outcome.signals["success"]
    assert game.position(ROW, "hand")[0, 2] < 0.06


def test_a_pour_is_held_for_two_seconds_with_the_clocks_paused():
    game, outcomes = arm("Pour"), []
    while not (outcomes and outcomes[-1].terminated):
        outcomes.append(move(game, game.advise))
    paused, kept = ([o.signals[n][0] for o in outcomes] for n in ("clocks_paused", "kept_reward"))
    assert outcomes[-1].signals["success"] and paused[-41:] == [False] + [True] * 40
    assert sum(kept) == 200 and game.holds_bead(ROW, "target")
    assert not game.holds_bead(ROW, "object")


@pytest.mark.parametrize(
    ("body", "pose"),
    [
        ("bead", (0.3, 0.3, 0.005)),
        ("target", (0.45, -0.069, 0.05)),
        ("target", (0.6, 0.3, 0.035, 0.7, 0.7, 0, 0)),
        ("object", (0.45, -0.06, 0.05)),
    ],
    ids=["spilling", "bumping", "tipping", "dropping"],
)
def test_a_pour_fails(body, pose):
    game = arm("Pour", level=0)
    assert not move(game, CLOSE, 3).terminated
    put(game, body, *pose)
    outcome = move(game, CLOSE)
    assert outcome.terminated and not outcome.signals["success"]


def test_the_level_widens_the_starts_and_errors_and_critics_read_the_truth():
    rows = np.arange(300)
    for level in (0, 1):
        game = arm("CubeStack", 300, level=level, noise_scale=1)
        starts, truth = game.starts(rows), game.critic_state(rows)
        errors = np.abs(game.observe(rows, 0) - truth).max(0)[[0, 7, 14, 29]]
        assert errors == pytest.approx(level * np.array([0.005, 0.0524, 0, 0.01]), rel=0.05)
        assert np.ptp(starts[:, [0, 4, 6]], axis=0) == pytest.approx(
            level * np.array([0.4, 0.4, 0.3]), rel=0.05
        )
        np.testing.assert_allclose(truth[:, 36:38], starts[:, 3:5] - starts[:, :2], atol=1e-6)
        assert np.hypot(*truth[:, 36:38].T).min() >= 0.15


@pytest.mark.parametrize("name", TASKS)
def test_a_stored_start_and_saved_arrays_both_play_on_exactly(name):
    first, restarted = arm(name, seed=1), arm(name, seed=2)
    move(restarted, CLOSE + 0.2, 8)
    restarted.restart(ROW, first.starts(ROW))
    for game in (first, restarted):
        move(game, game.advise, 3)
    assert np.array_equal(first.observe(ROW, 0), restarted.observe(ROW, 0))

    first, restored = (arm(name, seed=seed, noise_scale=1, object_push=1) for seed in (1, 3))
    move(first, first.advise, 62)
    for key, array in restored.arrays().items():
        array[...] = first.arrays()[key]
    for game in (first, restored):
        move(game, game.advise, 50)
    assert first.state.time == restored.state.time > 62
    assert np.array_equal(first.observe(ROW, 0), restored.observe(ROW, 0))


@pytest.mark.parametrize("start", ["far", [1.05, 0], [2, 0, *[0] * 7], [np.nan, 0, *[0] * 7]])
def test_a_wrong_start_is_refused(start):
    with pytest.raises(UserError, match="A start of Drawer is .the cabinet's x and y"):
        arm("Drawer").start_from(0, start)


@pytest.mark.parametrize("name", TASKS)
def test_every_stage_has_a_recipe_and_only_the_first_imitates(name):
    plan = Plan(name, {})
    assert not plan.config("fastest", "to come", None).to_dict()["advice_coef"]
    trainer = Trainer(configure(name, num_processes=2, num_steps=8, num_epochs=1, threads=1))
    game = trainer.collector.env.game
    advised = torch.tensor(game.advise(np.arange(2))).float()
    rollout = trainer.collector.collect()
    trainer.setup.objectives["advice"].prepare(rollout)
    torch.testing.assert_close(rollout["advice"][0], advised)
    assert rollout["state"].shape[-1] == trainer.setup.spec.obs_size + 3 * (name == "Pour")


@pytest.mark.parametrize("name", TASKS)
def test_the_picture_follows_the_object(name):
    game, painter = arm(name, level=0), PAINTERS[name](task(name), None)

    def orange():
        red, _, blue = np.asarray(rasterise(painter.board(game), 0.5), int).transpose(2, 0, 1)
        return np.argwhere(red - blue > 90).mean(0)

    before, start = orange(), game.position(ROW, "object")
    move(game, game.advise, 55)
    moved = (game.position(ROW, "object") - start)[0] @ painter.view.matrix / 2
    assert np.linalg.norm(moved) > 10 and orange() - before == pytest.approx(moved[::-1], abs=9)


@pytest.mark.parametrize("name", ["Drawer", "CubeStack"])
def test_what_the_hand_has_not_touched_starts_at_rest(name):
    assert move(arm(name), OPEN).signals["instability"] < 0.005
