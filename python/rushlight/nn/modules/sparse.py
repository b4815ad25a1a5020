"""Tables of embeddings."""

from typing import Any

from ..._core import Tensor
from ..._errors import BadValueError, UnsupportedError
from ...autograd import no_grad
from .. import init
from ..parameter import Parameter
from ._layer import Layer, check_rank, require
from ._terms import aten

__all__ = ["Embedding", "EmbeddingBag"]

_MODES = ("sum", "mean", "max")


class _Table(Layer):
    def __init__(self, sizes: tuple[int, int], weight: Any, device: Any, dtype: Any, **settings: Any) -> None:
        rows, row = sizes[0], settings["padding_idx"]
        require(row is None or -rows <= row < rows, f"padding_idx is {row}, but there are {rows} embeddings")
        if settings["sparse"]:
            raise UnsupportedError("sparse gradients are unsupported. Pass sparse=False")
        settings["padding_idx"] = None if row is None else row % rows
        super().__init__(num_embeddings=rows, embedding_dim=sizes[1], **settings)
        if weight is None:
            self._add_parameter("weight", sizes, device, dtype)
            self.reset_parameters()
        else:
            require(tuple(weight.shape) == sizes, f"the weight must be {list(sizes)}, but is {list(weight.shape)}")
            self.register_parameter("weight", Parameter(weight))

    def reset_parameters(self) -> None:
        init.normal_(self.weight)
        if self.padding_idx is not None:
            with no_grad():
                self.weight[self.padding_idx] = 0

    def _limit_norms(self, indices: Tensor) -> None:
        if self.max_norm is not None:
            aten.embedding_renorm_(self.weight.detach(), indices, float(self.max_norm), float(self.norm_type))


def _sizes_of(embeddings: Tensor) -> tuple[int, int]:
    require(embeddings.ndim == 2, f"the embeddings must be a matrix, but are {list(embeddings.shape)}")
    return embeddings.shape[0], embeddings.shape[1]


class Embedding(_Table):
    _shown = "num_embeddings embedding_dim padding_idx=? max_norm=? norm_type=? scale_grad_by_freq=?"

    def __init__(
        self,
        num_embeddings: int,
        embedding_dim: int,
        padding_idx: int | None = None,
        max_norm: float | None = None,
        norm_type: float = 2.0,
        scale_grad_by_freq: bool = False,
        sparse: bool = False,
        _weight: Tensor | None = None,
        _freeze: bool = False,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        settings = {"padding_idx": padding_idx, "max_norm": max_norm, "norm_type": norm_type, "sparse": sparse}
        sizes = (num_embeddings, embedding_dim)
        super().__init__(sizes, _weight, device, dtype, **settings, scale_grad_by_freq=scale_grad_by_freq)
        self.requires_grad_(not _freeze)

    @classmethod
    def from_pretrained(
        cls,
        embeddings: Tensor,
        freeze: bool = True,
        padding_idx: int | None = None,
        max_norm: float | None = None,
        norm_type: float = 2.0,
        scale_grad_by_freq: bool = False,
        sparse: bool = False,
    ) -> "Embedding":
        options = (padding_idx, max_norm, norm_type, scale_grad_by_freq, sparse)
        rows, columns = _sizes_of(embeddings)
        return cls(rows, columns, *options, embeddings, freeze)

    def forward(self, input: Tensor) -> Any:
        self._limit_norms(input)
        padding_idx = -1 if self.padding_idx is None else self.padding_idx
        return aten.embedding(self.weight, input, padding_idx, self.scale_grad_by_freq)


class EmbeddingBag(_Table):
    _shown = "num_embeddings embedding_dim max_norm=? norm_type=? scale_grad_by_freq=? mode=! padding_idx=?"

    def __init__(
        self,
        num_embeddings: int,
        embedding_dim: int,
        max_norm: float | None = None,
        norm_type: float = 2.0,
        scale_grad_by_freq: bool = False,
        mode: str = "mean",
        sparse: bool = False,
        _weight: Tensor | None = None,
        include_last_offset: bool = False,
        padding_idx: int | None = None,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        require(mode in _MODES, f"the mode must be one of {list(_MODES)}, but is {mode!r}")
        settings = {"padding_idx": padding_idx, "max_norm": max_norm, "norm_type": norm_type, "sparse": sparse}
        options = {"scale_grad_by_freq": scale_grad_by_freq, "mode": mode, "include_last_offset": include_last_offset}
        super().__init__((num_embeddings, embedding_dim), _weight, device, dtype, **settings, **options)

    @classmethod
    def from_pretrained(
        cls,
        embeddings: Tensor,
        freeze: bool = True,
        max_norm: float | None = None,
        norm_type: float = 2.0,
        scale_grad_by_freq: bool = False,
        mode: str = "mean",
        sparse: bool = False,
        include_last_offset: bool = False,
        padding_idx: int | None = None,
    ) -> "EmbeddingBag":
        options = (max_norm, norm_type, scale_grad_by_freq, mode, sparse, embeddings, include_last_offset, padding_idx)
        rows, columns = _sizes_of(embeddings)
        return cls(rows, columns, *options).requires_grad_(not freeze)

    @property
    def _mode_code(self) -> int:
        return _MODES.index(self.mode)

    def _pool(self, input: Tensor, offsets: Tensor, weights: Tensor | None, has_last_offset: bool) -> Any:
        self._limit_norms(input)
        if weights is not None:
            weights = weights.flatten()
        options = (self.scale_grad_by_freq, self._mode_code, False, weights, has_last_offset, self.padding_idx)
        return aten.embedding_bag(self.weight, input, offsets, *options)[0]

    def forward(self, input: Tensor, offsets: Tensor | None = None, per_sample_weights: Tensor | None = None) -> Any:
        """The bags are the rows of a matrix, or the parts of a vector that begin at the `offsets`."""
        if offsets is not None:
            check_rank(input, 1, 1)
            return self._pool(input, offsets, per_sample_weights, self.include_last_offset)
        if input.dim() != 2:
            raise BadValueError(f"without offsets the input must be a matrix, but is {input.size()}")
        lengths = aten.ones_like(input).sum([1], False, dtype=input.dtype)
        return self._pool(input.flatten(), lengths.cumsum(0, dtype=input.dtype) - lengths, per_sample_weights, False)
