"""Tuple and Dict actions, and the forms that a mask can take."""

import math
from contextlib import closing

import numpy as np
import pytest
import torch
from gymnasium import spaces

from environment import EnvSpec, UserError
from environment.adapters.peers import random_actions
from environment.adapters.reading import read_mask
from environment.spaces import ActionSpec
from evaluation import OnlineSettings, online_test
from learning import Trainer, configure, load_agent
from learning.model import distributions
from tests.outside_envs import Constant, box, numbers, registered

TWO, THREE = spaces.Discrete(2), spaces.Discrete(3)
MIXED = spaces.Dict(
    aim=spaces.Box(2, 6, (1,)),
    tool=spaces.Tuple([spaces.Discrete(3, start=5), spaces.MultiBinary(1)]),
)


def test_a_nested_action_goes_there_and_back():
    spec = ActionSpec.of(MIXED)
    chosen = np.array([[0.5, 2, 1]], np.float32)
    native = spec.to_native(chosen)
    (member,) = spec.members(native)
    assert MIXED.contains(member) and member == {"aim": [5], "tool": (7, [1])}
    assert spec.native_of(member).tolist() == native[0].tolist() == [5, 7, 1]
    encoded = distributions.encode_action(torch.from_numpy(chosen), spec)
    assert spec.encode(native).tolist() == encoded.tolist() == [[0.5, 0, 0, 1, 0, 1]]
    assert EnvSpec.from_dict(EnvSpec({}, spec).to_dict()).action == spec
    for wrong in ({"aim": [5]}, {"aim": [7], "tool": (7, [1])}, {"aim": [5], "tool": (6.5, [1])}):
        assert spec.native_of(wrong) is None


def test_a_mixed_action_has_the_product_of_its_parts_probabilities():
    spec = ActionSpec.of(MIXED)
    parameters = torch.tensor([[0.25, 0, math.log(3), 9, 0, 0] + [math.log(2)] * 6])
    mask = torch.tensor([[1, 1, 1, 0, 1, 1]]).bool()
    mixed = distributions.make(distributions.Gaussian, parameters, spec, mask)
    normal = torch.distributions.Normal(0.25, 2.0)
    expected = normal.log_prob(torch.tensor(1.0)) + math.log(3 / 4 * 1 / 2)
    assert mixed.log_prob(torch.tensor([[1.0, 1, 0]])).item() == pytest.approx(expected.item())
    assert mixed.mode().tolist() == [[0.25, 1, 0]]
    entropies = [normal.entropy().item(), math.log(4) - 0.75 * math.log(3), math.log(2)]
    assert mixed.entropy()[0].tolist() == pytest.approx(entropies)
    drawn = distributions.uniform_actions(spec, 200, mask.expand(200, -1))
    assert set(drawn[:, 1].tolist()) == {0, 1} and 0.9 < drawn[:, 0].abs().max() <= 1
    assert random_actions(spec, np.array([[0.25, 0.99, 0]]), mask.numpy()).tolist() == [[3, 6, 0]]


def int8(*values):
    return np.array(values, np.int8)


@pytest.mark.parametrize(
    ("space", "mask", "flags"),
    [
        (THREE, int8(0, 1, 1), [0, 1, 1]),
        (spaces.MultiDiscrete([2, 3]), (int8(0, 1), int8(1, 0, 1)), [0, 1, 1, 0, 1]),
        (spaces.MultiDiscrete([2, 3]), (int8(0, 1), int8(0, 0, 0)), [0, 1, 1, 0, 0]),
        (spaces.MultiDiscrete([[1, 2]]), ((int8(1), int8(0, 1)),), [1, 0, 1]),
        (spaces.MultiBinary(3), int8(0, 1, 2), [1, 0, 0, 1, 1, 1]),
        (spaces.Tuple([TWO, THREE]), (None, int8(0, 0, 1)), [1, 1, 0, 0, 1]),
        (spaces.Dict(a=TWO, b=TWO), {"b": int8(0, 1), "a": int8(1, 0)}, [1, 0, 0, 1]),
        (MIXED, {"aim": None, "tool": (int8(0, 1, 0), int8(0))}, [1, 0, 1, 0, 1, 0]),
    ],
)
def test_a_mask_allows_what_gymnasium_samples_with_it(space, mask, flags):
    spec = ActionSpec.of(space)
    space.seed(0)
    sampled = spec.encode(np.array([spec.native_of(space.sample(mask)) for _ in range(40)]))
    assert read_mask(mask, spec).tolist() == sampled.any(0).tolist() == flags
    assert read_mask(np.array(flags, bool), spec).tolist() == flags


@pytest.mark.parametrize(
    ("space", "mask", "message"),
    [
        (THREE, [0, -np.inf, 0], "must hold 0 or 1"),
        (spaces.MultiDiscrete([2, 2]), [1, 0], "2 entries, not 4"),
        (spaces.Dict(a=TWO), {"b": [1, 0]}, r"keys \['b'\], and its space \['a'\]"),
    ],
)
def test_a_mask_that_cannot_be_read_is_refused(space, mask, message):
    with pytest.raises(UserError, match=message):
        read_mask(mask, ActionSpec.of(space))


@registered
class Workshop(Constant):
    """Pays up to 1 for aiming at 5, and 1 for tool 7. Tool 6 is masked."""

    action_space = MIXED

    def pay(self, action):
        assert action["tool"][0] != 6
        return 1 - abs(action["aim"] - 5) / 3 + (action["tool"][0] == 7)

    def info(self):
        return {"action_mask": {"aim": None, "tool": (int8(1, 0, 1), None)}}


@registered
class TwoHands(Constant):
    """One agent, though its observation and its action are both pairs."""

    observation_space, action_space = spaces.Tuple([box(1)] * 2), spaces.Tuple([TWO, THREE])

    def look(self):
        return numbers(0), numbers(1)

    def pay(self, action):
        return float(action == (1, 2))


def trained(name, updates):
    flags = {"num_processes": 4, "num_steps": 16, "num_mini_batch": 1, "hidden_dims": [8]}
    flags |= {"lr": 0.02, "gamma": 0, "threads": 1}
    with closing(Trainer(configure(f"{__name__}:{name}-v0", algo="ppo", **flags))) as trainer:
        for _ in range(updates):
            trainer.update()
    return trainer


def test_a_mixed_action_is_learned_scored_and_played(tmp_path):
    trainer = trained("Workshop", 12)
    result = online_test(trainer.trained(), OnlineSettings(repeats=8), intervals=False)
    assert result.scores["return"].overall.mean > result.references["random"]["return"].overall.mean
    trainer.trained().save(tmp_path / "agent.pt")
    agent = load_agent(tmp_path / "agent.pt")
    action = agent.act([0], deterministic=True)
    assert MIXED.contains(action) and action["tool"][0] == 7 and abs(action["aim"] - 5) < 0.6
    assert agent.act([0], {"tool": (int8(1, 0, 0), None)})["tool"][0] == 5


def test_pairs_with_one_reward_are_one_agents(tmp_path):
    trained("TwoHands", 6).trained().save(tmp_path / "agent.pt")
    assert load_agent(tmp_path / "agent.pt").act(([0], [1]), deterministic=True) == (1, 2)
