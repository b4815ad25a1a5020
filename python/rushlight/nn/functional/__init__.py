"""The functions of `torch.nn.functional`, with PyTorch's signatures."""

# ruff: noqa: F403

from contextlib import suppress as _suppress
from typing import Any as _Any

from ..._functions import lookup as _lookup
from ._activations import *
from ._adaptive_pools import *
from ._attention import *
from ._dropouts import *
from ._embeddings import *
from ._images import *
from ._losses import *
from ._margin_losses import *
from ._norms import *
from ._pools import *
from ._products import *


def __getattr__(name: str) -> _Any:
    """The package's operators may be named through this module too, unless PyTorch has something of that name here."""
    if name not in ("grad", "_no_grad_embedding_renorm_"):
        with _suppress(AttributeError):
            return _lookup(name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
