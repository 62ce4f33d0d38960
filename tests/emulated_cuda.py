"""A stand-in for a CUDA device, for machines without one.

Its tensors are computed on the processor, but report the device `cuda:0` and obey CUDA's rules:
they mix with no host array, and convert to none. So the branches for a card run, and a missing
transfer fails. Speed, and the rounding of tensor cores, are not emulated.
"""

from contextlib import contextmanager
from types import SimpleNamespace

import pytest
import torch
from torch.utils._pytree import tree_leaves

CARD = torch.device("cuda", 0)
CARD_PROPERTIES = {"device": CARD, "is_cuda": True, "is_cpu": False}
SYNCHRONIZING = {"item", "tolist", "__float__", "__int__", "__bool__", "__index__", "nonzero"}
ACCEPTS_HOST_TENSORS = {"copy_", "__getitem__", "__setitem__"}


def is_on_card(value):
    return getattr(value, "__dict__", {}).get("is_on_card", False)


def names_card(value):
    return isinstance(value, str | torch.device) and str(value).startswith("cuda")


def place_on_card(result):
    for leaf in tree_leaves(result):
        if isinstance(leaf, torch.Tensor):
            leaf.is_on_card = True
    return result


class EmulatedCuda(torch.overrides.TorchFunctionMode):
    sync_debug_mode = "default"

    def __torch_function__(self, function, types, arguments=(), keywords=None):
        name, keywords = function.__name__, dict(keywords or {})
        tensors = [x for x in tree_leaves((arguments, keywords)) if isinstance(x, torch.Tensor)]
        uses_card = any(map(is_on_card, tensors))
        if name == "__get__" and uses_card and function.__self__.__name__ in CARD_PROPERTIES:
            return CARD_PROPERTIES[function.__self__.__name__]
        keywords.pop("pin_memory", None)
        if name in ("to", "cpu", "cuda"):
            return self.move_tensor(name, *arguments, **keywords)
        if keywords.get("device") and function is not torch.device:
            return self.create_tensor(function, arguments, keywords)
        if not uses_card:
            return function(*arguments, **keywords)
        if name == "numpy" and keywords.get("force"):
            return self.move_tensor("cpu", *arguments).numpy(force=True)
        self.check_rules(name, tensors)
        if name in SYNCHRONIZING:
            self.synchronize()
        if name == "bmm" and "out_dtype" in keywords:  # which only CUDA implements
            arguments = [operand.to(keywords["out_dtype"]) for operand in arguments]
            keywords = {}
        result = function(*arguments, **keywords)
        if name == "copy_" and not is_on_card(result):
            self.synchronize()
            return result
        return place_on_card(result)

    def synchronize(self):
        if self.sync_debug_mode == "error":
            raise RuntimeError("called a synchronizing CUDA operation")

    def set_sync_debug_mode(self, mode):
        self.sync_debug_mode = mode

    def create_tensor(self, function, arguments, keywords):
        device = keywords["device"]
        if function is torch.as_tensor:
            return self.move_tensor("to", function(*arguments, device="cpu"), **keywords)
        if not names_card(device):
            return function(*arguments, **keywords)
        if function is torch.tensor:
            self.synchronize()
        return place_on_card(function(*arguments, **keywords | {"device": "cpu"}))

    def check_rules(self, name, tensors):
        if name in ("numpy", "__array__"):
            raise TypeError("can't convert cuda:0 device type tensor to numpy")
        has_host_tensor = any(tensor.ndim and not is_on_card(tensor) for tensor in tensors)
        is_allowed = name in ACCEPTS_HOST_TENSORS and (
            name != "__getitem__" or is_on_card(tensors[0])
        )
        if has_host_tensor and not is_allowed:
            raise RuntimeError(f"{name} got tensors on two devices, cuda:0 and cpu")
        if name in ("matmul", "mm", "bmm") and not tensors[0].is_floating_point():
            raise RuntimeError(f"{name} is not implemented for integers on CUDA")

    def move_tensor(self, name, tensor, *arguments, **keywords):
        to_card, dtype = is_on_card(tensor), tensor.dtype
        for value in (None if name == "to" else name, *arguments, *keywords.values()):
            if isinstance(value, torch.Tensor):
                to_card, dtype = is_on_card(value), value.dtype
            elif isinstance(value, torch.dtype):
                dtype = value
            elif isinstance(value, str | torch.device):
                to_card = names_card(value)
        is_moved = to_card != is_on_card(tensor)
        if is_moved:
            self.synchronize()
        result = tensor.to(dtype, copy=is_moved or keywords.get("copy", False))
        return place_on_card(result) if to_card else result


@contextmanager
def emulate_cuda():
    """Only this thread sees the device."""
    event = SimpleNamespace(record=lambda stream: None, synchronize=lambda: None)
    create_generator, mode = torch.Generator, EmulatedCuda()
    replacements = {
        "is_available": lambda: True,
        "is_bf16_supported": lambda: True,
        "get_device_properties": lambda device: SimpleNamespace(total_memory=80 << 30),
        "get_device_capability": lambda device: (7, 5),  # too old for the Triton kernels
        "Event": lambda: event,
        "current_stream": lambda device: None,
        "set_sync_debug_mode": mode.set_sync_debug_mode,
    }
    with pytest.MonkeyPatch.context() as patch, mode:
        for name, replacement in replacements.items():
            patch.setattr(torch.cuda, name, replacement)
        patch.setattr(torch, "Generator", lambda device="cpu": create_generator())
        yield
