"""The `mode` and `options` of `torch.compile`."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import torch

from ..._errors import Error

_OPTIONS = ("threads", "winograd", "freezing", "device")


class Settings(NamedTuple):
    default_dtype: torch.dtype  # Dynamo compiles again when it changes.
    threads: int | None = None  # None follows `torch.get_num_threads`.
    winograd: bool = True
    freezing: bool = False  # Trusts PyTorch's count of the writes to a weight.
    device: str | None = None  # None follows the graph's tensors.
    tf32: bool | None = None

    @classmethod
    def of(cls, mode: str | None, options: Mapping[str, Any]) -> "Settings":
        """The modes and Inductor's options tune the code that Inductor generates, so they are checked and no more."""
        if mode is not None and mode not in (modes := torch._inductor.list_mode_options()):
            raise Error(f"mode must be one of {', '.join(modes)}, but is {mode!r}")
        for name in options:
            if name not in _OPTIONS and name.replace("-", "_") not in torch._inductor.list_options():
                raise Error(f"{name!r} is neither an option of Inductor's nor one of {', '.join(_OPTIONS)}")
        threads = options.get("threads")
        if threads is not None and not (isinstance(threads, int) and 0 < threads < 2**31):
            raise Error(f"threads must be a positive number, but is {threads!r}")
        winograd, freezing = options.get("winograd", True), options.get("freezing", False)
        device = None if options.get("device") is None else str(options["device"])
        return cls(torch.get_default_dtype(), threads, bool(winograd), bool(freezing), device, _allows_tf32())


def _allows_tf32() -> bool | None:
    """None is PyTorch's default, which allows it for convolutions alone."""
    return bool(torch.backends.cuda.matmul.allow_tf32) or None if torch.backends.cudnn.allow_tf32 else False
