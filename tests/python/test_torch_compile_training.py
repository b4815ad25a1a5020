"""Models train under `torch.compile` with the losses, gradients, buffers and weights of eager PyTorch."""

import copy

import pytest
import torch
import torch.nn.functional as F
from torch import nn, randint, randn
from torch.utils.checkpoint import checkpoint

import rushlight
from oracle import assert_matches


@pytest.fixture(autouse=True)
def fresh():
    torch._dynamo.reset()


def compiled(function, **options):
    return torch.compile(function, backend="rushlight", **{"fullgraph": True} | options)


def trains_as_eager(model, make_inputs, batches=(3, 3, 3), dtype=torch.float64, tolerance=1e-9, **options):
    """The model returns its loss. Each step compares all that it computes or changes."""
    theirs = model.to(dtype)
    mine = copy.deepcopy(theirs)
    calls = compiled(mine, **options), theirs
    optimizers = [torch.optim.SGD(each.parameters(), lr=0.05, momentum=0.9) for each in (mine, theirs)]
    for step, batch in enumerate(batches):
        inputs, outcomes = make_inputs(batch), []
        for module, call, optimizer in zip((mine, theirs), calls, optimizers):
            given = [x.to(dtype, copy=True).requires_grad_() if x.is_floating_point() else x for x in inputs]
            torch.manual_seed(step)
            optimizer.zero_grad()
            loss = call(*given)
            loss.backward()
            optimizer.step()
            gradients = [x.grad for x in (*given, *module.parameters())]
            outcomes.append((loss.detach(), gradients, dict(module.state_dict())))
        assert_matches(*outcomes, tolerance, f"step {step}")


class Model(nn.Module):
    """A function of named layers and of the inputs."""

    def __init__(self, function, **layers):
        super().__init__()
        self.function, self.layers = function, nn.ModuleDict(layers)

    def forward(self, *inputs):
        return self.function(self.layers, *inputs)


def regression(*layers):
    return Model(lambda m, x: m.net(x).sin().mean(), net=nn.Sequential(*layers))


def normal(*sizes):
    return lambda batch: [randn(batch, *sizes)]


def convolutional():
    def loss(m, x, labels):
        y = m.stem(x)
        return F.cross_entropy(m.head(F.relu(y + m.block(y))), labels, label_smoothing=0.1)

    return Model(
        loss,
        stem=nn.Sequential(
            nn.Conv2d(3, 8, 3, 2, 1, bias=False), nn.BatchNorm2d(8), nn.ReLU(True), nn.MaxPool2d(3, 2, 1)
        ),
        block=nn.Sequential(
            nn.Conv2d(8, 8, 3, 1, 1, groups=8), nn.Hardswish(), nn.Conv2d(8, 8, 1, bias=False), nn.BatchNorm2d(8)
        ),
        head=nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Dropout(0.2), nn.Linear(8, 5)),
    ), lambda batch: [randn(batch, 3, 12, 12), randint(5, (batch,))]


def unet():
    def loss(m, x, labels):
        top = m.top(x)
        middle = m.middle(F.avg_pool2d(top, 2))
        bottom = F.interpolate(m.bottom(F.max_pool2d(middle, 2)), scale_factor=2.0)
        y = torch.cat([top, m.up(middle + bottom), F.interpolate(middle, top.shape[2:], mode="bilinear")], 1)
        return F.cross_entropy(m.out(y), labels, ignore_index=0)

    return Model(
        loss,
        top=nn.Sequential(nn.Conv2d(1, 4, 3, padding=1, padding_mode="reflect"), nn.GroupNorm(2, 4), nn.SiLU()),
        middle=nn.Sequential(nn.Conv2d(4, 4, 3, padding=1, padding_mode="replicate"), nn.LeakyReLU()),
        bottom=nn.Sequential(nn.InstanceNorm2d(4, affine=True, track_running_stats=True), nn.PReLU(4)),
        up=nn.ConvTranspose2d(4, 2, 2, 2),
        out=nn.Conv2d(10, 3, 1),
    ), lambda batch: [randn(batch, 1, 8, 12), randint(3, (batch, 8, 12))]


def encoder(dropout=0.1):
    def loss(m, tokens):
        y = m.layer(m.embed(tokens), src_key_padding_mask=torch.arange(6) >= 4 + tokens[:, :1] % 3)
        return F.cross_entropy(F.linear(y, m.embed.weight).flatten(0, 1), tokens.flatten())

    layer = nn.TransformerEncoderLayer(8, 2, 16, dropout, "gelu", batch_first=True)
    return Model(loss, embed=nn.Embedding(11, 8, padding_idx=0), layer=layer), lambda batch: [randint(11, (batch, 6))]


