"""Recurrent layers, and their single steps."""

from typing import Any

from ..._core import Tensor
from ..._errors import BadValueError
from ..utils.rnn import PackedSequence
from ._layer import Layer, check_rank, require
from ._terms import aten
from .linear import reset_by_fan_in

__all__ = ["GRU", "LSTM", "RNN", "GRUCell", "LSTMCell", "RNNBase", "RNNCell", "RNNCellBase"]

_GATES = {"RNN_TANH": 1, "RNN_RELU": 1, "GRU": 3, "LSTM": 4}


def _check_nonlinearity(name: str) -> None:
    require(name in ("tanh", "relu"), f"the nonlinearity must be 'tanh' or 'relu', but is {name!r}")


class RNNBase(Layer):
    """A subclass takes a tensor or a `PackedSequence`, and perhaps the first states. Those of an LSTM are two."""

    _shown = "input_size hidden_size proj_size=? num_layers=? bias=? batch_first=? dropout=? bidirectional=?"

    def __init__(
        self,
        mode: str,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0.0,
        bidirectional: bool = False,
        proj_size: int = 0,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        require(mode in _GATES, f"the mode must be one of {list(_GATES)}, but is {mode!r}")
        require(min(input_size, hidden_size, num_layers) > 0, "the sizes and the number of layers must be positive")
        require(0 <= dropout <= 1, f"the probability of dropout must be between 0 and 1, but is {dropout}")
        require(0 <= proj_size < hidden_size, f"proj_size must be from 0 up to {hidden_size}, but is {proj_size}")
        require(proj_size == 0 or mode == "LSTM", "only an LSTM takes a proj_size")
        sizes = {"input_size": input_size, "hidden_size": hidden_size, "num_layers": num_layers, "proj_size": proj_size}
        flags = {"bias": bool(bias), "batch_first": bool(batch_first), "bidirectional": bool(bidirectional)}
        super().__init__(mode=mode, **sizes, **flags, dropout=float(dropout))
        gates, outputs, directions = _GATES[mode] * hidden_size, proj_size or hidden_size, 1 + bool(bidirectional)
        for cell, names in enumerate(self._all_weights):
            inputs = input_size if cell < directions else outputs * directions
            shapes = {"weight_ih": [gates, inputs], "weight_hh": [gates, outputs], "weight_hr": [outputs, hidden_size]}
            for name in names:
                self._add_parameter(name, shapes.get(name.partition("_l")[0], [gates]), device, dtype)
        self.reset_parameters()

    @property
    def _all_weights(self) -> list[list[str]]:
        """The names of the parameters of each layer and direction."""
        stems = ["weight_ih", "weight_hh", *["bias_ih", "bias_hh"] * self.bias, *["weight_hr"] * (self.proj_size > 0)]
        suffixes = ["", "_reverse"] if self.bidirectional else [""]
        return [[f"{stem}_l{n}{suffix}" for stem in stems] for n in range(self.num_layers) for suffix in suffixes]

    @property
    def _flat_weights_names(self) -> list[str]:
        return [name for names in self._all_weights for name in names]

    @property
    def all_weights(self) -> list[list[Tensor]]:
        return [[getattr(self, name) for name in names] for names in self._all_weights]

    def reset_parameters(self) -> None:
        reset_by_fan_in(self, self.hidden_size)

    def flatten_parameters(self) -> None:
        """It has nothing to do, since the compiler chooses how weights lie in memory."""

    def _first_state(self, given: Tensor | None, input: Tensor, batch: int, width: int, is_batched: bool) -> Any:
        sizes = [len(self._all_weights), batch, width]
        if given is None:
            return input.new_zeros(sizes)
        state = given if is_batched else given.unsqueeze(1)
        if aten.size(state) != sizes:
            raise BadValueError(f"the first state is {given.size()}, but with a batch it must be {sizes}")
        return state

    def _recur(self, inputs: tuple[Tensor, ...], states: list[Tensor], last_options: tuple[bool, ...]) -> Any:
        weights = [getattr(self, name) for name in self._flat_weights_names]
        options = (self.bias, self.num_layers, float(self.dropout), self.training, self.bidirectional, *last_options)
        if self.mode == "LSTM":
            output, hidden, cell = aten.lstm(*inputs, states, weights, *options)
            return output, [hidden, cell]
        output, hidden = getattr(aten, self.mode.lower())(*inputs, states[0], weights, *options)
        return output, [hidden]

    def _first_states(self, given: Any, input: Tensor, batch: int, is_batched: bool) -> Any:
        widths = (self.proj_size if self.proj_size > 0 else self.hidden_size, self.hidden_size)
        return [self._first_state(given[i], input, batch, widths[i], is_batched) for i in range(len(given))]

    def _run_packed(self, input: PackedSequence, given: Any) -> Any:
        states = self._first_states(given, input.data, int(input.batch_sizes[0]), True)
        if input.sorted_indices is not None:
            states = [state.index_select(1, input.sorted_indices) for state in states]
        output, states = self._recur((input.data, input.batch_sizes), states, ())
        if input.unsorted_indices is not None:
            states = [state.index_select(1, input.unsorted_indices) for state in states]
        return input._replace(data=output), states

    def _run(self, input: Any, given: Any) -> Any:
        """The output and the list of last states."""
        if isinstance(input, tuple):
            return self._run_packed(PackedSequence(*input), given)
        check_rank(input, 2, 3)
        axis, is_batched = 0 if self.batch_first else 1, input.dim() == 3
        batch = input if is_batched else input.unsqueeze(axis)
        states = self._first_states(given, batch, batch.size(axis), is_batched)
        output, states = self._recur((batch,), states, (self.batch_first,))
        return output if is_batched else output.squeeze(axis), [x if is_batched else x.squeeze(1) for x in states]


class _OneState(RNNBase):
    def forward(self, input: Tensor, hx: Tensor | None = None) -> Any:
        output, states = self._run(input, [hx])
        return output, states[0]


class RNN(_OneState):
    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        nonlinearity: str = "tanh",
        bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0.0,
        bidirectional: bool = False,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        _check_nonlinearity(nonlinearity)
        options = (num_layers, bias, batch_first, dropout, bidirectional, 0, device, dtype)
        super().__init__(f"RNN_{nonlinearity.upper()}", input_size, hidden_size, *options)
        self.nonlinearity = nonlinearity


class GRU(_OneState):
    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0.0,
        bidirectional: bool = False,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        options = (num_layers, bias, batch_first, dropout, bidirectional, 0, device, dtype)
        super().__init__("GRU", input_size, hidden_size, *options)


def _pair(states: tuple[Tensor, Tensor] | None) -> Any:
    hidden, cell = None, None
    if states is not None:
        hidden, cell = states
    return [hidden, cell]


class LSTM(RNNBase):
    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0.0,
        bidirectional: bool = False,
        proj_size: int = 0,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        options = (num_layers, bias, batch_first, dropout, bidirectional, proj_size, device, dtype)
        super().__init__("LSTM", input_size, hidden_size, *options)

    def forward(self, input: Tensor, hx: tuple[Tensor, Tensor] | None = None) -> Any:
        output, states = self._run(input, _pair(hx))
        return output, (states[0], states[1])


class RNNCellBase(Layer):
    _shown = "input_size hidden_size bias=?"

    def __init__(
        self, input_size: int, hidden_size: int, bias: bool, num_chunks: int, device: Any = None, dtype: Any = None
    ) -> None:
        super().__init__(input_size=input_size, hidden_size=hidden_size, bias=bias)
        gates = num_chunks * hidden_size
        self._add_parameter("weight_ih", [gates, input_size], device, dtype)
        self._add_parameter("weight_hh", [gates, hidden_size], device, dtype)
        for name in ("bias_ih", "bias_hh"):
            self._add_parameter(name, [gates] if bias else None, device, dtype)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        reset_by_fan_in(self, self.hidden_size)

    def _state(self, given: Tensor | None, input: Tensor) -> Any:
        if given is None:
            return input.new_zeros([input.size(0) if input.dim() == 2 else 1, self.hidden_size])
        return given if input.dim() == 2 else given.unsqueeze(0)

    def _step(self, name: str, input: Tensor, state: Any) -> Any:
        check_rank(input, 1, 2)
        batch = input if input.dim() == 2 else input.unsqueeze(0)
        return getattr(aten, name)(batch, state, self.weight_ih, self.weight_hh, self.bias_ih, self.bias_hh)


def _shaped_like(state: Tensor, input: Tensor) -> Any:
    return state if input.dim() == 2 else state.squeeze(0)


class RNNCell(RNNCellBase):
    _shown = "input_size hidden_size bias=? nonlinearity=?"

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        bias: bool = True,
        nonlinearity: str = "tanh",
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        _check_nonlinearity(nonlinearity)
        super().__init__(input_size, hidden_size, bias, 1, device, dtype)
        self.nonlinearity = nonlinearity

    def forward(self, input: Tensor, hx: Tensor | None = None) -> Any:
        return _shaped_like(self._step("rnn_" + self.nonlinearity + "_cell", input, self._state(hx, input)), input)


class GRUCell(RNNCellBase):
    def __init__(
        self, input_size: int, hidden_size: int, bias: bool = True, device: Any = None, dtype: Any = None
    ) -> None:
        super().__init__(input_size, hidden_size, bias, 3, device, dtype)

    def forward(self, input: Tensor, hx: Tensor | None = None) -> Any:
        return _shaped_like(self._step("gru_cell", input, self._state(hx, input)), input)


class LSTMCell(RNNCellBase):
    def __init__(
        self, input_size: int, hidden_size: int, bias: bool = True, device: Any = None, dtype: Any = None
    ) -> None:
        super().__init__(input_size, hidden_size, bias, 4, device, dtype)

    def forward(self, input: Tensor, hx: tuple[Tensor, Tensor] | None = None) -> Any:
        hidden, cell = self._step("lstm_cell", input, [self._state(given, input) for given in _pair(hx)])
        return _shaped_like(hidden, input), _shaped_like(cell, input)
