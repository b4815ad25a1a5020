"""Each name that `nn` and `optim` share with PyTorch has its signature, and each layer gives its results."""

import copy
import inspect
import pickle

import pytest
import torch

import layer_sweep
import rushlight
from layer_sweep import Sample
from oracle import load
from rushlight import nn, optim
from saving import assert_same, run_saved
from signatures import differences

PACKAGES = [
    (nn, torch.nn),
    (nn.utils, torch.nn.utils),
    (nn.utils.rnn, torch.nn.utils.rnn),
    (optim, torch.optim),
    (optim.lr_scheduler, torch.optim.lr_scheduler),
]
# PyTorch's constructors take `*args` and `**kwargs`, and these are the overloads that it documents.
RECURRENT = "bias=True, batch_first=False, dropout=0.0, bidirectional=False"
DOCUMENTED = {
    "RNN": f"input_size, hidden_size, num_layers=1, nonlinearity='tanh', {RECURRENT}, device=None, dtype=None",
    "GRU": f"input_size, hidden_size, num_layers=1, {RECURRENT}, device=None, dtype=None",
    "LSTM": f"input_size, hidden_size, num_layers=1, {RECURRENT}, proj_size=0, device=None, dtype=None",
}


def shared(ours, theirs):
    names = (name for name in dir(ours) if not name.startswith("_") and hasattr(theirs, name))
    pairs = ((name, getattr(ours, name), getattr(theirs, name)) for name in names)
    return [
        each for each in pairs if callable(each[2]) and str(getattr(each[2], "__module__", "")).startswith("torch.")
    ]


def signature_pairs():
    for name, ours, theirs in (each for packages in PACKAGES for each in shared(*packages)):
        if theirs is torch.Tensor or not isinstance(theirs, type):
            yield from [] if theirs is torch.Tensor else [(name, ours, theirs)]
            continue
        if name in DOCUMENTED:
            yield name, ours, eval(f"lambda {DOCUMENTED[name]}: None")
        elif name in ("Parameter", "PackedSequence"):
            yield name, ours.__init__ if name == "Parameter" else ours.__new__, theirs.__new__
        else:
            yield name, ours.__init__, theirs.__init__
        for method, mine, other in shared(ours, theirs):
            is_inherited = name != "Module" and other is getattr(torch.nn.Module, method, None)
            if not is_inherited and method != "compile":  # Ours takes example inputs, as the manual says.
                yield f"{name}.{method}", mine, other


def test_every_shared_name_has_pytorchs_signature():
    found = {name: differences(ours, theirs) for name, ours, theirs in signature_pairs()}
    assert {name: faults for name, faults in found.items() if faults} == {}
    assert len(found) == 631


def test_what_is_not_offered_is_no_attribute():
    absent = {name for name in torch.nn.modules.__all__ if not hasattr(nn, name) and not name.startswith("Lazy")}
    assert absent == {
        "AdaptiveLogSoftmaxWithLoss", "Container", "CrossMapLRN2d", "LinearCrossEntropyOptions", "NLLLoss2d",
        "SyncBatchNorm",
    }  # fmt: skip


@pytest.mark.parametrize(
    "make",
    [
        lambda: nn.Embedding(3, 2, sparse=True),
        lambda: nn.ReLU().register_forward_hook(print, with_kwargs=True),
        lambda: nn.Conv2d(1, 1, 1).to(memory_format=torch.channels_last),
        lambda: optim.Adam(nn.Linear(1, 1), capturable=True),
    ],
)
def test_an_unsupported_option_raises(make):
    with pytest.raises(rushlight.UnsupportedError):
        make()


def test_some_samples_of_each_layer():
    counts, failures = layer_sweep.sweep(layer_sweep.OFFERED, most=1)
    assert failures == [] and counts.total() == 2 * len(layer_sweep.OFFERED) == 216


@pytest.mark.full
def test_all_samples_of_each_layer():
    assert layer_sweep.sweep(layer_sweep.OFFERED) == ({"right": 3582}, [])


