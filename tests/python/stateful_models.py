"""Small scriptable models that between them keep every kind of state, for `histories.py`.

Each takes `(x, token, scale, flag)`, where `x` is [batch, CHANNELS, length]. Each changes state both before and after
it can fail: in a kernel, on the token `OUT_OF_RANGE`, or by `raise`, on the scale `REFUSED`. Each has a linear `head`,
and a method `adapt` that writes what `forward` only reads. Their state stays bounded or grows linearly, so rounding
errors don't grow over a long history.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

CHANNELS = 4
TOKENS = 6
OUT_OF_RANGE = TOKENS + 3
REFUSED = -1.0


class Base(nn.Module):
    def __init__(self):
        super().__init__()
        self.table, self.head = nn.Embedding(TOKENS, CHANNELS), nn.Linear(CHANNELS, 5)
        self.gain = 1.0

    def look_up(self, token: Tensor, scale: float) -> Tensor:
        if scale < 0:
            raise ValueError("the scale is negative")
        return self.table(token) * scale * self.gain


class Normalised(Base):
    """Batch norms, which are folded into convolutions in one mode and written in the other."""

    def __init__(self):
        super().__init__()
        self.first = nn.Sequential(nn.Conv1d(CHANNELS, 8, 3, padding=1), nn.BatchNorm1d(8), nn.ReLU())
        self.second = nn.Sequential(nn.Conv2d(8, CHANNELS, 1), nn.BatchNorm2d(CHANNELS, momentum=0.3))
        self.offset = nn.Buffer(torch.randn(CHANNELS, 1))

    def forward(self, x: Tensor, token: Tensor, scale: float, flag: bool):
        y = self.first(x + self.offset)
        y = y * self.look_up(token, scale).mean() + y
        y = self.second(y.unsqueeze(2)).squeeze(2)
        return self.head((y + x if flag else y).transpose(1, 2))

    @torch.jit.export
    def adapt(self, x: Tensor):
        self.offset.copy_(x[0, :, :1])
        self.first[1].running_var.mul_(0.5).add_(1)


class Derived(Base):
    """Weights that are computed from parameters and buffers."""

    def __init__(self):
        super().__init__()
        self.direction = nn.Parameter(torch.randn(8, CHANNELS, 3))
        self.magnitude = nn.Parameter(torch.rand(8, 1, 1) + 0.5)
        self.up = nn.ConvTranspose1d(8, CHANNELS, 4, 2, 1)
        self.mix = nn.Parameter(torch.randn(CHANNELS, CHANNELS))
        self.mask = nn.Buffer(torch.ones(CHANNELS, CHANNELS).tril())
        self.level = nn.Buffer(torch.zeros(CHANNELS))

    def forward(self, x: Tensor, token: Tensor, scale: float, flag: bool):
        y = F.conv1d(x, torch._weight_norm(self.direction, self.magnitude, 0), padding=1)
        y = self.up(F.leaky_relu(y)).transpose(1, 2)
        self.level.lerp_(y[0, 0], 0.25)
        y = y + self.look_up(token, scale)
        self.level[0] = scale
        weight = self.mix * self.mask
        return self.head(F.linear(y, weight.t() if flag else weight, self.level))

    @torch.jit.export
    def adapt(self, x: Tensor):
        self.mask[1] = (x[0, :, 0] > 0).float()


class Cache(Base):
    """Buffers that are written in part, at positions that are ints or tensors."""

    def __init__(self):
        super().__init__()
        self.ring, self.keys = nn.Buffer(torch.zeros(13, CHANNELS)), nn.Buffer(torch.zeros(5, CHANNELS))
        self.sums, self.marks = nn.Buffer(torch.zeros(TOKENS, CHANNELS)), nn.Buffer(torch.zeros(2, TOKENS))
        self.cursor, self.seen = nn.Buffer(torch.tensor([0])), nn.Buffer(torch.zeros(TOKENS, dtype=torch.int64))
        self.query = nn.Buffer(torch.randn(CHANNELS))
        self.position = 0

    def forward(self, x: Tensor, token: Tensor, scale: float, flag: bool):
        row = x[0, :, 0]
        oldest = self.ring[self.position] * 2
        self.ring[self.position] = row
        self.position = (self.position + 1) % 13
        self.keys.index_copy_(0, self.cursor, row.unsqueeze(0))
        self.cursor.add_(1).remainder_(5)
        found = self.look_up(token, scale)
        self.sums.mul_(0.5).index_add_(0, token, found)
        self.seen.index_put_((token,), torch.ones_like(token), accumulate=True)
        self.marks.scatter_(1, token.expand(2, 1), x[0, :2, :1])
        if flag:
            self.keys[:, 1:3] = self.ring[:5, :2]
        attended = (self.keys @ self.query).softmax(0) @ self.keys
        return self.head(x.transpose(1, 2) + attended + oldest + self.sums.mean(0) + self.marks.mean())

    @torch.jit.export
    def adapt(self, x: Tensor):
        self.query[::2] = x[0, :2, 0]
        self.position = 3


class Smoother(Base):
    """State that has the names of batch norm's statistics, but is written in both modes."""

    def __init__(self):
        super().__init__()
        self.running_mean, self.running_var = nn.Buffer(torch.zeros(CHANNELS)), nn.Buffer(torch.ones(CHANNELS))
        self.num_batches_tracked = nn.Buffer(torch.tensor(0))
        self.running_total = nn.Buffer(torch.zeros(CHANNELS))
        self.rate = nn.Buffer(torch.tensor(0.25))

    def forward(self, x: Tensor, token: Tensor, scale: float, flag: bool):
        self.num_batches_tracked += 1
        self.running_mean.mul_(1 - self.rate).add_(self.rate * x.mean([0, 2]))
        y = x.transpose(1, 2) - self.running_mean + self.look_up(token, scale)
        if flag:
            self.running_var.copy_(0.5 * self.running_var + y.square().mean([0, 1]))
        if self.training:
            self.running_total += x[0, :, 0].abs()
        return self.head(y * (self.running_var + 1).rsqrt() + self.running_total.tanh())

    @torch.jit.export
    def adapt(self, x: Tensor):
        self.rate.copy_(x[0, 0, 0].sigmoid())


