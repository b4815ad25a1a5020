"""Plans and streams share what is derived from weights, and what is cached gives way under `max_memory`."""

import functools
import json

import pytest
import torch
from torch import nn
from torch.nn.utils import parametrizations, prune

import rushlight
from command import PYTHON, succeeds
from oracle import MODES, assert_matches, load, saved

MB = 1 << 20
LENGTHS = range(8, 72)
STREAMS = 20
TOLERANCE = 1e-4


def pruned(layer):
    return prune.l1_unstructured(layer, "weight", 0.5)


def with_batch_norm(layer):
    norm = nn.BatchNorm1d(layer.out_channels)
    norm.running_mean.normal_(), norm.running_var.uniform_(0.5, 2)
    return nn.Sequential(layer, norm, nn.ReLU())


# Each has about 1 MB of weights. With it comes the shape of its input, but for the last size.
NETS = {
    "convolution": (lambda: nn.Conv1d(256, 256, 4), (1, 256)),
    "transposed_1d": (lambda: nn.ConvTranspose1d(256, 256, 4, 2, 1), (1, 256)),
    "transposed_2d": (lambda: nn.ConvTranspose2d(256, 64, 4, 2, 1), (1, 256, 1)),
    "weight_norm_hook": (lambda: nn.utils.weight_norm(nn.Conv1d(256, 256, 4)), (1, 256)),
    "weight_norm_parametrization": (lambda: parametrizations.weight_norm(nn.Conv1d(256, 256, 4)), (1, 256)),
    "weight_norm_transposed": (lambda: nn.utils.weight_norm(nn.ConvTranspose1d(256, 256, 4, 2, 1)), (1, 256)),
    "spectral_norm_hook": (lambda: nn.utils.spectral_norm(nn.Conv1d(256, 256, 4)), (1, 256)),
    "spectral_norm_parametrization": (lambda: parametrizations.spectral_norm(nn.Conv1d(256, 256, 4)), (1, 256)),
    "pruning": (lambda: pruned(nn.Conv1d(256, 256, 4)), (1, 256)),
    "short_filters": (lambda: with_batch_norm(nn.Conv1d(24, 2560, 4, 4)), (1, 24)),
}


