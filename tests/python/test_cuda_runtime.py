"""Choosing a GPU, tensors on it, its faults and its caches."""

import copy
import ctypes
import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from torch import Tensor, nn

import gpu
import rushlight
from command import BUILD, COMMAND, PYTHON, fails, succeeds
from gpu import has_gpu  # noqa: F401
from oracle import assert_matches, from_source, load, saved


def network():
    return nn.Sequential(nn.Linear(6, 16), nn.LayerNorm(16), nn.Tanh(), nn.Linear(16, 5)).requires_grad_(False)


def environment(**changes):
    return PYTHON["env"] | gpu.CHILD_ENVIRONMENT | changes


@pytest.fixture
def path(tmp_path):
    torch.jit.script(network()).save(tmp_path / "model.pt")
    return tmp_path / "model.pt"


def test_a_model_moves_between_the_cpu_and_the_gpu():
    model, x = network(), torch.randn(3, 6)
    loaded = load(model)
    other = loaded.clone().to(torch.device("cuda"))
    for moved, device in ((loaded, "cpu"), (other, "cuda:0"), (other.clone().cpu(), "cpu")):
        for given in (x, x.numpy(), rushlight.tensor(x).cuda()):
            assert_matches(result := moved(given), model(x))
            assert {result.device, *(weight.device for weight in moved.parameters())} == {device}


def test_what_is_saved_from_the_gpu_loads_on_the_cpu(tmp_path):
    model, x = network(), torch.randn(3, 6)
    loaded = load(model, **gpu.OPTIONS)
    for weights in (loaded.parameters(), model.parameters()):
        for weight in weights:
            weight.mul_(2)
    assert_matches(loaded(x), model(x))
    loaded.save(tmp_path / "model.pt")
    assert_matches(torch.jit.load(tmp_path / "model.pt")(x), model(x))
    assert rushlight.load(tmp_path / "model.pt")(x).device == "cpu"


def test_operators_follow_their_tensors():
    x = torch.randn(4, 5)
    ours = rushlight.tensor(x).to("cuda", rushlight.float64).requires_grad_()
    result = (ours[1:] @ rushlight.tensor(x).double().T).sort(-1)[0].cpu().sum()
    result.backward()
    theirs = x.double().requires_grad_()
    (theirs[1:] @ x.double().T).sum().backward()
    assert (result.device, ours.grad.device) == ("cpu", "cuda:0")
    assert_matches(ours.grad, theirs.grad)


def test_new_tensors_are_made_where_pytorch_would_make_them():
    x = rushlight.tensor([1.0, 2.0], device="cuda")
    made = [x, rushlight.zeros(3, device="cuda:0"), rushlight.randn_like(x), x.new_ones(2), copy.deepcopy(x)]
    made += [
        rushlight.ones(2).to(x),
        rushlight.ones(2).to(device="cuda"),
        load(network()).to("cuda", torch.double)(x.new_ones(6).double()),
    ]
    made.append((batch := rushlight.TensorDict({"x": rushlight.ones(2)}, [2]).to("cuda"))["x"])
    assert all(tensor.is_cuda for tensor in made)
    assert not any(tensor.is_cuda for tensor in (batch.to("cpu")["x"], rushlight.zeros_like(x, device="cpu"), x.cpu()))
    with pytest.warns(UserWarning, match="stays on cpu.*cuda:99 is missing"):
        assert not rushlight.ones(2).cuda(99).is_cuda


def test_numpy_gets_a_copy_that_it_cannot_write_to():
    x = rushlight.arange(20).cuda()
    array = np.asarray(x)
    x += 1
    assert not array.flags.writeable and array.tolist() == list(range(20)) and x.tolist() == list(range(1, 21))


def test_dlpack_shares_the_memory():
    class Foreign:
        def __init__(self, tensor):
            self.__dlpack_device__, self.tensor = tensor.__dlpack_device__, tensor

        def __dlpack__(self, **options):
            return self.tensor.__dlpack__(**options)

    def shuffle(x: Tensor):
        x[0] += 1
        x.copy_(x.sort(descending=True)[0])  # The CPU sorts.

    x = rushlight.arange(20.0).cuda()
    assert x.tolist()[0] == 0 and x.__dlpack_device__() == (2, 0)
    for options in ({}, gpu.OPTIONS, gpu.OPTIONS | {"compile": False}):
        load(shuffle, **options)(Foreign(x))
    assert x.tolist() == [21, *range(18, 1, -1), 1, 1]


