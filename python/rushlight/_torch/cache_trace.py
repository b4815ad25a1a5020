"""A trace that takes and returns the cache objects of transformers."""

from typing import Any

from .._core import Module
from .._errors import UnsupportedError
from .caches import WithCaches, caches_in, is_record, map_flat_caches, restored, with_flat_caches
from .skeleton import as_torch


class CacheTrace(Module):
    """It changes the caches that it is given, as the traced code does."""

    __slots__ = ()

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        given = caches_in((args, dict(sorted(kwargs.items()))))
        if len(set(map(id, given))) < len(given):
            raise UnsupportedError("a trace can't be given the same cache twice")
        result = Module.__call__(self, *with_flat_caches(args), **with_flat_caches(kwargs))
        unchanged = iter(given)
        result = map_flat_caches(lambda flat: flat._replace(tensors=as_torch(flat.tensors)), result)
        if is_record(result, WithCaches):
            for flat in result.caches:
                restored(flat, next(unchanged, None))
            result = result.result
        return map_flat_caches(lambda flat: restored(flat, next(unchanged, None)), result)

    def add_example(self, /, *args: Any, **kwargs: Any) -> None:
        Module.add_example(self, *with_flat_caches(args), **with_flat_caches(kwargs))

    def compile(self, /, *args: Any, **kwargs: Any) -> None:
        Module.compile(self, *with_flat_caches(args), **with_flat_caches(kwargs))

    def profile(self, /, *args: Any, **kwargs: Any) -> Any:
        return Module.profile(self, *with_flat_caches(args), **with_flat_caches(kwargs))

    def clone(self) -> Any:
        return taking_caches(Module.clone(self))

    def stream(self) -> Module:
        return taking_caches(Module.stream(self))


def taking_caches(traced: Module) -> Module:
    """The library makes the module, so it gets its class afterwards. `Module.__setattr__` would look for a member."""
    vars(object)["__class__"].__set__(traced, CacheTrace)
    return traced
