"""`skip_padding` changes the outputs at padded tokens, and no others."""

import pytest
import torch
import torch.nn.functional as F
import transformers
from torch import nn, randn

from oracle import as_torch, assert_matches, load, traced

WIDTH = 32


class Layer(nn.Module):
    def __init__(self):
        super().__init__()
        self.query, self.both = nn.Linear(WIDTH, WIDTH), nn.Linear(WIDTH, 2 * WIDTH)
        self.feed = nn.Sequential(nn.Linear(WIDTH, 50), nn.GELU(), nn.Linear(50, WIDTH))

    def forward(self, x, source, mask):
        heads = (t.unflatten(2, (4, -1)).transpose(1, 2) for t in (self.query(x), *self.both(source).chunk(2, -1)))
        x = x + F.scaled_dot_product_attention(*heads, mask).transpose(1, 2).flatten(2)
        return F.layer_norm(x + self.feed(x), [WIDTH])


def mask_for(lengths, length):
    return (torch.arange(length) < torch.tensor(lengths)[:, None]).long()


def run(program, args, later_args=None, threads=1):
    """Rushlight's result, PyTorch's, and whether attention skipped the padding."""
    model = load(traced(program, args, {})[0], skip_padding=True, threads=threads)
    skips = any(step.operation == "padded_attention" for step in model.profile(*args).steps)
    with torch.no_grad():
        return as_torch(model(*later_args or args)), program(*later_args or args), skips


def encoder():
    layers = nn.ModuleList([Layer(), Layer()]).requires_grad_(False)

    def encode(x, mask):
        keys = mask.bool()[:, None, None]
        for layer in layers:
            x = layer(x, x, keys)
        return x

    return encode


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("lengths", [[9], [70, 1, 33], [5, 5], [70] * 2, list(range(3, 70, 5))])
def test_the_tokens_are_right_for_any_lengths(lengths, threads):
    x, mask = randn(len(lengths), 70, WIDTH), mask_for(lengths, 70)
    got, want, skips = run(encoder(), (x, torch.ones_like(mask)), (x, mask), threads)
    assert skips and got.isfinite().all()
    assert_matches(got[mask.bool()], want[mask.bool()])


def test_padding_on_the_left_and_holes():
    mask = torch.tensor([[0, 0, 1, 1, 1, 1], [1, 0, 1, 1, 0, 0], [0, 0, 0, 0, 0, 0]])
    got, want, skips = run(encoder(), (randn(3, 6, WIDTH), mask))
    assert skips
    assert_matches(got[mask.bool()], want[mask.bool()])


def test_a_sequence_that_is_all_padding_keeps_its_first_token():
    layer = Layer().requires_grad_(False)
    args = randn(2, 6, WIDTH), -1e4 * (1 - mask_for([4, 0], 6))[:, None, None]
    got, want, skips = run(lambda x, mask: layer(x, x, mask)[:, 0] * 2, args)
    assert skips
    assert_matches(got, want, 1e-3)  # Beside -10,000, a score keeps three digits.


def mean_over(hidden, mask):
    weights = mask[..., None].expand(hidden.shape).float()
    return (hidden * weights).sum(1) / weights.sum(1)


HEADS = {
    "first token": (True, lambda hidden, mask, other: hidden[:, 0] * 2),
    "masked mean": (True, lambda hidden, mask, other: mean_over(hidden, mask)),
    "mean under another mask": (True, lambda hidden, mask, other: mean_over(hidden, other)),
    "plain mean": (False, lambda hidden, mask, other: hidden.mean(1)),
    "last place": (False, lambda hidden, mask, other: hidden[:, -1] * 2),
    "convolution": (False, lambda hidden, mask, other: F.conv1d(hidden.mT, torch.eye(WIDTH, 3)[None])),
    "reversal": (False, lambda hidden, mask, other: hidden.flip(1)),
    "other sequences": (False, lambda hidden, mask, other: hidden + hidden[:1]),
    "tokens first": (False, lambda hidden, mask, other: hidden.transpose(0, 1).contiguous()),
}


@pytest.mark.parametrize("name", HEADS)
@pytest.mark.parametrize("batch", [3, 8])  # A batch as long as the sequences might be taken for them.
def test_padding_is_computed_if_the_model_goes_on_to_use_it(name, batch):
    encode, (may_skip, head) = encoder(), HEADS[name]
    masks = (mask_for(lengths[:batch], 8) for lengths in ([8, 2, 5, 3, 1, 4, 4, 7], [1, 7, 8, 2, 2, 6, 1, 3]))
    got, want, skips = run(lambda x, a, b: head(encode(x, a), a, b), (randn(batch, 8, WIDTH), *masks))
    assert skips == may_skip
    assert_matches(got, want)


def test_a_decoder_as_long_as_its_encoder_keeps_all_its_tokens():
    encode, decoder = encoder(), Layer().requires_grad_(False)
    args = randn(2, 8, WIDTH), randn(2, 8, WIDTH), mask_for([3, 5], 8)
    got, want, _ = run(lambda x, y, mask: decoder(y, encode(x, mask), mask.bool()[:, None, None]), args)
    assert_matches(got, want)


@pytest.mark.parametrize("kind", ["bert", "distilbert", "roberta"])
def test_encoders_from_transformers(kind):
    sizes = {"hidden_size": WIDTH, "num_attention_heads": 4, "num_hidden_layers": 2, "vocab_size": 99}
    model = transformers.AutoModel.from_config(transformers.AutoConfig.for_model(kind, **sizes))
    model.eval().requires_grad_(False)
    args = torch.randint(5, 99, (4, 20)), mask_for([20, 3, 11, 8], 20)
    got, want, skips = run(lambda ids, mask: model(ids, attention_mask=mask).last_hidden_state, args)
    assert skips
    assert_matches(got[args[1].bool()], want[args[1].bool()])
