"""A second device that is really the CPU. It refuses what a GPU would, and counts transfers."""

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

DEVICE, CPU = torch.device("mps"), torch.device("cpu")
READS = {"item", "tolist", "__bool__", "__float__", "__int__", "__index__"}
WAITS = {"nonzero", "unique", "masked_select", "bincount", "equal"}
"""Their results have a shape or a value that the host must wait for."""
MIXES = {"__getitem__", "__setitem__", "copy_", "_has_compatible_shallow_copy_type", "__set__"}


def is_there(value):
    return isinstance(value, Tensor) and getattr(value.untyped_storage(), "is_there", False)


def put(result, there=True):
    for leaf in tree_leaves(result):
        if isinstance(leaf, Tensor):
            leaf.untyped_storage().is_there = there
    return result


class PretendDevice(TorchFunctionMode):
    def __init__(self):
        super().__init__()
        self.calls = []
        """"upload", "download", or the name and shapes of a call on the device."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs, name = dict(kwargs or {}), function.__name__
        tensors = [each for each in tree_leaves((args, kwargs)) if isinstance(each, Tensor)]
        there = any(map(is_there, tensors))
        if name == "__get__":
            return self._attribute(function, args[0], there)
        if name in ("to", "cpu"):
            return self._moved(name, *args, **kwargs)
        if kwargs.get("device") == DEVICE or (name == "new_tensor" and there):
            if name in ("tensor", "as_tensor", "new_tensor") and not is_there(args[-1]):
                self.calls.append("upload")
            return put(function(*args, **kwargs | {"device": CPU}).clone())
        if not there:
            return function(*args, **kwargs)
        if name in ("numpy", "__array__"):
            raise TypeError("can't convert a tensor on the device to numpy")
        strangers = [each for each in tensors if each.ndim and not is_there(each)]
        if strangers and name not in MIXES:
            raise RuntimeError(f"{name} was given tensors on both devices")
        is_indexed = name in ("__getitem__", "__setitem__")
        if is_indexed and not is_there(args[0]):
            raise RuntimeError("a tensor on the host was indexed from the device")
        indices = tree_leaves(args[1]) if is_indexed else []
        has_mask = any(getattr(each, "dtype", None) is torch.bool for each in indices)
        if name in READS | WAITS or has_mask:
            self.calls.append("download")
        if strangers or (is_indexed and any(hasattr(a, "flags") for a in tree_leaves(args[1:]))):
            self.calls.append("upload")
        self.calls.append((name, *(each.shape for each in tensors)))
        result = function(*args, **kwargs)
        return result if name == "copy_" else put(result)

    def _attribute(self, getter, tensor, there):
        name = getattr(getter.__self__, "__name__", "")
        if there and name in ("device", "is_cpu"):
            return name == "device" and DEVICE
        return put(getter(tensor)) if there else getter(tensor)

    def _moved(self, name, tensor, *args, **kwargs):
        device, dtype, *_ = torch._C._nn._parse_to(*args, **kwargs) if name == "to" else (CPU, None)
        was_there = is_there(tensor)
        there = was_there if device is None else device == DEVICE or any(map(is_there, args))
        if there == was_there:
            return put(tensor.to(dtype or tensor.dtype), there)
        self.calls.append("upload" if there else "download")
        return put(tensor.to(dtype or tensor.dtype, copy=True), there)
