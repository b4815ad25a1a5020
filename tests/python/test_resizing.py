"""Plans that are resized for a new shape: they give PyTorch's answers, also where the code takes another path."""

import copy
import random
import threading

import pytest
import torch
import transformers
from torch import nn
from torch.utils._pytree import tree_map_only

import rushlight
from oracle import assert_matches, from_source, load

# The first few make a resizer. The rest go past them on both sides, and meet the numbers in the programs.
LENGTHS = [13, 17, 19, 23, 21, 11, 12, 16, 24, 32, 40, 41, 64, 100, 9, 8, 6, 5, 4, 3, 2, 1, 0, 10, 7, 15]


@pytest.fixture
def plans_resized(monkeypatch, capfd):
    monkeypatch.setenv("RUSHLIGHT_COMPILER", "verify,print")
    return lambda: capfd.readouterr().err.count("resized:")


def in_float64(reference, arguments):
    def convert(values, old, new):
        return tree_map_only(torch.Tensor, lambda x: x.to(new) if x.dtype == old else x, values)

    wide = copy.deepcopy(reference)
    for name, value in torch._C._jit_debug_module_iterators(wide._c)["named_attributes"]:
        if torch.is_tensor(value):
            setattr(wide, name, convert(value, torch.float32, torch.float64))
    with torch.no_grad(), torch.jit.optimized_execution(False):
        exact = wide(*convert(arguments, torch.float32, torch.float64))
    return convert(exact, torch.float64, torch.float32)


def follows_torch(reference, calls, **options):
    model = load(reference, **options)
    for arguments in calls:
        try:
            with torch.no_grad(), torch.jit.optimized_execution(False):
                want = reference(*(x.clone() if torch.is_tensor(x) else x for x in arguments))
        except (RuntimeError, IndexError, torch.jit.Error):
            with pytest.raises(rushlight.Error):
                model(*arguments)
        else:
            got, where = model(*arguments), str([getattr(x, "shape", x) for x in arguments])
            try:
                assert_matches(got, want, 2e-5, where)
            except AssertionError:  # The rounding error may be PyTorch's.
                assert_matches(got, in_float64(reference, arguments), 2e-5, where)


def program(body):
    """`x` is [2, n, 8], and `y` too. Its product keeps each length worth a plan."""
    lines = ["n = x.size(1)", "y = torch.relu(torch.nn.functional.linear(x, self.weight))", *body.split("\n")]
    source = "def forward(self, x):\n" + "".join(f"    {line}\n" for line in lines)
    weights = {"weight": torch.randn(8, 8), "table": torch.randn(40, 8), "state": torch.zeros(2, 8)}
    # These look the same at the first few lengths.
    steps = torch.tensor([1.0] * 30 + [100.0] * 71).repeat(8, 1).T.contiguous()
    weights |= {"steps": steps, "far": torch.where(steps > 1, torch.inf, 1.0).repeat(1, 2), "wide": torch.randn(16, 8)}
    return from_source(source, low=torch.tensor(30), high=torch.tensor(50), **weights)


