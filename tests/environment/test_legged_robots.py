"""Other robots than the built-in one: the user's XML, and Menagerie's by name."""

import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

from environment import Task, UserError, legged
from environment.legged import LeggedForward
from evaluation.render import PAINTERS
from evaluation.render.raster import rasterise
from tests.environment.tasks import ROW
from tests.environment.test_legged import about, falls_within, put, started, step

LEG = """
<body name="{leg}_HIP" pos="{x} {y} 0">
  <geom type="ellipsoid" size=".04 .03 .03"/>
  <body name="{leg}_THIGH">
    <joint name="{leg}_HFE" axis="0 1 0"/><geom type="cylinder" fromto="0 0 0 0 0 -.2" size=".02"/>
    <body name="{leg}_SHANK" pos="0 0 -.2">
      <joint name="{leg}_KFE" axis="0 1 0"/><geom pos="0 0 -.2" size=".03"/>
    </body>
  </body>
</body>"""
LEGS = {"LF": (0.3, 0.2), "RF": (0.3, -0.2), "LH": (-0.3, 0.2), "RH": (-0.3, -0.2)}
SERVO = '<position joint="{}" kp="100"/>'


def walker(actuator=SERVO, torso="", world="", rest=""):
    legs = "".join(LEG.format(leg=leg, x=x, y=y) for leg, (x, y) in LEGS.items())
    joints = [f"{leg}_{joint}" for leg in LEGS for joint in ("HFE", "KFE")]
    return f"""<mujoco>
      <default><joint damping="1" armature=".01"/></default>
      <asset><mesh name="hull" vertex=".3 0 0  -.3 .1 0  -.3 -.1 0  0 0 .1"/></asset>
      <worldbody>{world}
        <body name="base" pos="3 3 3" {torso}>
          <freejoint/><geom type="mesh" mesh="hull"/>{legs}
        </body>
      </worldbody>
      <actuator>{"".join(map(actuator.format, joints))}</actuator>{rest}
    </mujoco>"""


@pytest.fixture
def load(tmp_path):
    def load(text, **options):
        (tmp_path / "robot.xml").write_bytes(text.encode())
        return started(robot=str(tmp_path / "robot.xml"), **options)

    return load


def names(game, bodies):
    return [game.robot.model.body(body).name for body in bodies]


@pytest.mark.parametrize("scene", ["flat", "gaps"])
def test_a_file_with_no_keyframe_is_set_on_the_ground(load, scene):
    game = load("\ufeff" + walker().replace("\n", "\r\n"), scene=scene)
    assert game.physics.qpos[0, :3] == pytest.approx([0, 0, 0.43], abs=1e-4)
    assert names(game, game.robot.terminating) == ["base", *(f"{leg}_HIP" for leg in LEGS)]
    assert names(game, game.robot.penalised) == [f"{leg}_THIGH" for leg in LEGS]
    for _ in range(30):
        got = step(game, np.zeros((1, 8)))
    assert got["position_z"] == pytest.approx(0.43, abs=0.005)


def test_the_pose_is_the_keyframe_home_and_upright_is_as_it_stands(load):
    pose = "5 5 .5  .6 .48 0 .64" + " .25" * 8
    game = load(
        walker(rest=f'<keyframe><key name="sit"/><key name="home" qpos="{pose}"/></keyframe>'),
        tilt_cost=1,
    )
    assert game.observe(ROW, 0)[0, [0, -2, -1]] == pytest.approx([0.5, 0, 1], abs=1e-6)
    assert step(game, np.full((1, 8), 0.1))["reward_tilt"] == pytest.approx(0, abs=1e-3)
    assert game.physics.ctrl[0] == pytest.approx([0.3] * 8)


def test_motors_span_their_range(load):
    text = walker('<motor joint="{}" ctrlrange="-2 6"/>')
    game = load(text)
    step(game, np.array([[-1, 0, 1, 0.5] * 2]))
    assert game.physics.ctrl[0].tolist() == [-2, 2, 6, 4] * 2
    with pytest.raises(UserError, match="--action-scale has no effect without a robot with"):
        load(text, action_scale=1)


@pytest.mark.parametrize("around", ["{}", "<body>{}</body>"])
def test_a_scenes_own_floor_does_not_fill_the_gaps(load, around):
    floor = around.format('<geom type="plane" size="9 9 1"/>')
    game = load(walker(world=floor), scene="gaps", gap_widths=[2, 2])
    put(game, (3.5, 0, 0.43))
    assert falls_within(game, 50)