def doubles(*sizes):
    return torch.randn(sizes, dtype=torch.float64, generator=torch.Generator().manual_seed(len(sizes)))


LINE, IMAGE, VOLUME = doubles(2, 4, 6), doubles(2, 4, 6, 6), doubles(2, 4, 4, 4, 4)
ROWS, HIDDEN = torch.tensor([[1, 4, 1], [0, 2, 3]]), torch.tensor([[False] * 4, [False, False, True, True]])
CAUSAL = torch.nn.Transformer.generate_square_subsequent_mask(4, dtype=torch.float64)


def case(name, *args, inputs=(IMAGE,), keywords=None, tolerance=1e-9, **kwargs):
    return pytest.param(Sample(name, args, kwargs, inputs, keywords or {}, tolerance), id=name)


# The layers and the options that `module_db` leaves out.
FURTHER = [
    *(
        case(f"Conv{rank}d", 4, 2, 2, padding=padding, dilation=rank % 2 + 1, padding_mode=mode, inputs=(x,))
        for rank, x in enumerate((LINE, IMAGE, VOLUME), 1)
        for padding, mode in [("same", "zeros"), ("same", "reflect"), (1, "replicate"), ("same", "circular")]
    ),
    case("Conv2d", 4, 2, (3, 1), padding="valid", padding_mode="reflect", groups=2),
    case("ConvTranspose2d", 4, 2, 3, 2, 1, keywords={"output_size": [12, 11]}),
    case("ConvTranspose1d", 4, 2, 3, 3, inputs=(LINE,), keywords={"output_size": [2, 2, 20]}),
    *(case(f"MaxUnpool{x.dim() - 2}d", 2, inputs=getattr(torch.nn, f"MaxPool{x.dim() - 2}d")(2, return_indices=True)(x))
      for x in (LINE, IMAGE, VOLUME)),
    case("MaxUnpool2d", 2, inputs=(IMAGE[..., :1, :1], IMAGE[..., :1, :1].long().abs(), [3, 3])),
    case("AdaptiveAvgPool2d", [None, 2]),
    case("AdaptiveMaxPool2d", 2, True),
    case("LPPool2d", float("inf"), 2),
    case("Upsample", scale_factor=2),
    case("Upsample", scale_factor=(1.5, 0.7), mode="bicubic", recompute_scale_factor=True),
    case("Upsample", (3, 9), mode="area"),
    case("Upsample", 9, mode="linear", align_corners=True, inputs=(LINE,)),
    case("Upsample", scale_factor=1.6, mode="nearest-exact", inputs=(VOLUME,)),
    case("UpsamplingNearest2d", 7),
    case("UpsamplingBilinear2d", scale_factor=2),
    case("PixelShuffle", 2),
    case("PixelUnshuffle", 2),
    case("ChannelShuffle", 2),
    case("Flatten", 0, 2),
    case("Unflatten", 1, (2, 2)),
    case("Unfold", (2, 3), padding=1),
    case("Fold", (3, 4), 2, inputs=(LINE,)),
    case("Identity", 3, unused=4),
    case("CosineSimilarity", 2, inputs=(IMAGE, IMAGE.flip(0))),
    case("PairwiseDistance", 3, keepdim=True, inputs=(LINE, LINE.flip(0))),
    *(case(name, 0.3, inputs=(x,)) for name, x in [("Dropout", LINE), ("Dropout1d", LINE[0]), ("Dropout2d", IMAGE)]),
    *(case(name, 0.3) for name in ("Dropout3d", "AlphaDropout", "FeatureAlphaDropout")),
    case("RReLU", 0.2, 0.2),
    case("Hardsigmoid", tolerance=1e-7),  # For the gradient, PyTorch rounds 1 / 6 to float32.
    case("Softmax", inputs=(LINE,)),
    case("BatchNorm2d", 4, momentum=None, bias=False),
    case("Embedding", 5, 3, -4, 1.0, scale_grad_by_freq=True, inputs=(ROWS,)),
    case("EmbeddingBag", 5, 3, padding_idx=1, inputs=(ROWS,)),
    case("EmbeddingBag", 5, 3, 0.5, mode="max", inputs=(ROWS.int().flatten(), torch.tensor([0, 4]).int())),
    case("EmbeddingBag", 5, 3, mode="sum", inputs=(ROWS, None, doubles(2, 3))),
    case("EmbeddingBag", 5, 3, include_last_offset=True, inputs=(ROWS[0], torch.tensor([0, 0, 3]))),
    case("MultiheadAttention", 6, 2, 0.0, True, True, True, 4, 4, True, inputs=(LINE, *doubles(2, 2, 4, 4), HIDDEN)),
    case("MultiheadAttention", 6, 3, batch_first=True, inputs=(LINE,) * 3, keywords={"average_attn_weights": False}),
    case("MultiheadAttention", 6, 2, inputs=(LINE[0],) * 3 + (None, False, CAUSAL, True, True)),
    case("TransformerEncoderLayer", 6, 2, 8, activation=torch.nn.Tanh(), batch_first=True, inputs=(LINE, CAUSAL)),
    case("Transformer", 6, 2, 2, 2, 8, batch_first=True, inputs=(LINE, LINE), keywords={"tgt_mask": CAUSAL}),
    case("LSTM", 6, 5, 2, bidirectional=True, proj_size=3, inputs=(LINE, (doubles(4, 4, 3), doubles(4, 4, 5)))),
    case("TripletMarginLoss", swap=True, inputs=tuple(doubles(3, 4, 5))),
    case("TripletMarginWithDistanceLoss", reduction="none", inputs=tuple(doubles(3, 4, 5))),
    case("MSELoss", False, inputs=(LINE, LINE.flip(0))),
]  # fmt: skip


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("sample", FURTHER)
def test_further_samples(sample):
    assert [layer_sweep.check(sample, training) for training in (True, False)] == ["right", "right"]