class Net:
    def __init__(self, name, folder):
        torch.manual_seed(0)
        make, self.shape = NETS[name]
        self.module, self.path = make().eval().requires_grad_(False), str(folder / f"{name}.pt")
        torch.jit.trace(self.module, self.input(8), check_trace=False).save(self.path)

    def input(self, length):
        return torch.randn(*self.shape, length)

    def load(self, max_memory):
        return rushlight.load(self.path, threads=1, max_memory=max_memory, verify_checksums=False)

    def check(self, model, length):
        x = self.input(length)
        assert_matches(model(x), self.module(x), TOLERANCE, f"length {length}")

    def is_planned_within(self, max_memory):
        try:
            steps = self.load(max_memory).profile(self.input(LENGTHS[-1])).steps
        except rushlight.Error as error:
            assert "max_memory" in str(error)
            return False
        return all(step.plan is not None for step in steps)

    @functools.cached_property
    def room_for_one_shape(self):
        """What planning and running the longest input needs, and up to 1 MB more."""
        return next(size for size in range(MB // 2, 12 * MB, MB // 2) if self.is_planned_within(size)) + MB // 2


@pytest.fixture(scope="module")
def nets(tmp_path_factory):
    folder = tmp_path_factory.mktemp("nets")
    return {name: Net(name, folder) for name in NETS}


@pytest.mark.parametrize("name", NETS)
def test_many_shapes_and_streams_run_in_the_room_for_one(nets, name):
    net = nets[name]
    model = net.load(net.room_for_one_shape)
    for length in LENGTHS:
        model(net.input(length))
    streams = [model.stream() for _ in range(STREAMS)]
    for stream, length in zip([*streams, model, streams[0]], LENGTHS[::-3], strict=True):
        net.check(stream, length)
    assert all(step.plan is not None for step in model.profile(net.input(LENGTHS[-1])).steps)


# Under a limit, copies would be dropped and made again unseen. So this has none, and asks the system.
MEASURE_GROWTH = """
import json, multiprocessing, re, sys
import numpy as np
import rushlight

def resident():
    return int(re.search(r"RssAnon:\\s*(\\d+) kB", open("/proc/self/status").read())[1]) * 1024

def growth(path, shape, lengths, streams):
    model = rushlight.load(path, threads=1, verify_checksums=False)
    model(np.ones((*shape, lengths[-1]), np.float32))
    start = resident()
    models = [model, *(model.stream() for _ in range(streams))]
    for each in models:
        for length in lengths:
            each(np.ones((*shape, length), np.float32))
    return resident() - start

# Each has a new process, because memory that one had freed would hide the growth of the next.
with multiprocessing.get_context("fork").Pool(1, maxtasksperchild=1) as pool:
    print(json.dumps(pool.starmap(growth, json.loads(sys.argv[1]), chunksize=1)))
"""


def measure_growth(nets, lengths, streams):
    request = [(net.path, net.shape, list(lengths), streams) for net in nets.values()]
    return dict(zip(nets, json.loads(succeeds("-c", MEASURE_GROWTH, json.dumps(request), **PYTHON))))


@pytest.fixture(scope="module")
def growth(nets):
    return {"shapes": measure_growth(nets, LENGTHS, 0), "streams": measure_growth(nets, LENGTHS[:1], STREAMS)}


@pytest.mark.parametrize("name", NETS)
def test_shapes_share_one_copy_of_the_weights(growth, name):
    assert growth["shapes"][name] < 8 * MB  # A copy for each would take 63 MB.


@pytest.mark.parametrize("name", NETS)
def test_streams_share_one_copy_of_the_weights(nets, growth, name):
    own_buffers = STREAMS * sum(buffer.nbytes for buffer in nets[name].module.buffers())
    assert growth["streams"][name] < own_buffers + 6 * MB  # A copy for each would take 20 MB.


@pytest.mark.parametrize("name", NETS)
def test_what_was_derived_from_old_weights_is_let_go(nets, name):
    net = nets[name]
    model, reference, x = net.load(net.room_for_one_shape), torch.jit.load(net.path), net.input(8)
    for _ in range(12):
        for parameter in reference.parameters():
            parameter.mul_(torch.rand(parameter.shape[-1]) / 5 + 0.9)
        model.load_state_dict(reference.state_dict())
        with torch.jit.optimized_execution(False):
            assert_matches(model(x), reference(x), TOLERANCE)


def test_mobilenet_takes_any_number_of_shapes_in_64_mb():
    import torchvision

    module = torchvision.models.mobilenet_v2().requires_grad_(False)
    for layer in module.modules():
        if isinstance(layer, nn.BatchNorm2d):
            layer.momentum = 1.0
    module(torch.randn(4, 3, 32, 32))  # With the initial statistics, the input has no effect on the result.
    with saved(torch.jit.trace(module.eval(), torch.ones(1, 3, 32, 32), check_trace=False)) as path:
        model = rushlight.load(path, threads=1, max_memory=64 * MB)
    for i in [*range(100), 0]:
        image = torch.randn(1, 3, 32 + i // 10, 32 + i % 10)
        result = model(image)
        if i % 20 == 0:
            assert_matches(result, module(image), 1e-3, f"shape {i}")
    assert all(step.plan is not None for step in model.profile(torch.randn(1, 3, 50, 50)).steps)


class Wide(nn.Module):
    """Each row of the input takes 16 KB in the middle, and as much in the result."""

    def __init__(self):
        super().__init__()
        self.up = nn.Linear(16, 4096).requires_grad_(False)

    def forward(self, x):
        y = self.up(x)
        return y - y.mean(0)


@pytest.mark.parametrize("mode", MODES)
def test_a_call_that_cannot_fit_raises_and_leaves_the_model_usable(mode):
    module = Wide()
    model = load(module, compile=mode == "compiled", max_memory=2 * MB)
    for rows in range(2, 30):
        with pytest.raises(rushlight.Error, match=f"max_memory={2 * MB}"):
            model(torch.randn(200 + rows, 16))
        x = torch.randn(rows, 16)
        assert_matches(model(x), module(x))


def test_results_that_the_caller_holds_do_not_give_way():
    module, x = Wide(), torch.randn(16, 16)
    model, held = load(module, max_memory=2 * MB), []
    with pytest.raises(rushlight.Error, match="max_memory"):
        for _ in range(9):
            held.append(model(x))
    assert held
    assert_matches(held, [module(x)] * len(held))
    held.clear()
    assert_matches(model(x), module(x))


def test_a_limit_too_small_for_the_weights_raises_every_time(nets):
    net = nets["weight_norm_hook"]
    model = net.load(MB // 4)
    for length in (8, 8, 9):
        with pytest.raises(rushlight.Error, match="max_memory"):
            model(net.input(length))
    assert_matches(model.weight_v, net.module.weight_v, 0)