def with_paired_feet():
    """As in models for MJX: nothing collides, except each foot with the floor by a <pair>."""
    pair = '<pair geom1="{}" geom2="{}" friction=".3 .3"/>'
    pairs = [pair.format(*(leg, "floor")[:: 1 if leg[0] == "L" else -1]) for leg in LEGS]
    text = walker(
        world='<geom name="floor" type="plane" size="9 9 1"/>',
        rest=f"<contact>{''.join(pairs)}</contact>",
    ).replace("<default>", '<default><geom contype="0" conaffinity="0"/>')
    for leg in LEGS:
        text = text.replace('<geom pos="0 0 -.2"', f'<geom name="{leg}" pos="0 0 -.2"', 1)
    return text


@pytest.mark.parametrize(("scene", "x"), [("flat", 0), ("file", 0), ("gaps", 0), ("gaps", 5.5)])
def test_feet_that_touch_the_floor_only_through_pairs_carry_the_robot(load, scene, x):
    game = load(with_paired_feet(), scene=scene, **{"gap_widths": [2, 2]} if x else {})
    assert game.physics.qpos[0, 2] == pytest.approx(0.43, abs=1e-4)
    put(game, (x, 0, 0.43))
    assert not falls_within(game, 50)
    assert game.physics.qpos[0, 2] == pytest.approx(0.43, abs=0.005)
    assert (game.robot.model.pair_friction[:, 0] == 0.3).all()
    if x:
        put(game, (3.5, 0, 0.43))
        assert falls_within(game, 50)


AHEAD = {"forward_profile": True, "forward_points": [4, 1], "forward_window": [1, 4, 0]}
STEPS = """
<geom type="box" pos="1 0 0" size=".2 .2 .1" rgba="0 0 0 0"/>
<body pos="0 2 0"><geom type="box" size=".2 .2 .3"/></body>
<geom type="box" pos="2 0 0" size=".2 .2 .2" contype="0" conaffinity="0"/>
<geom type="cylinder" pos="3 0 0" size=".2 .6"/>"""


@pytest.mark.parametrize("scene", ["flat", "gaps"])
def test_a_profile_sees_the_fixed_shapes_that_collide_and_turns_with_the_robot(load, scene):
    widths = {"gap_widths": [2, 2]} if scene == "gaps" else {}
    game = load(walker(world=STEPS), scene=scene, **AHEAD, **widths)
    last = 2 if widths else 0.43
    assert game.observe(ROW, 0)[0, -4:] == pytest.approx([0.33, 0.43, -0.17, last], abs=1e-4)
    put(game, (0, 0, 0.5), about("z", 90))
    assert game.observe(ROW, 0)[0, -4:-2] == pytest.approx([0.5, 0.2], abs=1e-4)


def test_a_profile_tells_left_from_right(load):
    sides = {"forward_points": [1, 2], "forward_window": [0, 0, 1], "forward_profile": True}
    game = load(walker(world=STEPS), **sides)
    put(game, (0, 0, 0.5), about("z", 90))
    assert game.observe(ROW, 0)[0, -2:] == pytest.approx([0.4, 0.5], abs=1e-4)


def on_a_hill():
    """The robot is written at (3, 3), on a plateau 0.5 m high. From x = 4 it falls to 0 at 6."""
    return walker(
        world='<geom type="hfield" hfield="hill" pos="4 3 0"/>',
        rest='<asset><hfield name="hill" nrow="2" ncol="3" size="2 2 .5 .1" '
        'elevation="1 1 0 1 1 0"/></asset>',
    )


def test_the_files_own_terrain_carries_the_robot_and_is_seen_and_drawn(load):
    window = AHEAD | {"forward_window": [0.5, 3.5, 0]}
    game = load(on_a_hill(), scene="file", **window)
    assert game.physics.qpos[0, :3] == pytest.approx([3, 3, 0.93], abs=1e-4)
    assert game.observe(ROW, 0)[0, -4:] == pytest.approx([0.43, 0.555, 0.805, 2], abs=0.005)
    made = Task("LeggedForward", game.settings)
    board = np.array(rasterise(PAINTERS["LeggedForward"](made, made.pools.eval[0]).board(game)))
    assert board[240 - 80, 250].tolist() == board[240 - 40, 570].tolist() == [0x8A, 0x6D, 0x3B]
    assert not falls_within(game, 30)
    assert game.physics.qpos[0, 2] == pytest.approx(0.93, abs=0.01)