RESIZED = {
    "views": "return y.view(2, n, 2, 4).transpose(1, 2).reshape(4, -1), y[:, -1], y[:, 1:]",
    "sizes as results": "return y, n, [n * 2, 3], {'n': n / 4}",
    "scale": "return torch.softmax(y @ y.transpose(1, 2) / n ** 0.5, -1)",
    "positions": "return y + self.table[:n]",
    "looked-up positions": "return y + self.table[torch.arange(n)]",
    "mask built in place": "m = torch.zeros(n, n)\nm.masked_fill_(torch.ones(n, n).triu(1) > 0, -9.0)\nreturn m @ y",
    "view of a weight": "return y, self.table[:n]",
    "threshold": "return y * 2 if n < 24 else y - 1",
    "one odd length": "return y + 1 if n == 32 else y",
    "threshold at a sample": "return y * 2 if n < 19 or n > 2 * 19 else y * 2 + float(n > 38)",
    "parity": "return y[:, ::2] * (n % 2)",
    "clamped slice": "return y[:, :24] * 2, y[:, -32:].sum(1)",
    "clamped write": "z = y.clone()\nz[:, :32] = 1.0\nreturn z",
    "clamped flat write": "z = y.clone()\nz.view(-1)[:500].fill_(2.0)\nreturn z + y",
    "least": "return y[:, : min(n, 24)] + max(n, 12)",
    "chosen by a list": "return y * [3, 4][int(n > 32)]",
    "tensor chosen by a list": "return [y, x][int(n > 32)] + 1",
    "sorted sizes": "s = [n, 30, 2 * n - 37]\ns.sort()\nreturn y * s[0] + s[1]",
    "limits in weights": "t = torch.tensor(n)\nreturn y * int(t > self.low) + int(t > self.high)",
    "limits read from weights": "return y * int(n > int(self.low)) + int(n > int(self.high))",
    "padding to a multiple": "return torch.nn.functional.pad(y, [0, 0, 0, 32 - n % 32]).view(2, -1, 32, 8).sum(1)",
    "strided convolution": "return torch.nn.functional.conv1d(y.transpose(1, 2), self.table.view(8, 8, 5), stride=2)",
    "joins": "return torch.cat([y, x, y[:, :3]], 1).flip(1).cumsum(1)",
    "norms": "return torch.layer_norm(y, [8]) + y.mean(1, keepdim=True) + torch.layer_norm(y, [n, 8])",
    "sorting": "return torch.topk(y + x, min(n, 20), 1)[0], x.argmax(2)",
    "state": "self.state.add_(y.sum(1))\nreturn self.state + 1",
    "attribute": "self.state = y.sum(1) + self.state\nreturn y",
    "written input": "x.mul_(2)\nreturn y + x",
    "failed assertion": "assert n != 16\nreturn y",
    "broadcast": "return y + self.table[: n // 12 // 2 * (n - 1) + 1]",
    "residual": "return torch.nn.functional.linear(y, self.weight) + x[:, : n if n < 40 else 1]",
    "short loop": "for i in range(3):\n    y = y.roll(n // 2, 1) + i\nreturn y",
    "loop over the length": "for i in range(n // 24):\n    y = y + i + 1\nreturn y",
    "loop that ends by the length": "k = n\nwhile k > 30:\n    y, k = y * 2, k - 30\nreturn y",
    "split": "return [part.sum(1) for part in y.split(24, 1)]",
    "text": "return y, str(n > 30)",
    "after a read": "if bool(y.sum() >= 0):\n    y = torch.nn.functional.linear(y, self.weight)\nreturn y.tanh()",
    "no gradients": "with torch.no_grad():\n    y = y.detach() + x\nreturn y",
}
# These look alike at the first few lengths, but only a conversion can tell what they do at others.
CONVERTED = {
    "parts of one buffer": "z = y.clone()\nz[:, -5:] = z[:, :5] if n >= 10 else z[:, :5].clone()\nreturn z",
    "read after a write": "t = torch.zeros(1)\nt.add_(n)\nreturn y * int(t > 30)",
    "loop that breaks": "for i in range(n - 4):\n    y = y + 1\n    if i == 2:\n        break\nreturn y",
    "sizes as keys": "return y * len({n: 1, 24: 2})",
    "pooling": "return torch.max_pool1d(y.transpose(1, 2), 2), torch.adaptive_avg_pool1d(y.transpose(1, 2), 1)",
    "a row as a bias": "return torch.nn.functional.linear(x, self.weight, self.weight[0]) + self.steps[n]",
    "a row as a scale": "return torch.nn.functional.linear(x, self.weight, self.weight[0]) * self.steps[n]",
    "a scale that overflows": "return torch.nn.functional.linear(y, self.wide, self.wide[:, 0]) * (self.far * 2)[n]",
    "an element as a bound": "return torch.nn.functional.linear(x, self.weight).clamp(max=self.steps[n, 0])",
    "an element as a power": "return torch.nn.functional.linear(x, self.weight).sigmoid() ** self.steps[n, 0]",
    "a row copied": "t = torch.zeros(8)\nt.copy_(self.steps[n])\nreturn y + t",
    "a row written before many": "t = torch.zeros(400)\nt[-1] = self.steps[n, 0]\n"
    + "".join(f"t[{i}] = 1.0\n" for i in range(60))
    + "return y, t",
    "each token": "return torch.stack([row * 2 for row in y.unbind(1)])",
    "a size in a text": "return y, 'length {}'.format(n)",
    "literals that are the samples": "return y * (17 if n < 18 else 19)",
}


@pytest.mark.parametrize("name", RESIZED | CONVERTED)
def test_every_length_gives_pytorchs_answer(name, plans_resized):
    follows_torch(program((RESIZED | CONVERTED)[name]), [(torch.randn(2, n, 8),) for n in LENGTHS])
    assert name in CONVERTED or plans_resized() >= 2


