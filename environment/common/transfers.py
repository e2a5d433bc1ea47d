"""Moving a step from the CPU, where games run, to the device of the networks."""

import dataclasses
from collections.abc import Callable
from typing import Any, TypeVar

import torch
from torch import Tensor

from environment.common.arrays import Array

Tree = TypeVar("Tree")
_ALIGNMENT = 16


def packed_to(tree: Tree, device: torch.device) -> Tree:
    """These dataclasses and dicts of CPU tensors on the device, by one transfer that does not
    block. `on_host` gives any of them back for nothing."""
    if device.type == "cpu":
        return tree
    sources: dict[int, Tensor] = {}
    _mapped(tree, lambda tensor: sources.setdefault(id(tensor), tensor))
    sizes = [-(-each.nbytes // _ALIGNMENT) * _ALIGNMENT for each in sources.values()]
    packed = torch.empty(sum(sizes), dtype=torch.uint8, pin_memory=device.type == "cuda")

    def views(buffer: Tensor) -> list[Tensor]:
        pairs = zip(buffer.split(sizes), sources.values(), strict=True)
        return [part[: like.nbytes].view(like.dtype).view(like.shape) for part, like in pairs]

    for view, source in zip(views(packed), sources.values(), strict=True):
        view.copy_(source)
    moved = dict(zip(sources, views(packed.to(device, non_blocking=True)), strict=True))
    for key, tensor in moved.items():
        vars(tensor)["host"] = sources[key]
    return _mapped(tree, lambda tensor: moved[id(tensor)])


def on_host(tensor: Tensor) -> Array:
    """Its values, without waiting for the device if `packed_to` has put it there."""
    return vars(tensor).get("host", tensor).cpu().numpy()


def _mapped(tree: Any, change: Callable[[Tensor], Tensor]) -> Any:
    if isinstance(tree, Tensor):
        return change(tree)
    if isinstance(tree, dict):
        return {name: _mapped(part, change) for name, part in tree.items()}
    if dataclasses.is_dataclass(tree) and not isinstance(tree, type):
        return type(tree)(
            *(_mapped(getattr(tree, f.name), change) for f in dataclasses.fields(tree))
        )
    return tree
