"""Pictures and grids, from an environment's observation to the CNNs and the stores."""

import json

import numpy as np
import pytest
import torch
from gymnasium import spaces

from environment import UserError
from environment.pictures import Picture, find_pictures, shrunk, shrunk_space
from environment.spaces import describe, flatten
from learning import Agent, Trained, Trainer, configure
from learning.files import checkpoint
from learning.storage.pixels import PixelCodec
from tests.outside_envs import Constant, box, gym_name, registered
from tests.tiny_games import LATENT, Ragged, trained_for, trainer_for, weights

CNN = {"hidden_channels": [2], "kernel_sizes": [2]}


def pixels(*shape):
    return spaces.Box(0, 255, shape, np.uint8)


SPACES = {
    "grid": spaces.Box(0, 1, (5, 4, 26)),
    "few channels": spaces.Box(0, 1, (6, 7, 2)),
    "colour": pixels(8, 6, 3),
    "stack": pixels(4, 40, 36, 3),
    "large": pixels(280, 480, 3),
    "parts": spaces.Dict(a=box(3), b=pixels(40, 36, 3), c=pixels(1, 1, 2), d=pixels(2, 44, 40)),
}


@registered
class Camera(Constant):
    def __init__(self, shows, steers=False):
        super().__init__(length=3)
        self.observation_space = SPACES[shows]
        self.action_space = spaces.Box(-1, 1, (2,)) if steers else self.action_space

    def look(self):
        self.observation_space.seed(self.steps)
        return self.observation_space.sample()


def camera(shows, recipe=None, steers=False, **flags):
    flags = {"num_processes": 2, "num_steps": 4, "num_mini_batch": 1, "num_epochs": 1} | flags
    kwargs = {"shows": shows, "steers": steers}
    return trainer_for(gym_name("Camera"), recipe, env_kwargs=kwargs, **flags)


def input_channels(cnn, layers=1):
    return [weight.shape[2] for weight in list(cnn.weights)[::layers]]


@pytest.mark.parametrize(
    ("shape", "planes"),
    [
        ((5, 4, 26), (26, 5, 4)),
        ((26, 5, 4), (26, 5, 4)),
        ((25, 13, 7), (25, 13, 7)),
        ((25, 15, 7), (25, 15, 7)),
        ((64, 8, 3), (3, 64, 8)),
        ((7, 7, 5), (5, 7, 7)),
        ((6, 7, 2), (2, 6, 7)),
        ((280, 480, 3), (3, 280, 480)),
        ((4, 84, 84), (4, 84, 84)),
        ((4, 84, 84, 3), (12, 84, 84)),
        ((4, 3, 84, 84), (12, 84, 84)),
    ],
)
def test_height_and_width_are_the_axes_that_are_most_alike(shape, planes):
    assert Picture(shape).planes == planes


def test_stacked_frames_become_channels_in_order():
    frames = torch.arange(2 * 5 * 4 * 3.0).view(2, 5, 4, 3)
    planes = Picture((2, 5, 4, 3)).as_planes(frames.view(1, -1))[0]
    assert torch.equal(planes[4], frames[1, :, :, 1])


def test_the_user_is_told_how_a_grid_is_read_and_can_change_that():
    guessed, told, flat = (camera("grid", **f) for f in (CNN, CNN | {"channel_axis": "first"}, {}))
    assert [input_channels(each.policy.actor.cnn) for each in (guessed, told)] == [[26], [5]]
    assert "26 channels of 5 by 4" in guessed.task.notes[-1] and not told.task.notes
    assert "flat vector" in flat.task.notes[-1]


@pytest.mark.parametrize(
    ("shows", "steers", "channels"), [("stack", False, [12]), ("parts", True, [3, 2])]
)
def test_the_default_gives_every_picture_a_cnn(shows, steers, channels):
    trainer = camera(shows, "default", steers)
    assert input_channels(trainer.policy.actor.cnn, layers=3) == channels
    trainer.update()


def test_a_stack_reaches_the_cnn_within_0_to_1():
    cnn = camera("stack", **CNN).policy.actor.cnn
    white = torch.from_numpy(flatten(describe(SPACES["stack"]), np.full((4, 40, 36, 3), 255), 1))
    expected = cnn.weights[0][0].sum((1, 2, 3)).tanh()
    torch.testing.assert_close(cnn(white).view(2, -1)[:, 0], expected)


def test_large_pictures_are_shrunk_and_remembered_through_a_cnn_as_bytes():
    trainer = camera("large", "pace", history_size=2)
    trainer.update()
    rollout, policy = trainer.collector.collect(), trainer.policy
    assert policy.spec.image_shape == (96, 96, 3)
    assert sum(weight.numel() for weight in policy.parameters()) < 2e6
    assert (
        rollout.fields["obs"].dtype == rollout.history.state_dict()["tokens"].dtype == torch.uint8
    )
    torch.testing.assert_close(policy(rollout.whole()).z, rollout.flat()["latent"])
    assert Agent(trainer.trained()).act(SPACES["large"].sample()) in (0, 1)


