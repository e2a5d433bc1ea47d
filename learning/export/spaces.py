"""Between an environment's own numbers and a policy's, in operations that can be traced."""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from environment.spaces import ActionSpec, flat_size

Form = dict[str, Any]
"""An observation space, from `environment.spaces.describe`."""


def leaves(form: Form, path: tuple[Any, ...] = ()) -> Iterator[tuple[tuple[Any, ...], Form]]:
    """The keys that lead to each array of an observation, and its form."""
    if form["kind"] != "parts":
        yield path, form
    for key, part in form.get("parts", ()):
        yield from leaves(part, (*path, key))


def native_size(form: Form) -> int:
    """How many numbers an observation has before its choices become one-hot blocks."""
    sizes = (len(f["sizes"]) if f["kind"] == "choices" else flat_size(f) for _, f in leaves(form))
    return sum(sizes)


def flatten(form: Form, native: Tensor) -> Tensor:
    """[batch, native size] as [batch, flat size], like `environment.spaces.flatten`."""
    forms, parts = [leaf for _, leaf in leaves(form)], []
    for leaf, values in zip(forms, native.split([*map(native_size, forms)], 1), strict=True):
        if leaf["kind"] == "choices":
            parts.append(one_hot(values - torch.tensor(leaf["starts"]), leaf["sizes"]))
        else:
            parts.append(values / leaf["scale"])
    return torch.cat(parts, 1)


def one_hot(choices: Tensor, sizes: list[int] | tuple[int, ...]) -> Tensor:
    """[batch, parts] as a block of columns for each part."""
    part = torch.tensor([at for at, size in enumerate(sizes) for _ in range(size)])
    option = torch.tensor([option for size in sizes for option in range(size)])
    return (choices.index_select(1, part) == option).float()


def scaling(action: ActionSpec) -> list[Tensor]:
    """Each part's centre, half range, low and high, in the type of an exported action."""
    dtype = torch.float32 if action.continuous else torch.int64
    return [torch.tensor(each.tolist(), dtype=dtype) for each in action.scaling]


def encode_action(action: ActionSpec, native: Tensor) -> Tensor:
    """[batch, parts] as [batch, width], like `ActionSpec.encode`."""
    centre, half_range, _, _ = scaling(action)
    offset = native - centre
    return offset / half_range if action.continuous else one_hot(offset, action.choices)
