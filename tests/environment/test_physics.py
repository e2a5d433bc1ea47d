import sys

import mujoco
import numpy as np
import pytest
import torch

from environment import UserError
from environment.physics import Physics, import_mujoco

PENDULUM = """
<mujoco>
  <worldbody>
    <body name="cart" pos="0 0 1">
      <joint type="slide" axis="1 0 0"/>
      <geom size=".05" mass="1"/>
      <body name="rope">
        <joint axis="0 1 0" range="-20 20"/>
        <body name="load" pos="0 0 {length}">
          <geom size=".02" mass="{mass}"/>
          <site name="load"/>
        </body>
      </body>
    </body>
  </worldbody>
  <actuator><general site="load" gear="1 0 0 0 0 0"/></actuator>
  <sensor><framepos objtype="site" objname="load"/></sensor>
</mujoco>
"""
ALL = np.arange(3)
LOAD = 3


def pendulum(length=0.3, mass=0.5):
    return mujoco.MjModel.from_xml_string(PENDULUM.format(length=-length, mass=mass))


@pytest.fixture(params=[1, 2])
def physics(request):
    threads = torch.get_num_threads()
    torch.set_num_threads(request.param)
    made = Physics(pendulum(), 3, ["sensordata"], ["body_mass", "body_pos"])
    torch.set_num_threads(threads)
    assert made.threads == request.param
    return made


def test_each_copy_moves_as_a_model_compiled_with_its_parameters(physics):
    physics.parameters["body_pos"][:, LOAD, 2] = [-0.2, -0.3, -0.4]
    physics.ctrl[:, 0] = [4, 5, 6]
    physics.xfrc_applied[2, LOAD, 0] = 3
    assert not physics.step(ALL, 200, current=True).any()
    for row, length in enumerate([0.2, 0.3, 0.4]):
        model = pendulum(length)
        data = mujoco.MjData(model)
        data.ctrl[0] = 4 + row
        data.xfrc_applied[LOAD, 0] = 3 * (row == 2)
        mujoco.mj_step(model, data, 200)
        mujoco.mj_forward(model, data)
        np.testing.assert_allclose(physics.qpos[row], data.qpos, atol=1e-9)
        np.testing.assert_allclose(physics.outputs["sensordata"][row], data.sensordata, atol=1e-9)


def test_only_the_given_rows_step_or_reset(physics):
    physics.ctrl[:] = 1
    physics.step(np.array([0, 2]), 5)
    physics.reset(np.array([2]))
    assert physics.qvel.any(1).tolist() == [True, False, False]
    assert physics.ctrl[:, 0].tolist() == [1, 1, 0]


def test_copying_the_arrays_resumes_exactly(physics):
    physics.parameters["body_mass"][:, LOAD] = [0.1, 1, 3]
    physics.ctrl[:] = 8
    physics.step(ALL, 150)
    resumed = Physics(pendulum(), 3, ["sensordata"], ["body_mass", "body_pos"])
    for name, array in resumed.arrays().items():
        array[...] = physics.arrays()[name]
    np.testing.assert_array_equal(resumed.outputs["sensordata"], physics.outputs["sensordata"])
    physics.step(ALL, 150)
    resumed.step(ALL, 150)
    np.testing.assert_array_equal(resumed.qpos, physics.qpos)


def test_a_blow_up_is_marked_undone_and_silent(physics, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    physics.qpos[:, 0] = 0.5
    physics.forward(ALL)
    for _ in range(2):
        physics.qfrc_applied[1:] = 1e9, 1e9
        assert physics.step(ALL, 5).tolist() == [False, True, True]
    assert physics.qpos[1, 0] == physics.outputs["sensordata"][1, 0] == 0.5
    physics.reset(ALL)
    assert not physics.step(ALL, 5).any()
    assert capfd.readouterr() == ("", "")
    assert not list(tmp_path.iterdir())


def test_a_missing_mujoco_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "mujoco", None)
    with pytest.raises(UserError, match=r"pip install \"\.\[mujoco\]\""):
        import_mujoco()
