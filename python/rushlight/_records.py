"""The plain records that the extension returns."""

import collections
import dataclasses
import functools
import keyword
from typing import Any, Literal, NamedTuple


class MissingOperator(NamedTuple):
    """An operator that a model's code names and that Rushlight lacks. It fails only if a call reaches it."""

    name: str
    locations: list[str]  # One "file:line" for each use.


class _StepFields(NamedTuple):
    operation: str  # With what was fused into it, such as "convolution+affine+relu".
    module: str  # The path of the module that it came from. Empty for the root.
    result: str  # Such as "float32[1, 64, 56, 56]".
    plan: int | None  # An index into the profile's plans, or None if interpreted.
    runs: int  # How often one call runs it.
    seconds: float  # Over those runs.
    flops: float  # Over those runs. 0 where they aren't counted.


class Step(_StepFields):
    """One step of a plan, or one tensor operator that the interpreter ran."""

    bytes: float = 0  # Of its arguments and results, over its runs. It isn't an item of the tuple.


class Plan(NamedTuple):
    """One compiled region."""

    begins: str  # Such as "ResNet.forward (resnet.py:21)".
    ends: str  # Where the interpreter takes over. Empty if the plan reaches the end of its block.
    reason: str  # Why it takes over there.
    runs: int  # How often one call runs it.
    arena_bytes: int


class Profile(NamedTuple):
    """Where the time of one call goes."""

    steps: list[Step]  # In the order in which they first ran.
    plans: list[Plan]

    def totals(self, by: Literal["step", "operator", "module"] = "operator") -> list[Step]:
        """The sums over the steps of each operator or module, the slowest first. What they don't share is empty."""
        if by not in ("step", "operator", "module"):
            raise ValueError(f"by must be 'step', 'operator' or 'module', but is {by!r}")
        groups: dict[tuple[str, str], list[Step]] = collections.defaultdict(list)
        for step in self.steps:
            groups[("", step.module) if by == "module" else (step.operation.partition("+")[0], "")].append(step)
        rows = self.steps if by == "step" else [_total(*names, steps) for names, steps in groups.items()]
        return sorted(rows, key=lambda row: -row.seconds)


def _total(operation: str, module: str, steps: list[Step]) -> Step:
    runs, seconds, flops = (sum(getattr(step, name) for step in steps) for name in ("runs", "seconds", "flops"))
    total = Step(operation, module, "", None, runs, seconds, flops)
    total.bytes = sum(step.bytes for step in steps)
    return total


@functools.cache
def named_tuple(qualified: str, fields: tuple[str, ...]) -> Any:
    """The Python class for one of a model's named tuples or enums."""
    module, _, name = qualified.rpartition(".")
    name = name if name.isidentifier() and not keyword.iskeyword(name) else "NamedTuple"
    return collections.namedtuple(name, fields, rename=True, module=module)


def as_named_tuple(instance: Any) -> Any:
    """A dataclass, in the form that a model has for it."""
    fields = tuple(field.name for field in dataclasses.fields(instance))
    return named_tuple(qualified_name(type(instance)), fields)(*(getattr(instance, name) for name in fields))


def qualified_name(cls: type) -> str:
    """The name under which TorchScript knows a class. For one made by `named_tuple`, the name that it came from."""
    packages = [part for part in cls.__module__.split(".") if part not in ("__torch__", "__main__")]
    return ".".join(["__torch__", *packages, cls.__name__])
