"""Linear layers through oneDNN. Torch's default, MKL, is slower on AMD's processors."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

_ROWS_WORTH_PACKING = 64


def quick_linear_layers(device: torch.device) -> AbstractContextManager[Any]:
    """A context in which this thread's linear layers use oneDNN. The network is not changed."""
    has_both = torch.backends.mkl.is_available() and hasattr(torch.ops.mkldnn, "_linear_pointwise")
    applies = device.type == "cpu" and has_both and not torch.is_autocast_enabled("cpu")
    return _ThroughOneDnn() if applies else nullcontext()


class _ThroughOneDnn(TorchFunctionMode):
    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if func is torch.nn.functional.linear and not kwargs and _is_large_and_plain(*args):
            return _linear(*args)
        return func(*args, **kwargs or {})


def _is_large_and_plain(*tensors: torch.Tensor | None) -> bool:
    """Whether oneDNN suits these. Quantised and sharded weights have kernels of their own."""
    given = [tensor for tensor in tensors if tensor is not None]
    plain = all(
        type(each) in (torch.Tensor, torch.nn.Parameter) and each.dtype == torch.float32
        for each in given
    )
    rows = given[0].shape[:-1].numel()
    return plain and rows >= _ROWS_WORTH_PACKING and not torch.compiler.is_compiling()


def _linear(rows: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None = None) -> Any:
    """The operator that torch.compile uses. `to_mkldnn` would spend the gain on copying."""
    return torch.ops.mkldnn._linear_pointwise(rows, weight, bias, "none", [], "")
