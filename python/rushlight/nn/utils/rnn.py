"""Batches of sequences that differ in length: padded, or packed for the recurrent layers."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from ..._core import Tensor
from ..._creation import as_tensor
from ..._errors import BadValueError
from ..._operators import call

__all__ = [
    "PackedSequence", "invert_permutation", "pack_padded_sequence", "pack_sequence", "pad_packed_sequence",
    "pad_sequence", "unpack_sequence", "unpad_sequence",
]  # fmt: skip


class _Fields(NamedTuple):
    data: Tensor  # The first items of all sequences, then the second items, and so on, with the longest first.
    batch_sizes: Tensor  # How many sequences there still are at each step.
    sorted_indices: Tensor | None
    unsorted_indices: Tensor | None


class PackedSequence(_Fields):
    def __new__(
        cls, data: Any, batch_sizes: Any = None, sorted_indices: Any = None, unsorted_indices: Any = None
    ) -> "PackedSequence":
        if batch_sizes is None:
            data, batch_sizes = data
        if unsorted_indices is None:
            unsorted_indices = invert_permutation(sorted_indices)
        return super().__new__(cls, data, batch_sizes, sorted_indices, unsorted_indices)

    def to(self, *args: Any, **kwargs: Any) -> "PackedSequence":
        return self._replace(data=self.data.to(*args, **kwargs))


def invert_permutation(permutation: Tensor | None) -> Any:
    return None if permutation is None else call("argsort", permutation)


def pack_padded_sequence(
    input: Tensor, lengths: Any, batch_first: bool = False, enforce_sorted: bool = True
) -> PackedSequence:
    lengths, order = as_tensor(lengths, "int64"), None
    if not enforce_sorted:
        lengths, order = call("sort", lengths, stable=True, descending=True)
        input = call("index_select", input, 0 if batch_first else 1, order)
    data, batch_sizes = call("_pack_padded_sequence", input, lengths, batch_first)
    return PackedSequence(data, batch_sizes, order)


def pad_packed_sequence(
    sequence: PackedSequence, batch_first: bool = False, padding_value: float = 0.0, total_length: int | None = None
) -> tuple[Tensor, Tensor]:
    """The padded batch, and the lengths."""
    longest = len(sequence.batch_sizes)
    if total_length is not None and total_length < longest:
        raise BadValueError(f"total_length is {total_length}, but a sequence has {longest} items")
    options = (batch_first, padding_value, total_length or longest)
    padded, lengths = call("_pad_packed_sequence", sequence.data, sequence.batch_sizes, *options)
    if (order := sequence.unsorted_indices) is None:
        return padded, lengths
    return padded.index_select(0 if batch_first else 1, order), lengths.index_select(0, order)


def pad_sequence(
    sequences: Iterable[Tensor], batch_first: bool = False, padding_value: float = 0.0, padding_side: str = "right"
) -> Tensor:
    padded: Tensor = call("pad_sequence", list(sequences), batch_first, float(padding_value), padding_side)
    return padded


def unpad_sequence(padded_sequences: Tensor, lengths: Any, batch_first: bool = False) -> list[Tensor]:
    sequences = call("unbind", padded_sequences, 0 if batch_first else 1)
    return [sequence[: int(length)] for sequence, length in zip(sequences, lengths, strict=True)]


def pack_sequence(sequences: list[Tensor], enforce_sorted: bool = True) -> PackedSequence:
    return pack_padded_sequence(pad_sequence(sequences), list(map(len, sequences)), enforce_sorted=enforce_sorted)


def unpack_sequence(packed_sequences: PackedSequence) -> list[Tensor]:
    return unpad_sequence(*pad_packed_sequence(packed_sequences))