def test_every_layer_has_a_sample():
    sampled = {each.values[0].name for each in FURTHER} | {info.module_cls.__name__ for info in layer_sweep.OFFERED}
    containers = {"ModuleDict", "ModuleList", "ParameterDict", "ParameterList", "Sequential"}
    # A Transformer has a decoder, and the two bases have no `forward`.
    others = {"TransformerDecoder", "RNNBase", "RNNCellBase"}
    layers = {name for name, value in vars(nn.modules).items() if isinstance(value, type)}
    assert layers - sampled == containers | others


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("Bilinear", (30, 20, 300)),
        ("Conv3d", (8, 300, 2)),
        ("ConvTranspose1d", (8, 300, 5)),
        ("Embedding", (50, 40, 3)),
        ("PReLU", (9, 0.1)),
        ("InstanceNorm1d", (9, 1e-5, 0.1, True, True)),
        ("RMSNorm", (9,)),
        ("GRUCell", (20, 100)),
        ("LSTM", (20, 100, 1, True, False, 0.0, False, 30)),
        ("MultiheadAttention", (256, 2, 0.0, True, True, False, 20, 30)),
        ("Transformer", (256, 2, 1, 1, 300)),
    ],
)
def test_initial_values(name, arguments):
    rushlight.manual_seed(0)
    ours, theirs = (getattr(layers, name)(*arguments, dtype=torch.float64).state_dict() for layers in (nn, torch.nn))
    for key, want in theirs.items():
        got = torch.from_dlpack(ours[key])
        assert got.dtype == want.dtype
        for power in (2, 4):
            moments = [float((x.double() ** power).mean() ** (1 / power)) for x in (got, want)]
            assert moments[0] == pytest.approx(moments[1], rel=0.2), key