STEPS = [
    "y = torch.nn.functional.linear(y, self.weight).tanh()",
    "y = y + x[:, :1]",
    "y = y[:, {a}:]",
    "y = y[:, :{b}]",
    "y = y[:, -{b}:]",
    "y = y[:, ::{a}]",
    "y = y[: y.size(0) // {a} + 1]",
    "y = torch.cat([y, y[:, :{b}] * 2], 1)",
    "y = y.transpose(0, 1).contiguous().transpose(0, 1)",
    "y = y.transpose(0, 1)",
    "y = y.reshape(1, -1, 8)",
    "y = y.repeat(1, {a}, 1)",
    "y = y + self.table[: y.size(1)]",
    "y = y + torch.arange(y.size(1)).view(1, -1, 1) / {b}",
    "y = y * (1.0 / (y.size(1) + {a}))",
    "y = y + y.size(1) % {a}",
    "y = y + 1 if y.size(1) > {b} else y * 2",
    "y = y.clone()\ny[:, :{b}] += 1",
    "y = y.clone()\ny[:, -{a}:] = y[:, :{a}].clone()",
    "y = y.clone().relu_()",
    "y = torch.softmax(y @ y.transpose(1, 2) / 8, -1) @ y",
    "y = torch.nn.functional.scaled_dot_product_attention(y, y, y, is_causal=True)",
    "y = torch.nn.functional.pad(y, [0, 0, 0, -y.size(1) % {b}])",
    "y = y - y.sum(1, keepdim=True) / {b}",
    "y = y.roll({a}, 1)",
    "y = y.half().float().round()",
    "y = y[:, :1].expand(y.size(0), y.size(1), 8) + y",
]


def check_random_program(seed):
    torch.manual_seed(seed)
    choose = random.Random(seed)
    steps = [step for step in choose.choices(STEPS, k=choose.randint(2, 7)) if "round" not in step or seed % 8 == 0]
    body = [step.format(a=choose.randint(1, 4), b=choose.randint(5, 40)) for step in steps]
    print(*body, sep="\n")
    shapes = [(choose.choice([1, 2, 3, 8] if seed % 2 else [2]), choose.randint(1, 48), 8) for _ in range(30)]
    follows_torch(program("\n".join([*body, "return y, y.size(1)"])), [(torch.randn(shape),) for shape in shapes])


def test_random_programs(plans_resized):
    for seed in range(60):
        check_random_program(seed)
    assert plans_resized() > 60 * 5


@pytest.mark.full
@pytest.mark.parametrize("seed", range(60, 1500))
def test_more_random_programs(seed):
    check_random_program(seed)


class Bert(nn.Module):
    def __init__(self):
        super().__init__()
        sizes = {"hidden_size": 24, "intermediate_size": 40, "vocab_size": 50, "max_position_embeddings": 70}
        self.bert = transformers.BertModel(transformers.BertConfig(num_hidden_layers=2, num_attention_heads=2, **sizes))

    def forward(self, tokens, mask):
        return self.bert(tokens, mask, return_dict=False)


def sentences(batch, length):
    return torch.randint(50, (batch, length)), (torch.arange(length) < length - 1).long().repeat(batch, 1)


def traced_bert():
    return torch.jit.trace(Bert().eval(), sentences(2, 9), check_trace=False)


def test_an_encoder_is_converted_only_for_its_first_lengths(plans_resized):
    follows_torch(traced_bert(), [sentences(1, length) for length in range(9, 80)])
    assert plans_resized() == len(range(12, 71))


def test_batch_and_length_may_both_change(plans_resized):
    shapes = random.Random(0).sample([(batch, length) for batch in range(1, 6) for length in range(9, 40)], 60)
    follows_torch(traced_bert(), [sentences(*shape) for shape in shapes])
    assert plans_resized() >= 40


def test_pytorchs_own_encoder_is_resized(plans_resized):
    layer = nn.TransformerEncoderLayer(16, 2, 24, batch_first=True)
    encoder = torch.jit.script(nn.TransformerEncoder(layer, 2, enable_nested_tensor=False).eval())
    calls = [(torch.randn(2, n, 16), None, torch.arange(n) >= torch.tensor([[n], [5]])) for n in range(9, 30)]
    follows_torch(encoder, calls)
    assert plans_resized() == len(calls) - 3


def test_a_resized_plan_rounds_as_a_converted_one(monkeypatch):
    reference = traced_bert()
    resized = load(reference)
    monkeypatch.setenv("RUSHLIGHT_COMPILER", "no-resizing")
    converted = load(reference)
    for length in range(9, 60, 3):
        arguments = sentences(3, length)
        assert_matches(resized(*arguments), tuple(y.numpy() for y in converted(*arguments)), 0)


def test_changed_weights_reach_resized_plans():
    reference = program("return y + self.table[:n]")
    model = load(reference)
    for n in range(9, 40):
        if n % 10 == 0:
            reference.table = torch.randn(40, 8)
            model.table = reference.table.clone()
        x = torch.randn(2, n, 8)
        assert_matches(model(x), reference(x))


def test_threads_resize_at_once():
    reference = traced_bert()
    model, calls, results = load(reference, threads=1), [sentences(2, length) for length in range(9, 69)], {}

    def run(first):
        for i in range(first, len(calls), 4):
            results[i] = model(*calls[i])

    threads = [threading.Thread(target=run, args=(first,)) for first in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    for i, arguments in enumerate(calls):
        assert_matches(results[i], reference(*arguments), 2e-5)