def encoder_without_dropout():
    return encoder(0)


def decoder():
    def loss(m, x):
        q, k, v = m.qkv(m.norm(x)).unflatten(-1, (8, 4)).transpose(1, 2).split([4, 2, 2], 1)
        y = F.scaled_dot_product_attention(q, k, v, is_causal=True, enable_gqa=True)
        return F.glu(x + y.transpose(1, 2).flatten(2)).logsumexp(-1).mean()

    return Model(loss, norm=nn.RMSNorm(16), qkv=nn.Linear(16, 32)), normal(5, 16)


def recurrent_cells():
    def loss(m, x):
        state, h = None, None
        for step in x.unbind(1):
            state = m.lstm(step, state)
            h = m.gru(state[0], h)
        return m.rnn(h).square().mean()

    return Model(loss, lstm=nn.LSTMCell(3, 4), gru=nn.GRUCell(4, 4), rnn=nn.RNNCell(4, 2)), normal(3, 3)


def bags():
    def loss(m, indices, weights):
        offsets = torch.tensor([0, 0, 2, 3])
        pooled = m.sum(indices, offsets, weights) * m.mean(indices, offsets) + m.max(indices, offsets)
        return pooled.sin().sum()

    layers = {mode: nn.EmbeddingBag(6, 3, mode=mode, padding_idx=1) for mode in ("sum", "mean", "max")}
    return Model(loss, **layers), lambda batch: [randint(6, (3 * batch,)), randn(3 * batch)]


def messages():
    def loss(m, x, edges):
        sent = m.edge(torch.cat([x[edges[0]], x.index_select(0, edges[1])], 1))
        summed = torch.zeros_like(x).index_add(0, edges[1], sent)
        largest = x.scatter_reduce(0, edges[0, :, None].expand_as(sent), sent, "amax")
        return torch.cdist(summed, largest).mean() + F.normalize(summed + 1).cumsum(0).std()

    return Model(loss, edge=nn.Linear(6, 3)), lambda batch: [randn(4 * batch, 3), randint(4 * batch, (2, 9 * batch))]


def warping():
    def loss(m, x):
        grid = m.flow(x).permute(0, 2, 3, 1)
        return F.smooth_l1_loss(
            F.pixel_shuffle(F.grid_sample(x, grid, align_corners=False), 2), x.new_ones(len(x), 1, 8, 8)
        )

    return Model(loss, flow=nn.Conv2d(4, 2, 1)), normal(4, 4, 4)


def audio():
    layers = nn.utils.parametrizations.weight_norm(nn.Conv1d(2, 4, 3, dilation=2)), nn.RReLU(), nn.BatchNorm1d(4)
    return regression(*layers, nn.Upsample(scale_factor=1.5, mode="linear"), nn.MaxPool1d(2), nn.Mish()), normal(2, 12)


def losses():
    def loss(m, x, target, labels):
        y, chance = m.out(x), target.detach().sigmoid()
        parts = [
            F.mse_loss(y, target),
            F.l1_loss(y, target),
            F.huber_loss(y, target),
            F.binary_cross_entropy(y.sigmoid(), chance),
            F.binary_cross_entropy_with_logits(y, chance),
            F.kl_div(y.log_softmax(1), chance, reduction="batchmean"),
            F.multi_margin_loss(y, labels),
            F.triplet_margin_loss(y, target, x),
            F.cosine_similarity(y, target).mean(),
            F.nll_loss(F.logsigmoid(y), labels, torch.arange(1, 5, dtype=y.dtype)),
        ]
        return torch.stack(parts).mean()

    return Model(loss, out=nn.Linear(4, 4)), lambda batch: [randn(batch, 4), randn(batch, 4), randint(4, (batch,))]


def adapters():
    """With frozen weights, and a layer that is never called."""
    base = nn.Sequential(nn.Linear(6, 6), nn.BatchNorm1d(6).eval()).requires_grad_(False)
    layers = {"base": base, "down": nn.Linear(6, 2), "up": nn.Linear(2, 6), "idle": nn.Linear(1, 1)}
    return Model(lambda m, x: m.base(m.base(x).tanh() + m.up(m.down(x))).square().mean(), **layers), normal(6)