def test_a_sloping_plane_is_seen_without_end(load):
    slope = '<geom type="plane" pos="3 3 0" size=".1 .1 1" zaxis="-.1 0 1"/>'
    game = load(walker(world=slope), scene="file", **AHEAD)
    obs = game.observe(ROW, 0)[0]
    assert obs[0] - obs[-4:] == pytest.approx([0.1, 0.2, 0.3, 0.4], abs=1e-5)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (walker(), "no fixed geom that collides"),
        (walker(world=STEPS), "no ground beneath"),
        (walker(world=STEPS, rest="<keyframe><key/></keyframe>"), "no ground beneath"),
        (
            walker(world='<geom type="plane" size="1 1 1" contype="2" conaffinity="2"/>'),
            "no fixed geom that collides with the robot",
        ),
    ],
    ids=range(4),
)
def test_a_file_without_ground_is_no_scene(load, text, message):
    with pytest.raises(UserError, match=f"--scene file: .* {message}"):
        load(text, scene="file")


def test_a_shape_that_the_robot_passes_through_is_named_and_not_seen(load, capsys):
    box = '<geom name="step" type="box" pos="1 0 0" size=".2 .2 .1" contype="1" conaffinity="1"/>'
    game = load(with_paired_feet().replace("<worldbody>", f"<worldbody>{box}"), **AHEAD)
    assert game.observe(ROW, 0)[0, -4:] == pytest.approx([0.43] * 4, abs=1e-4)
    assert "it passes through step" in capsys.readouterr().err


def test_the_built_in_robot_stands_on_a_terrain_that_is_included_beside_it(load, tmp_path):
    shutil.copy(Path(legged.__file__).with_name("quadruped.xml"), tmp_path)
    floor = '<worldbody><geom type="plane" size="1 1 1"/></worldbody>'
    game = load(f'<mujoco><include file="quadruped.xml"/>{floor}</mujoco>', scene="file")
    assert not falls_within(game, 60)


def test_every_kind_of_shape_is_drawn_where_it_is(load):
    game = load(walker())
    made = Task("LeggedForward", game.settings)
    board = np.array(rasterise(PAINTERS["LeggedForward"](made, made.pools.eval[0]).board(game)))
    # The mesh, and the near front thigh and foot, at 160 pixels a metre.
    assert board[240 - 73, 250].tolist() == [0x2F, 0x6F, 0xDE]
    assert board[240 - 42, 288].tolist() == board[240 + 6, 288].tolist() == [0x39, 0x46, 0x5A]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "cannot load it"),
        (walker()[:-30], "cannot load it.*XML"),
        (walker().replace("<freejoint/>", '<freejoint colour="red"/>'), "cannot load it.*colour"),
        (walker('<motor joint="{}x"/>'), "cannot load it.*LF_HFEx"),
        (walker(rest='<asset><mesh file="gone.stl"/></asset>'), "cannot load it.*gone.stl"),
        (walker().replace("<freejoint/>", ""), "first joint must be a <freejoint/>"),
        (walker(""), "no actuators"),
        (
            walker().replace("<default>", '<default><geom contype="0" conaffinity="0"/>'),
            "none of its geoms collides",
        ),
        (walker(SERVO.replace("100", "1e9")), "blows up as it stands"),
    ],
    ids=range(9),
)
def test_a_broken_model_gets_a_message(load, text, message, capfd):
    with pytest.raises(UserError, match=rf"--robot \S+robot.xml: .*{message}"):
        load(text)
    assert capfd.readouterr() == ("", "")


def test_a_file_is_remembered_by_its_whole_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert LeggedForward.Settings.read({"robot": "a.xml"}).robot == str(tmp_path / "a.xml")
    with pytest.raises(UserError, match="there is no file"):
        started(robot="a.xml")


@pytest.fixture
def menagerie(tmp_path, monkeypatch):
    monkeypatch.setenv("MENAGERIE_ROOT", str(tmp_path))

    def add(name, text):
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).write_text(text)

    return add


def test_menagerie_robots_load_by_name(menagerie):
    menagerie("boston_dynamics_spot/spot.xml", walker())
    menagerie("anybotics_anymal_c/anymal_c.xml", walker(torso='quat="0 0 0 1"'))
    assert started(robot="Spot").physics.qpos[0, 2] == pytest.approx(0.43)
    bent = [0.4, -0.8] * 2 + [-0.4, 0.8] * 2
    expected = [0, 0, 0.03 + 0.4 * np.cos(0.4), 1, 0, 0, 0, *bent]
    assert started(robot="anymal").physics.qpos[0] == pytest.approx(expected)


def test_a_missing_menagerie_says_what_to_do(menagerie, monkeypatch):
    with pytest.raises(UserError, match="MENAGERIE_ROOT .* boston_dynamics_spot/spot.xml"):
        started(robot="spot")
    monkeypatch.setitem(sys.modules, "mujoco_menagerie", None)
    with pytest.raises(UserError, match=r'pip install "\.\[mujoco\]"'):
        started(robot="anymal")
