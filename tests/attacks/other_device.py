"""Run training and the attacks on a simulated accelerator, which refuses to mix its tensors with the CPU's.

Its tensors keep their numbers in host memory. It cannot show what only CUDA's kernels would do.
"""

from contextlib import nullcontext
from unittest import mock

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_flatten, tree_map

from attacks import training

DEVICE = torch.device("meta")  # the one other device that needs no driver
_TRANSFERS = (torch.ops.aten.copy_.default, torch.ops.aten._to_copy.default)


class Held(torch.Tensor):
    @staticmethod
    def __new__(cls, own):
        made = torch.Tensor._make_wrapper_subclass(
            cls, own.shape, own.stride(), own.storage_offset(), dtype=own.dtype, device=DEVICE
        )
        made.own = own
        return made

    def __tensor_flatten__(self):
        return ["own"], None

    @staticmethod
    def __tensor_unflatten__(inner, *_):
        return Held(inner["own"])

    @classmethod
    def __torch_dispatch__(cls, function, types, args=(), kwargs=None):
        return dispatch(function, args, kwargs or {})


def dispatch(function, args, kwargs):
    tensors = [each for each in tree_flatten((args, kwargs))[0] if isinstance(each, torch.Tensor)]
    held = any(isinstance(each, Held) for each in tensors)
    if (
        held
        and function not in _TRANSFERS
        and any(not isinstance(each, Held) and each.ndim for each in tensors)
    ):
        raise RuntimeError(f"{function} mixes devices")
    there = torch.device(kwargs["device"]) == DEVICE if kwargs.get("device") else held
    if not (held or there):
        return function(*args, **kwargs)
    plain, named = tree_map(lambda each: each.own if isinstance(each, Held) else each, (args, kwargs))
    result = function(*plain, **named | ({"device": "cpu"} if kwargs.get("device") else {}))
    if function._schema.is_mutable:
        return kwargs.get("out", args[0] if result is not None else None)
    with torch.inference_mode(False):
        return tree_map(lambda each: Held(each) if there and isinstance(each, torch.Tensor) else each, result)


class Accelerator(TorchDispatchMode):
    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        return dispatch(function, args, kwargs or {})


def simulated(stack):
    """It has no random generator, mixed precision or fused optimiser of its own."""
    torch.optim.Adam([torch.zeros(1)])  # its lazy imports must not meet the stand-ins
    tensor, generator = torch.tensor, torch.Generator
    for owner, name, stand_in in (
        (training, "device", lambda: DEVICE),
        (training, "_has_bfloat16", lambda: False),
        (
            training,
            "_optimiser",
            lambda model, recipe: torch.optim.Adam(model.parameters(), 0.003, foreach=False),
        ),
        (torch, "autocast", lambda *_: nullcontext()),
        (torch, "inference_mode", lambda on=True: torch.no_grad() if on else nullcontext()),
        (torch, "Generator", lambda *_: generator()),
        (torch, "tensor", lambda data, device=None, **more: tensor(data, **more).to(device)),
        (torch, "as_tensor", lambda data, device=None: tensor(data).to(device)),
    ):
        stack.enter_context(mock.patch.object(owner, name, stand_in))
    stack.enter_context(Accelerator())