@pytest.mark.parametrize("flags", [LATENT, {"all_has_final_obs": True, "joint_training": True}])
def test_what_is_remembered_has_a_cnn_unless_that_is_turned_off(flags):
    def convolutions(**more):
        policy = camera("colour", **CNN, **flags, **more).policy
        return sum(weight.ndim == 5 for weight in policy.parameters())

    assert convolutions() > convolutions(history_cnn=False) == 2


@pytest.mark.parametrize("shape", [(8, 9, 3), (3, 8, 9), (2, 8, 9, 3), (8, 9)])
def test_shrinking_averages_and_keeps_the_channels_apart(shape):
    picture = np.zeros(shape, np.uint8)
    channels_last = shape[-1] == 3
    picture[(..., 1) if channels_last else 0] = 200 if len(shape) > 2 else 0
    picture += 10
    space = shrunk_space(spaces.Dict(seen=pixels(*shape), speed=box(9)), 5)
    small = shrunk(describe(space), {"seen": picture, "speed": np.ones(9, np.float32)}, 5)
    assert space.contains(small) and space["speed"] == box(9)
    planes = Picture(small["seen"].shape).as_planes(torch.from_numpy(small["seen"])[None])[0]
    expected = {1: [10], 3: [10, 210, 10] if channels_last else [210, 10, 10], 6: [10, 210, 10] * 2}
    assert planes.flatten(1).float().mean(1).tolist() == expected[len(planes)]


@pytest.mark.parametrize("rows", [0, 1, 5])
def test_packing_loses_nothing(rows):
    form = describe(SPACES["parts"])
    flat = [flatten(form, SPACES["parts"].sample(), 1) for _ in range(5)]
    values = torch.cat([torch.from_numpy(np.vstack(flat)), torch.randn(5, 2)], 1)[:rows]
    codec = PixelCodec(find_pictures(form))
    assert codec.pack(values).shape == (rows, values.shape[1] + 3 * (3 + 2))
    assert torch.equal(codec.unpack(codec.pack(values)), values)


@pytest.mark.parametrize("algo", [{}, {"algo": "dqn", "num_updates": 1, "mini_batch_size": 4}])
def test_training_on_bytes_equals_training_on_floats(algo, monkeypatch):
    flags = CNN | LATENT | algo | {"env_kwargs": {"shows": "colour"}, "history_size": 2}
    flags |= {"use_latent_critic": not algo, "auxiliary_transition_pred_coef": 1}
    packed = trained_for(2, gym_name("Camera"), **flags)
    monkeypatch.setattr(PixelCodec, "pack", lambda _, rows: rows)
    floats = trained_for(2, gym_name("Camera"), **flags)
    assert torch.equal(weights(packed), weights(floats))
    saved = floats.state_dict()
    monkeypatch.undo()
    Trainer(floats.config, saved).update()


def test_a_cnn_from_before_these_settings_keeps_its_shape(tmp_path):
    old = camera("few channels", **CNN, **LATENT, channel_axis="first", history_cnn=False)
    state = old.trained().state_dict()
    del state["config"]["channel_axis"], state["config"]["history_cnn"]
    (tmp_path / "old.pt").write_bytes(checkpoint.serialise(state))
    assert input_channels(Trained.load(tmp_path / "old.pt").policy.actor.cnn) == [6]


@pytest.mark.parametrize("flags", [{"picture_size": 8}, {"channel_axis": "last"}])
def test_without_pictures_these_settings_are_refused(flags):
    with pytest.raises(UserError, match="no effect"):
        configure(gym_name("Constant"), **flags)


def test_a_game_can_say_where_its_channels_are(monkeypatch):
    monkeypatch.setattr(Ragged, "channel_axis", "last")
    trainer = trainer_for("Ragged", hidden_channels=[2], kernel_sizes=[1])
    assert input_channels(trainer.policy.actor.cnn) == [2] and not trainer.task.notes


def test_an_older_config_as_a_recipe_gives_the_same_networks(tmp_path):
    flags = {"channel_axis": "first", "history_cnn": False}
    old = camera("few channels", **CNN, **LATENT, **flags).trained().state_dict()
    del old["config"]["channel_axis"], old["config"]["history_cnn"]
    (tmp_path / "checkpoints").mkdir()
    (tmp_path / "checkpoints" / "latest.pt").write_bytes(checkpoint.serialise(old))
    (tmp_path / "config.yaml").write_text(json.dumps(old["config"]))
    assert flags.items() <= configure(recipe=str(tmp_path / "config.yaml")).to_dict().items()