class Recurrent(Base):
    """Attributes that are assigned, and a branch on a tensor's value."""

    recent: list[Tensor]
    lengths: list[int]
    last: Tensor | None

    def __init__(self):
        super().__init__()
        self.cell = nn.Linear(CHANNELS, CHANNELS)
        self.hidden, self.bias = nn.Buffer(torch.zeros(CHANNELS)), torch.randn(CHANNELS)
        self.calls, self.recent, self.lengths, self.last = 0, [], [], None

    def forward(self, x: Tensor, token: Tensor, scale: float, flag: bool):
        self.calls += 1
        last = self.last
        y = x.transpose(1, 2) + self.bias
        if last is not None:
            y = y + 0.5 * last.mean([0, 1])
        self.hidden = torch.tanh(0.5 * self.cell(self.hidden) + y[0, 0])
        self.lengths = self.lengths[-2:] + [x.size(2)]  # noqa: RUF005 (TorchScript can't unpack into a list.)
        self.last = y
        found = self.look_up(token, scale)
        self.hidden = self.hidden * 0.5 + found[0].tanh()
        self.last = None if flag else y.tanh()
        if bool(x[0, 0, 0] > 0):
            self.recent.append(self.hidden * 2)
            if len(self.recent) > 3:
                self.recent.pop(0)
        for item in self.recent:
            y = y + item
        return self.head(y) + self.calls % 3, self.calls

    @torch.jit.export
    def adapt(self, x: Tensor):
        self.bias = x[0, :, 0] * 0.5
        self.gain = 1.5 - self.gain / 2


MODELS = [Normalised, Derived, Cache, Smoother, Recurrent]
