"""A tensor that grows by `cat` shares memory with its forerunners. No program can tell."""

import copy
import pickle
import random

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch import Tensor, nn, randn

import rushlight
from oracle import assert_matches, load, matches_torch
from test_decoding import attend_to_repeats, spell_out


def ours(x):
    return rushlight.from_dlpack(x).clone()


class History:
    """Does the same to pairs of tensors in both libraries, and keeps them all."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.dim = self.random.choice([0, 1, 2, 2, 2, 3])
        start = randn([self.random.choice([1, 2, 3]) if d < self.dim else 6 for d in range(4)])
        start = torch.cat([start] * (300 // start.numel() + 4), self.dim)
        self.pairs = [(start, ours(start))]

    def pick(self):
        return self.pairs[-1] if self.random.random() < 0.8 else self.random.choice(self.pairs)

    def append(self, x, y):
        more = x.narrow(self.dim, 0, self.random.choice([1, 1, 2])) + randn(())
        self.pairs.append((torch.cat([x, more], self.dim), rushlight.cat([y, ours(more)], self.dim)))
        assert self.pairs[-1][1].is_contiguous() == self.pairs[-1][0].is_contiguous()

    def append_to_a_part(self, x, y):
        dim = self.random.choice([self.dim, self.dim, 0, 1, 2, 3])
        if x.size(dim) > 2:
            part = dim, self.random.choice([0, 1]), x.size(dim) - 1
            self.append(x.narrow(*part), y.narrow(*part))

    def append_its_own_end(self, x, y):
        self.pairs.append(
            tuple(cat([z, z.narrow(self.dim, -1, 1)], self.dim) for cat, z in [(torch.cat, x), (rushlight.cat, y)])
        )

    def write(self, x, y):
        x[..., 0].add_(1)
        y[..., 0].add_(1)

    def write_through_numpy(self, x, y):
        x.numpy()[0] *= 2
        np.from_dlpack(y)[0] *= 2

    def read(self, x, y):
        assert_matches(y + 0, x, 0)

    def attend(self, x, y):
        times = self.random.choice([1, 2])
        q = randn(x.size(0), times * x.size(1), 1, x.size(3)) / x.abs().max() / x.size(3)
        x, y = x.repeat_interleave(times, 1), y.repeat_interleave(times, 1)
        assert_matches(
            rushlight.nn.functional.scaled_dot_product_attention(ours(q), y, y), F.scaled_dot_product_attention(q, x, x)
        )
        self.multiply(x, y)

    def multiply(self, x, y):
        views = [
            lambda z: z,
            lambda z: z.transpose(2, 3),
            lambda z: z.transpose(0, 1),
            lambda z: z.transpose(1, 2),
            lambda z: z.flatten(0, 1),
            lambda z: z.flatten(1, 2),
            lambda z: z[:, -1:, ::2],
            lambda z: z.flatten()[5:125].view(2, 2, 5, 6),
        ]
        view = self.random.choice(views)
        left = torch.rand(*view(x).shape[:-2], 2, view(x).size(-2))
        assert_matches(ours(left) @ view(y), left @ view(x))

    def step(self):
        others = [self.append_to_a_part, self.append_its_own_end, self.write, self.write_through_numpy, self.read]
        self.random.choice([self.append] * 8 + [self.attend, self.multiply] * 2 + others)(*self.pick())


@pytest.mark.parametrize("seed", range(60))
def test_any_history(seed):
    torch.manual_seed(seed)
    history = History(seed)
    for _ in range(60):
        history.step()
    for x, y in history.pairs:
        assert_matches(y, x, 0)


def grown(length):
    x = randn(2, 3, 16, 8)
    y = ours(x)
    while x.size(2) < length:
        more = randn(2, 3, 1, 8)
        x, y = torch.cat([x, more], 2), rushlight.cat([y, ours(more)], 2)
    return x, y


def test_it_is_saved_and_copied_as_any_other(tmp_path):
    x, y = grown(20)
    assert (y.stride(), y.storage_offset()) == (x.stride(), 0)
    rushlight.save_weights(tmp_path / "cache.safetensors", {"keys": y})
    assert_matches(rushlight.load_weights(tmp_path / "cache.safetensors")["keys"], x, 0)
    for duplicate in (copy.deepcopy, lambda y: pickle.loads(pickle.dumps(y)), lambda y: y.view(-1).view(y.shape)):
        x, y = grown(20)
        assert_matches(duplicate(y), x, 0)


def test_a_plan_reads_it_and_writes_to_it():
    def scale(x):
        x.mul_(2)
        return x.sum(2)

    x, y = grown(20)
    assert_matches(load(scale)(y), scale(x))
    assert_matches(rushlight.cat([y, y[:, :, :1]], 2), torch.cat([x, x[:, :, :1]], 2), 0)


def test_gradients_pass_through_it():
    def loss(cat, attend, parts):
        keys = parts[0]
        for part in parts[1:]:
            keys = cat([keys, part], 2)
        return attend(parts[1], keys, keys).sum() + (parts[2] @ keys.transpose(2, 3)).sum()

    theirs = [randn(1, 2, length, 16, requires_grad=True) for length in (9, 1, 1, 1)]
    mine = [ours(x.detach()).requires_grad_() for x in theirs]
    loss(torch.cat, F.scaled_dot_product_attention, theirs).backward()
    loss(rushlight.cat, rushlight.nn.functional.scaled_dot_product_attention, mine).backward()
    assert_matches([x.grad for x in mine], [x.grad for x in theirs])


class Decoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.keys, self.values = randn(2, 2, 8, 16), randn(2, 2, 8, 16)

    def forward(self, q: Tensor, k: Tensor):
        self.keys = torch.cat([self.keys, k], 2)
        self.values = torch.cat([self.values, 2 * k], 2)
        return attend_to_repeats(q, self.keys, self.values) + spell_out(q, self.keys, self.values)


def test_a_model_that_keeps_it_as_state():
    matches_torch(Decoder(), randn(2, 6, 1, 16), randn(2, 2, 1, 16), calls=30)


def test_streams_grow_apart():
    model, q = Decoder(), randn(2, 6, 1, 16)
    loaded = load(model, compile=False)
    for k in randn(4, 2, 2, 1, 16):
        model(q, k), loaded(q, k)
    pairs = [(model, loaded), (copy.deepcopy(model), loaded.stream())]
    for theirs, mine in pairs * 4:
        k = randn(2, 2, 1, 16)
        assert_matches(mine(q, k), theirs(q, k))
