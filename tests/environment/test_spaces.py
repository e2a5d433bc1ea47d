import json

import numpy as np
import pytest
from gymnasium import spaces

from environment import UserError
from environment.spaces import ActionSpec, describe, flat_size, flatten

NESTED = spaces.Dict(
    hand=spaces.Tuple([spaces.Discrete(3, start=-1), spaces.MultiBinary(2)]),
    dice=spaces.MultiDiscrete([[2, 3], [4, 2]], start=[[1, 0], [0, 5]]),
    view=spaces.Dict(depth=spaces.Box(-1, 1, (2, 2))),
)


@pytest.mark.parametrize("space", [NESTED, spaces.Discrete(4), spaces.Box(0, 1, ())])
def test_flattening_agrees_with_gymnasium_after_saving_the_form(space):
    form = json.loads(json.dumps(describe(space)))
    assert flat_size(form) == spaces.flatdim(space)
    space.seed(0)
    for _ in range(20):
        sample = space.sample()
        flat = flatten(form, sample, 1)
        assert flat.dtype == np.float32
        np.testing.assert_allclose(flat, [spaces.flatten(space, sample)])


def test_stacked_observations_become_rows():
    form = describe(spaces.Tuple([spaces.Discrete(2), spaces.Box(0, 9, (2,))]))
    flat = flatten(form, (np.array([1, 0]), np.array([[2, 3], [4, 5]])), 2)
    assert flat.tolist() == [[0, 1, 2, 3], [1, 0, 4, 5]]


def test_an_empty_part_takes_no_room():
    form = describe(spaces.Tuple([spaces.Box(0, 1, (0,)), spaces.Discrete(2)]))
    assert flatten(form, (np.zeros(0), 1), 1).tolist() == [[0, 1]]


def test_only_pictures_are_scaled():
    for shape, expected in (((1, 1, 1), 0.2), ((1,), 51)):
        form = describe(spaces.Box(0, 255, shape, np.uint8))
        assert flatten(form, np.full(shape, 51, np.uint8), 1).item() == pytest.approx(expected)


@pytest.mark.parametrize("value", [2, -1])
def test_a_choice_outside_its_space_is_refused(value):
    with pytest.raises(UserError, match=f"holds {value}, outside its space"):
        flatten(describe(spaces.MultiDiscrete([2, 2])), [value, 0], 1)


def test_unsupported_spaces_are_refused():
    with pytest.raises(UserError, match="Observations of the space Text"):
        describe(spaces.Dict(words=spaces.Text(5)))
    with pytest.raises(UserError, match="Actions of the space Text"):
        ActionSpec.of(spaces.Dict(words=spaces.Text(5)))


@pytest.mark.parametrize(
    ("space", "chosen", "native", "encoded"),
    [
        (spaces.Discrete(3, start=5), [2], 7, [0, 0, 1]),
        (spaces.MultiDiscrete([2, 3], start=[1, -1]), [1, 0], [2, -1], [0, 1, 1, 0, 0]),
        (spaces.MultiBinary(2), [0, 1], [0, 1], [1, 0, 0, 1]),
        (spaces.Box(2, 3, (1,), np.int32), [1], [3], [0, 1]),
        (spaces.Box(2, 6, (1, 3)), [-1, 0.5, 7], [[2, 5, 6]], [-1, 0.5, 1]),
        (spaces.Box(-np.inf, np.inf, (1,)), [7.0], [7], [7]),
        (spaces.Box(0, np.inf, (2,)), [-1, 3], [0, 3], [0, 3]),
    ],
)
def test_a_learners_action_becomes_a_member_of_the_space(space, chosen, native, encoded):
    spec = ActionSpec.of(space)
    actions = spec.to_native(np.array([chosen]))
    assert actions.tolist() == [native]
    assert space.contains(actions[0])
    assert spec.encode(actions).tolist() == [encoded]
    assert (spec.parts, spec.width) == (len(chosen), len(encoded))