@pytest.mark.parametrize(
    ("name", "shape", "channels"),
    [
        ("Dropout", (9, 9, 9), 3),
        ("Dropout1d", (90, 9), 1),
        ("Dropout2d", (9, 9, 3, 3), 2),
        ("Dropout3d", (90, 2, 2, 2), 1),
    ],
)
def test_dropout_drops_elements_or_whole_channels(name, shape, channels):
    rushlight.manual_seed(0)
    dropped = torch.from_dlpack(getattr(nn, name)(0.25)(torch.ones(shape))).reshape(*shape[:channels], -1)
    assert (dropped == dropped[..., :1]).all() and dropped.unique().tolist() == pytest.approx([0, 4 / 3])
    assert float((dropped == 0).float().mean()) == pytest.approx(0.25, abs=0.12)


@pytest.mark.parametrize(
    ("make", "inputs", "message"),
    [
        (lambda layers: layers.Conv2d(3, 4, 1, groups=2), (), "groups"),
        (lambda layers: layers.Conv1d(1, 1, 3, 2, "same"), (), "stride"),
        (lambda layers: layers.Conv1d(1, 1, 3, padding_mode="mirror"), (), "padding_mode"),
        (lambda layers: layers.Dropout(1.5), (), "between 0 and 1"),
        (lambda layers: layers.GRU(2, 2, proj_size=1), (), "proj_size"),
        (lambda layers: layers.BatchNorm2d(4), (LINE,), "expected 4D input"),
        (lambda layers: layers.BatchNorm1d(4), (LINE[:1, :, 0],), "more than 1 value"),
        (lambda layers: layers.GRU(6, 3), (LINE, doubles(1, 1, 3)), r"must be \[1, 4, 3\]"),
        (lambda layers: layers.ConvTranspose2d(4, 1, 2, 2), (IMAGE, [14, 12]), "from 12 to 13"),
        (lambda layers: layers.MultiheadAttention(6, 2), (LINE, LINE, LINE, HIDDEN), "key_padding_mask"),
        (lambda layers: layers.MultiheadAttention(6, 2), (LINE, LINE, LINE, None, True, CAUSAL[:1, :2]), "attn_mask"),
    ],
)
def test_what_pytorch_refuses_is_refused(make, inputs, message):
    with pytest.raises((ValueError, RuntimeError, AssertionError)):
        make(torch.nn).double()(*inputs)
    with pytest.raises((rushlight.Error, TypeError), match=message):
        make(nn).double()(*inputs)


def stack(layers):
    return layers.Sequential(
        layers.Conv2d(4, 4, 3, padding="same", padding_mode="reflect"),
        layers.BatchNorm2d(4),
        layers.ReLU6(),
        layers.Upsample(scale_factor=2),
        layers.InstanceNorm2d(4),
        layers.AdaptiveAvgPool2d((None, 2)),
        layers.Flatten(2),
        layers.TransformerEncoder(layers.TransformerEncoderLayer(24, 2, 8, 0.0, batch_first=True), 2),
        layers.RMSNorm(24),
    )


@pytest.fixture
def stacks():
    ours, theirs = stack(nn).double(), stack(torch.nn).double()
    ours.load_state_dict(theirs.state_dict())
    return ours, theirs


@pytest.mark.parametrize("training", [False, True])
def test_layers_in_a_loaded_model_compile_into_its_one_plan(stacks, training):
    ours, theirs = (each.train(training) for each in stacks)
    model = load(torch.nn.Sequential(torch.nn.Tanh(), torch.nn.Identity()))
    model.replace_module("1", ours)
    profile = model.profile(IMAGE)
    assert len(profile.plans) == 1 and all(step.plan == 0 for step in profile.steps)
    for each in (model(IMAGE), theirs(IMAGE.tanh())):
        (each**3).sum().backward()
    assert_same([x.grad for x in ours.parameters()], [x.grad for x in theirs.parameters()], 1e-9)


def test_a_trace_of_layers_takes_other_sizes(stacks, tmp_path):
    ours, theirs = (each.eval() for each in stacks)
    rushlight.trace(ours, IMAGE).save(tmp_path / "traced.pt")
    for result in run_saved(tmp_path / "traced.pt", doubles(3, 4, 6, 9)):
        assert_same(result, theirs(doubles(3, 4, 6, 9)), 1e-9)


