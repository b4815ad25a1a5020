"""`TensorDict` with the signatures of Python's tensordict. Importing this package attaches its methods."""

from . import applying, arithmetic, batch, creation, entries, modules, naming, overloads, reductions, selection, storage
from .classes import LazyStackedTensorDict, TensorDictBase, is_tensor_collection
from .creation import from_any, from_dict, from_namedtuple, from_tuple, fromkeys, make_tensordict
from .functions import assert_allclose_td, assert_close, merge_tensordicts
from .joins import cat as cat
from .joins import dense_stack_tds, lazy_stack, maybe_dense_stack, pad, pad_sequence
from .joins import stack as stack
from .modules import from_module, from_modules
from .non_tensor import NonTensorData, NonTensorStack, is_non_tensor
from .overloads import overload_members as overload_members
from .overloads import overloaded as overloaded
from .storage import from_consolidated, load_memmap
from .tensorclass import TensorClass, is_tensorclass, tensorclass

__all__ = [
    "LazyStackedTensorDict", "NonTensorData", "NonTensorStack", "TensorClass", "TensorDictBase", "assert_allclose_td",
    "assert_close", "dense_stack_tds", "from_any", "from_consolidated", "from_dict", "from_module",
    "from_modules", "from_namedtuple", "from_tuple", "fromkeys", "is_non_tensor", "is_tensor_collection",
    "is_tensorclass", "lazy_stack", "load_memmap", "make_tensordict", "maybe_dense_stack", "merge_tensordicts", "pad",
    "pad_sequence", "tensorclass",
]  # fmt: skip
_ATTACHED = applying, arithmetic, batch, creation, entries, modules, naming, overloads, reductions, selection, storage
