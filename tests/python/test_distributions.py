"""`rushlight.distributions` and `nn.init`, against PyTorch's formulas and the laws of their samples."""

import pytest
import torch

import rushlight as rl
from oracle import as_torch, assert_matches

MAKERS = [
    "D.Normal(a, b.exp())",
    "D.Normal(a[0, 0], 2)",
    "D.Normal(a, b[0].exp()).expand((5, 2, 3))",
    "D.Categorical(logits=a + b)",
    "D.Categorical(probs=a[0].exp())",
    "D.Categorical(logits=a.masked_fill(T.eye(2, 3) > 0, -T.inf))",
    "D.Categorical(logits=a).expand((4, 2))",
    "D.Bernoulli(logits=a * b)",
    "D.Bernoulli(a.sigmoid())",
    "D.Independent(D.Normal(a, b.exp()), 1)",
    "D.Independent(D.Bernoulli(logits=a), 2).expand([3])",
]


def make(T, maker, shift=0.0):
    a, b = ((T.arange(6.0).view(2, 3) * k + shift).sin().requires_grad_() for k in (1, 2))
    return eval(maker, {"T": T, "D": T.distributions, "a": a, "b": b}), [a, b]


@pytest.mark.parametrize("maker", MAKERS)
def test_formulas(maker):
    value = make(torch, maker)[0].sample((4,))

    def described(T):
        (p, leaves), (q, _) = make(T, maker), make(T, maker, 0.5)
        terms = [p.log_prob(T.as_tensor(value)), p.entropy(), T.distributions.kl_divergence(p, q)]
        gradients = [T.autograd.grad(y.sum(), leaves, retain_graph=True, materialize_grads=True) for y in terms[::2]]
        shapes = [tuple(x) for x in (p.batch_shape, p.event_shape, p.sample((2, 1)).shape, p.sample().shape)]
        moments = [p.mean, p.variance, p.stddev, p.mode, p.perplexity()]
        support = p.enumerate_support() if p.has_enumerate_support else None
        return terms, gradients, shapes, moments, support, p.has_rsample, p.sample().requires_grad

    assert_matches(described(rl), described(torch))


@pytest.mark.parametrize("maker", MAKERS)
def test_samples_have_pytorchs_moments(maker):
    rl.manual_seed(0)
    got, want = (as_torch(make(T, maker)[0].sample((8000,))) for T in (rl, torch))
    assert got.dtype == want.dtype
    torch.testing.assert_close(torch.std_mean(got.float(), 0), torch.std_mean(want.float(), 0), rtol=0, atol=0.15)


def test_gradients_pass_through_rsample():
    p, (a, b) = make(rl, MAKERS[0])
    sample = p.rsample()
    sample.sum().backward()
    assert_matches([a.grad, b.grad], [torch.ones(2, 3), as_torch((sample - a).detach())])
    assert_matches(p.icdf(p.cdf(a + 0.5)), as_torch(a.detach()) + 0.5)


@pytest.mark.parametrize(
    "mistake",
    """D.Normal(a, b - 2); D.Normal(T.nan, 1); D.Normal(a, 1).log_prob(T.ones(4)); D.Categorical()
    D.Categorical(a - 0.3)
    D.Categorical(logits=a[0, 0]); D.Categorical(logits=a / 0); D.Categorical(logits=a).log_prob(T.tensor(3))
    D.Bernoulli(1.5); D.Bernoulli(0.5).log_prob(T.tensor(0.5)); D.Independent(D.Normal(a, 1), 3)""".replace(
        "\n   ", ";"
    ).split("; "),
)
def test_mistakes(mistake, monkeypatch):
    monkeypatch.setattr(torch.distributions.Distribution, "_validate_args", True)  # torch.compile turns it off.
    for T in torch, rl:
        with pytest.raises(ValueError):
            make(T, mistake)


def test_checks_can_be_turned_off():
    assert rl.distributions.Normal(0, -1, validate_args=False).entropy().isnan()


@pytest.mark.parametrize(
    "call",
    """uniform_(w, -1, 3); normal_(w, 1, 2); trunc_normal_(w, std=2); trunc_normal_(w, 1, 0.5, 2, 4); constant_(w, 2)
    zeros_(w); ones_(w); dirac_(w, 2); eye_(w.view(80, -1)); xavier_uniform_(w, calculate_gain('tanh'))
    xavier_normal_(w)
    kaiming_uniform_(w, a=5**0.5); kaiming_normal_(w, mode='fan_out', nonlinearity='relu'); orthogonal_(w, 2)
    sparse_(w.view(80, -1), 0.4)""".replace("\n   ", ";").split("; "),
)
def test_init_draws_as_pytorch_does(call):
    rl.manual_seed(0)
    ours, theirs = (T.full((80, 50, 5), 9.0, requires_grad="view" not in call) for T in (rl, torch))
    for T, w in (rl, ours), (torch, theirs):
        assert eval(call, {**vars(T.nn.init), "w": w}).data_ptr() == w.data_ptr()
    got, want = as_torch(ours.detach()), theirs.detach()
    if call.startswith(("constant", "zeros", "ones", "dirac", "eye")):
        assert torch.equal(got, want)
    shares = torch.linspace(0.02, 0.98, 25)
    torch.testing.assert_close(got.quantile(shares), want.quantile(shares), rtol=0, atol=0.15 * want.std().item())


@pytest.mark.parametrize("shape", [(3, 7), (7, 3), (4, 2, 2)])
def test_orthogonal(shape):
    w = as_torch(rl.nn.init.orthogonal_(rl.empty(shape), gain=2)).flatten(1)
    assert_matches(torch.linalg.svdvals(w), torch.full([min(w.shape)], 2.0))