def checkpointed():
    block = nn.Sequential(nn.Linear(4, 8), nn.Tanh(), nn.Dropout(0.3), nn.Linear(8, 4))
    return Model(lambda m, x: checkpoint(m.block, x, use_reentrant=False).square().mean(), block=block), normal(4)


MODELS = [
    *(convolutional, unet, encoder, encoder_without_dropout, decoder, recurrent_cells, bags, messages),
    *(warping, audio, losses, adapters, checkpointed),
]


@pytest.mark.parametrize("make", MODELS)
def test_models(make):
    trains_as_eager(*make())


@pytest.mark.parametrize(
    "make",
    [each if each in (convolutional, decoder) else pytest.param(each, marks=pytest.mark.full) for each in MODELS],
)
def test_float32_in_batches_of_changing_size(make):
    trains_as_eager(*make(), batches=(2, 5, 3), dtype=torch.float32, tolerance=1e-4, dynamic=True)


@pytest.mark.parametrize("layer", [nn.LSTM, nn.GRU])
@pytest.mark.parametrize("is_captured", [False, True])
def test_recurrent_layers(layer, is_captured):
    """Unless it is told otherwise, Dynamo leaves them to PyTorch, between two graphs."""
    layers = {"first": nn.Linear(3, 3), "rnn": layer(3, 4, batch_first=True)}
    model = Model(lambda m, x: m.rnn(m.first(x))[0].sin().mean(), **layers)
    with torch._dynamo.config.patch(allow_rnn=is_captured):
        trains_as_eager(model, normal(2, 3), dtype=torch.float32, tolerance=1e-5, fullgraph=is_captured)


def test_steps_make_no_new_plans(monkeypatch, capfd):
    monkeypatch.setenv("RUSHLIGHT_COMPILER", "verify,print")
    model, make_inputs = convolutional()
    ours, optimizer, plans = compiled(model), torch.optim.AdamW(model.parameters()), []
    for _ in range(4):
        optimizer.zero_grad()
        ours(*make_inputs(2)).backward()
        optimizer.step()
        plans.append(capfd.readouterr().err)
    assert "relu" in plans[0] and "convolution_weight_gradient" in plans[0]
    assert plans[1:] == [""] * 3


def test_calls_keep_their_own_saved_tensors():
    """Two forward passes come before one backward pass, which is then repeated, and adds to the gradients."""
    theirs = nn.Sequential(nn.Linear(200, 200), nn.Tanh(), nn.Linear(200, 1)).double()
    mine, first, second = copy.deepcopy(theirs), *randn(2, 100, 200, dtype=torch.float64)
    for model in (compiled(mine), theirs):
        loss = (model(first) * model(second)).sum()
        loss.backward(retain_graph=True)
        loss.backward()
    assert_matches(*([x.grad for x in model.parameters()] for model in (mine, theirs)))


def test_results_that_are_views_unused_or_written_to():
    def function(x, buffer):
        y = x.exp()
        buffer[0] += y.detach()[0]
        return y.T, y[1], x * 2, x.argmax()

    outcomes, start = [], randn(3, 3)
    for call in (compiled(function), function):
        x, buffer = start.clone().requires_grad_(), torch.zeros(2, 3)
        turned, _, doubled, place = call(x, buffer)
        (turned.sum() + doubled.mul_(3)[0, 1]).backward()
        outcomes.append((x.grad, buffer, place))
    assert_matches(*outcomes)


def test_autocast():
    theirs, x = nn.Sequential(nn.Linear(4, 8), nn.ReLU(), nn.Linear(8, 2)), randn(3, 4)
    mine = copy.deepcopy(theirs)
    for model in (compiled(mine), theirs):
        with torch.autocast("cpu", torch.bfloat16):
            loss = model(x).float().square().sum()
        loss.backward()
    assert_matches(*([x.grad for x in model.parameters()] for model in (mine, theirs)), 1e-2)


def test_a_weight_that_is_overwritten_before_the_backward_pass_is_an_error():
    layer = nn.Linear(2, 2)
    loss = compiled(layer)(randn(2, 2, requires_grad=True)).sum()
    with torch.no_grad():
        layer.weight += 1
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_sparse_gradients_are_refused():
    with pytest.raises(rushlight.UnsupportedError, match="sparse"):
        compiled(nn.Embedding(3, 2, sparse=True))(torch.tensor([1])).sum().backward()