def test_a_stream_that_takes_a_result_waits_for_it():
    driver, stream, context = gpu.driver(), ctypes.c_void_p(), ctypes.c_void_p()
    driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
    driver.cuCtxPushCurrent_v2(context)
    driver.cuStreamCreate(ctypes.byref(stream), 1)
    capsule = (rushlight.arange(1000.0).cuda() * 3).__dlpack__(stream=stream.value)
    pointer_in = ctypes.PYFUNCTYPE(ctypes.POINTER(ctypes.c_uint64), ctypes.py_object, ctypes.c_char_p)
    address = pointer_in(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor")[0]
    read = np.zeros(1000, np.float32)
    driver.cuMemcpyDtoHAsync_v2(
        ctypes.c_void_p(read.ctypes.data), ctypes.c_uint64(address), ctypes.c_size_t(4000), stream
    )
    driver.cuStreamSynchronize(stream)
    driver.cuCtxPopCurrent_v2(None)
    assert read.tolist() == list(range(0, 3000, 3))


def test_c_passes_raw_pointers(path):
    library = ctypes.CDLL(BUILD / "librushlight.so")

    def c(name, *arguments, gives=ctypes.c_void_p):
        function = getattr(library, f"rush_{name}")
        function.restype = gives
        result = function(*arguments)
        return ctypes.c_void_p(result) if gives is ctypes.c_void_p else result

    x, got, sizes, float32 = torch.randn(3, 6), torch.zeros(3, 5), ctypes.c_int64 * 2, 6
    model = c("to_device", c("load", bytes(path), 1), b"cuda")
    owner = c("to_device", c("tensor", ctypes.c_void_p(x.data_ptr()), float32, sizes(3, 6), 2), b"cuda")
    given = c("tensor_on", b"cuda:0", c("tensor_device_pointer", owner), float32, sizes(3, 6), 2)
    result = c("call", model, None, ctypes.byref(given), None, 1)
    assert c("tensor_stride", result, 0, gives=ctypes.c_int64) == 5
    assert c("make_stream_wait", b"cuda", None, gives=ctypes.c_int) == 0
    view = c("tensor_on", b"cuda", c("tensor_device_pointer", result), float32, sizes(3, 5), 2)
    assert c("tensor_read", view, float32, ctypes.c_void_p(got.data_ptr()), 15, gives=ctypes.c_int64) == 15
    assert_matches(got, torch.jit.load(path)(x))
    assert not c("tensor_device_pointer", c("to_device", result, b"cpu"))
    assert b"is on the CPU" in c("last_error", gives=ctypes.c_char_p)


def test_a_replayed_plan_follows_its_inputs_and_outputs():
    model = network()
    loaded, inputs = load(model, **gpu.OPTIONS), torch.randn(12, 3, 6)
    launches = None if gpu.IS_REAL else ctypes.c_int.in_dll(gpu.driver(), "stand_in_graph_launches")
    before = launches and launches.value
    results = [loaded(x) for x in rushlight.tensor(inputs).cuda()]
    assert_matches(results, list(model(inputs)))
    assert launches is None or launches.value - before == len(inputs) - 1


def test_threads_share_a_model():
    model = network()
    loaded, inputs = load(model, **gpu.OPTIONS), torch.randn(4, 20, 3, 6)
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda share: list(map(loaded, share)), inputs))
    assert_matches(results, [list(each) for each in model(inputs)])


