"""Moving a step from the CPU, where games run, to the device of the networks."""

import dataclasses
from collections.abc import Callable, Iterator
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
    sources: list[Tensor] = []
    _mapped(tree, sources.append)
    sizes = [-(-each.nbytes // _ALIGNMENT) * _ALIGNMENT for each in sources]
    packed = torch.empty(sum(sizes), dtype=torch.uint8, pin_memory=device.type == "cuda")

    def views(buffer: Tensor) -> Iterator[Tensor]:
        for part, like in zip(buffer.split(sizes), sources, strict=True):
            yield part[: like.nbytes].view(like.dtype).view(like.shape)

    def moved(source: Tensor) -> Tensor:
        tensor = next(on_device)
        vars(tensor)["host"] = source
        return tensor

    for view, source in zip(views(packed), sources, strict=True):
        view.copy_(source)
    on_device = views(packed.to(device, non_blocking=True))
    result: Tree = _mapped(tree, moved)
    return result


def on_host(tensor: Tensor) -> Array:
    """Its values, without waiting for the device if `packed_to` has put it there."""
    return vars(tensor).get("host", tensor).cpu().numpy()


def _mapped(tree: Any, change: Callable[[Tensor], object]) -> Any:
    if isinstance(tree, Tensor):
        return change(tree)
    if isinstance(tree, dict):
        return {name: _mapped(part, change) for name, part in tree.items()}
    if dataclasses.is_dataclass(tree) and not isinstance(tree, type):
        return type(tree)(
            *(_mapped(getattr(tree, f.name), change) for f in dataclasses.fields(tree))
        )
    return tree