def test_a_layer_follows_its_settings_and_its_children(stacks):
    model = load(torch.nn.Sequential(torch.nn.Identity()))
    model[0] = stacks[0]
    for change in [
        lambda net, layers: setattr(net[0], "padding_mode", "circular"),
        lambda net, layers: setattr(net[0], "bias", None),
        lambda net, layers: setattr(net[1], "momentum", None),
        lambda net, layers: net[7].layers.pop(0),
        lambda net, layers: setattr(net[7], "norm", layers.Softmax(-1)),
        lambda net, layers: setattr(net[7].layers[0], "activation", lambda x: x * 3),
        lambda net, layers: setattr(net[7].layers[0], "activation", layers.functional.gelu),
        lambda net, layers: setattr(net[2], "forward", lambda x: -x),
        lambda net, layers: net.insert(1, layers.Tanh()),
    ]:
        model(IMAGE)
        stacks[1](IMAGE)
        for pair in zip(stacks, (nn, torch.nn)):
            change(*pair)
        assert_same(model(IMAGE), stacks[1](IMAGE), 1e-9)
        assert_same(stacks[0].state_dict(), dict(stacks[1].state_dict()), 1e-9)


def test_a_subclass_may_override_forward_or_a_helper():
    def results(layers):
        class Doubled(layers.Conv2d):
            def forward(self, x):
                return super().forward(x) * 2

        class Centered(layers.Conv2d):
            def _conv_forward(self, x, weight, bias):
                return super()._conv_forward(x, weight - weight.mean(), bias)

        return layers.Sequential(Doubled(4, 4, 1), Centered(4, 2, 3)).double()

    ours, theirs = results(nn), results(torch.nn)
    ours.load_state_dict(theirs.state_dict())
    assert_same(ours(IMAGE), theirs(IMAGE), 1e-9)


def test_a_layer_runs_without_its_source(monkeypatch, stacks):
    def refuse(function):
        raise OSError("could not get source code")

    monkeypatch.setattr(inspect, "getsource", refuse)
    nn.modules._translation._definition_of.cache_clear()
    assert_same(stacks[0](IMAGE), stacks[1](IMAGE), 1e-9)


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda module: pickle.loads(pickle.dumps(module))])
def test_a_copy_of_a_layer_is_that_layer(stacks, duplicate):
    twin = duplicate(stacks[0])
    assert repr(twin) == repr(stacks[0]) and twin[0].weight is not stacks[0][0].weight
    assert_same(twin(IMAGE), stacks[1](IMAGE), 1e-9)


def test_a_sequential_saves_what_its_last_child_returns(tmp_path):
    ours, theirs = (layers.Sequential(layers.Embedding(5, 3), layers.LSTM(3, 2)) for layers in (nn, torch.nn))
    ours.load_state_dict(theirs.state_dict())
    ours.save(tmp_path / "net.pt")
    for result in run_saved(tmp_path / "net.pt", ROWS):
        assert_same(result, theirs(ROWS))


@pytest.mark.parametrize("name", ["LSTM", "GRU"])
def test_packed_sequences(name):
    ours, theirs = (getattr(layers, name)(6, 3, 2, bidirectional=True).double() for layers in (nn, torch.nn))
    ours.load_state_dict(theirs.state_dict())

    def results(library, layer, sequences):
        rnn = library.nn.utils.rnn
        packed, states = layer(rnn.pack_sequence(sequences, enforce_sorted=False))
        padded = rnn.pad_packed_sequence(packed, True, -1.0, 5)
        return isinstance(packed, rnn.PackedSequence), states, padded, rnn.unpack_sequence(packed)

    sequences = [LINE[0, :2], LINE[1], LINE[0, 1:]]
    assert_same(results(rushlight, ours, layer_sweep.as_ours(sequences)), results(torch, theirs, sequences), 1e-9)