class Counting(nn.Module):
    def __init__(self):
        super().__init__()
        self.table = nn.Embedding(4, 12).requires_grad_(False)
        self.register_buffer("counts", torch.zeros(12))

    def forward(self, index: Tensor, place: Tensor, divisor: Tensor):
        self.counts[0] += 1
        rows = self.table(index)
        self.counts.index_add_(0, place, torch.ones(2))
        self.counts[1] += (index // divisor).sum()
        return rows


@pytest.mark.parametrize("compiles", [True, False])
@pytest.mark.parametrize(
    ("bad", "message", "counted"),
    [
        (([1, 9], [5, 6], [1]), "index 9 is out of range for a dimension of size 4(.|\n)*in module table", [0]),
        (([1, 2], [5, -1], [1]), "index -1 is out of range for a dimension of size 12", [0]),
        (([1, 2], [5, 6], [0]), "integer division by zero", [0, 5, 6]),
    ],
)
def test_a_fault_raises_keeps_what_came_before_and_leaves_the_gpu_usable(bad, message, counted, compiles):
    model = Counting()
    loaded = load(Counting(), compile=compiles, **gpu.OPTIONS)
    loaded.load_state_dict(model.state_dict())
    good = [torch.tensor(each) for each in ([3, 0], [7, 7], [2])]
    for _ in range(3):
        with pytest.raises(rushlight.Error, match=message):
            loaded(*(rushlight.tensor(each).cuda() for each in bad))
        model.counts[counted] += 1
        assert_matches((loaded(*good), loaded.counts), (model(*good), model.counts))


def spread(x: Tensor, rows: int):
    return x.expand(rows, 1024).exp()


def test_max_memory_counts_the_gpus_memory():
    loaded, x = load(spread, max_memory=4 << 20, **gpu.OPTIONS), torch.zeros(1024)
    kept = loaded(x, 600)
    with pytest.raises(rushlight.Error, match="past the limit max_memory"):
        loaded(x, 600)
    del kept
    assert loaded(x, 600).device == "cuda:0"


def test_a_full_gpu_raises_and_leaves_the_model_usable():
    script = """
import sys, numpy, rushlight
model, kept = rushlight.load(sys.argv[1], device="cuda"), []
try:
    while True:
        kept.append(model(numpy.zeros(1024, "f"), int(sys.argv[2])))
except rushlight.Error as error:
    print(error)
kept.clear()
print(model(numpy.zeros(1024, "f"), 2).sum().item())
"""
    with saved(torch.jit.script(spread)) as file:
        printed = succeeds(
            "-c",
            script,
            file,
            1 << 20 if gpu.IS_REAL else 256,
            program=PYTHON["program"],
            env=environment(STAND_IN_MEMORY="5000000"),
        )
    assert "out of memory" in printed and "on cuda:0" in printed and printed.endswith("2048.0\n")


def test_the_profile_names_what_ran_on_the_cpu_and_the_copies():
    def ranked(x):
        return (x * 2).sort()[0] + 1

    for compiles, fallback in ((True, "sort on the cpu"), (False, "sort with sort on the cpu")):
        steps = [
            step.operation for step in load(ranked, compile=compiles, **gpu.OPTIONS).profile(torch.randn(50)).steps
        ]
        assert {"copy to cuda:0", "mul", "copy to the cpu", fallback, "add"} == set(steps)


def run_command(path, rows, **changes):
    arguments = ("run", path, "--random", f"{rows}x6", "--json")
    got = json.loads(succeeds(*arguments, "--device", "cuda", env=environment(**changes)))
    np.testing.assert_allclose(got["values"], json.loads(succeeds(*arguments))["values"], atol=1e-5)


def test_kernels_are_kept_on_disk_and_serve_other_shapes(path, tmp_path):
    folder = tmp_path / "kernels"

    def files():
        return {file: file.stat().st_mtime_ns for file in folder.iterdir()}

    with ThreadPoolExecutor() as pool:  # Two processes fill it at once.
        list(pool.map(lambda rows: run_command(path, rows, RUSHLIGHT_CUDA_CACHE=str(folder)), (3, 3)))
    before = files()
    run_command(path, 77, RUSHLIGHT_CUDA_CACHE=str(folder))
    assert files() == before and {file.suffix for file in before} == {".kernel"}

    damaged = next(iter(before))
    whole = damaged.read_bytes()
    damaged.write_bytes(whole[:-100] + bytes(100 * [7]))
    run_command(path, 3, RUSHLIGHT_CUDA_CACHE=str(folder))
    assert damaged.read_bytes()[-100:] == whole[-100:]


def test_no_text_of_the_model_reaches_a_kernel(tmp_path):
    from_source(
        "def forward(self, private_x):\n  return (private_x * self.private_w).sum(0)", private_w=torch.ones(6)
    ).save(tmp_path / "private.pt")
    run_command(tmp_path / "private.pt", 9, RUSHLIGHT_CUDA_CACHE=str(tmp_path / "kernels"))
    sources = [file.read_bytes().partition(b"\x7fELF")[0] for file in (tmp_path / "kernels").iterdir()]
    assert sources and all(b"__global__" in source and b"private" not in source for source in sources)


def test_a_cache_that_cannot_be_written_costs_only_time(path):
    run_command(path, 3, RUSHLIGHT_CUDA_CACHE=str(path / "below a file"))


def test_the_error_says_what_is_missing(path, tmp_path):
    def error(device="cuda", program=COMMAND, **changes):
        return fails("run", path, "--random", "1x6", "--device", device, program=program, env=environment(**changes))

    assert "the device cuda:0 is missing" in error(CUDA_VISIBLE_DEVICES="")
    assert "the device cuda:99 is missing" in error("cuda:99")
    assert "the device must be 'cpu', 'cuda' or 'cuda:N', but it is 'cuda:x'" in error("cuda:x")
    assert "plug-in, or a library that it uses, is missing" in error(RUSHLIGHT_CUDA_PLUGIN=str(tmp_path / "absent.so"))
    (tmp_path / "libcuda.so.1").touch()
    assert "NVIDIA's driver is missing" in error(
        LD_PRELOAD="", LD_LIBRARY_PATH=f"{tmp_path}:{COMMAND.parents[1] / 'lib'}"
    )


def test_torch_compile_takes_a_device():
    model, x = network(), torch.randn(3, 6)
    compiled = torch.compile(model, backend="rushlight", options={"device": "cuda"})
    with torch.no_grad():
        for _ in range(2):
            assert_matches(compiled(x), model(x))
            model[0].weight.mul_(2)


@pytest.mark.real_gpu
def test_pytorchs_tensors_cross_in_order_on_any_stream():
    def scale(x: Tensor):
        x += 1
        return x * 2

    loaded = load(scale, **gpu.OPTIONS)
    for stream in (torch.cuda.default_stream(), torch.cuda.Stream()):
        with torch.cuda.stream(stream):
            x = torch.zeros(1 << 22, device="cuda")
            for step in range(1, 6):
                torch.cuda._sleep(10_000_000)
                x += 1
                result = torch.from_dlpack(loaded(x))
                assert result.is_cuda and (result == 4 * step).all() and (x == 2 * step).all()


@pytest.mark.real_gpu
@pytest.mark.parametrize("freezing", [False, True])
def test_torch_compile_follows_a_model_that_is_on_the_gpu(freezing):
    layers = [nn.Conv1d(4, 4, 3), nn.BatchNorm1d(4), nn.TransformerEncoderLayer(8, 2, 16, activation=torch.tanh)]
    model, x = nn.Sequential(*layers).eval().cuda(), torch.randn(3, 4, 10, device="cuda")
    compiled = torch.compile(model, backend="rushlight", options={"freezing": freezing})
    with torch.no_grad(), torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        for _ in range(3):
            assert_matches(result := compiled(x), model(x), 1e-4)
            assert result.is_cuda
            model[0].weight.mul_(2)


@pytest.mark.real_gpu
def test_tf32_follows_pytorchs_defaults_and_has_a_switch():
    def products(x, weight):
        return x.flatten(1) @ weight.flatten(1).T, nn.functional.conv2d(x, weight, padding=1)

    x, weight = torch.randn(2, 64, 64, 3, 3)
    for tf32, expected in ((None, [False, True]), (True, [True, True]), (False, [False, False])):
        pairs = zip(load(products, device="cuda", tf32=tf32)(x, weight), products(x, weight))
        assert [np.abs(got.numpy() - want.numpy()).max() > 2e-3 for got, want in pairs] == expected
