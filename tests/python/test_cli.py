"""The rushlight command: each flag, and the message and exit status of each kind of mistake."""

import json
import re
import shlex
import subprocess
from typing import NamedTuple

import numpy as np
import pytest
import safetensors.numpy
import torch
from torch import Tensor, nn

import rushlight
from command import COMMAND, fails, finished, succeeds

A, B = np.float32([[1, 2, 3]]), np.float32([[10, 20, 30]])
library = torch.library.Library("cli", "DEF")
library.define("absent(Tensor x) -> Tensor")


class State(NamedTuple):
    hidden: Tensor
    cell: Tensor


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = nn.Sequential(nn.Linear(3, 400), nn.ReLU())
        self.register_buffer("offset", torch.ones(5))

    def forward(self, x: Tensor) -> Tensor:
        return self.body(x)

    @torch.jit.export
    def echo(self, x: Tensor) -> Tensor:
        return x

    @torch.jit.export
    def subtract(self, x: Tensor, y: Tensor, gain: int = 1) -> Tensor:
        return (x - y) * gain

    @torch.jit.export
    def entries(self, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        return batch

    @torch.jit.export
    def parts(self, state: State, more: list[tuple[Tensor, int]] | None = None):
        return state, more

    @torch.jit.export
    def literals(self, n: int, f: float, b: bool, s: str, o: int | None, names: list[str], d: dict[int, float]):
        return n, f, b, s, o, names, d

    @torch.jit.export
    def nested(self, x: Tensor):
        return {"outer": {"a": (x, 2, [0.5, 1.5], "text")}}

    @torch.jit.export
    def colliding(self, x: Tensor):
        return {"a.b": {"c": x}, "a": {"b.c": x}}

    @torch.jit.export
    def branch(self, x: Tensor) -> Tensor:
        y = x * 2
        if bool(y.sum() < 0):
            raise ValueError("the sum is negative")
        return y + 1

    @torch.jit.export
    def unsupported(self, x: Tensor) -> Tensor:
        return torch.ops.cli.absent(x)


@pytest.fixture(scope="module")
def module():
    return Model().requires_grad_(False)


@pytest.fixture(scope="module")
def folder(tmp_path_factory, module):
    folder = tmp_path_factory.mktemp("cli")
    torch.jit.script(module).save(folder / "m.pt", _extra_files={"notes.txt": "hello"})
    torch.jit.trace(module.body, torch.ones(7, 3)).save(folder / "traced.pt")
    torch.jit.script(nn.Conv2d(64, 64, 3)).save(folder / "conv.pt")
    torch.save(module.state_dict(), folder / "weights.pt")
    (folder / "truncated.pt").write_bytes((folder / "m.pt").read_bytes()[:3000])
    (folder / "empty.pt").touch()
    np.save(folder / "a.npy", A)
    np.save(folder / "b.npy", B)
    (folder / "truncated.npy").write_bytes((folder / "a.npy").read_bytes()[:-2])
    (folder / "no-extension").write_bytes((folder / "a.npy").read_bytes())
    np.savez(folder / "keys.npz", y=A, x=B, gain=2)
    np.savez(folder / "unnamed.npz", B, A)
    np.savez(folder / "one.npz", anything=B)
    np.savez(folder / "images.npz", rgb=A, depth=B)
    np.savez(folder / "dotted.npz", **{"batch.rgb": A, "batch.depth": B})
    safetensors.numpy.save_file({"y": A, "x": B}, folder / "keys.safetensors")
    return folder


@pytest.fixture
def cli(folder):
    def call(line, status=0):
        result = subprocess.run([COMMAND, *shlex.split(line)], cwd=folder, capture_output=True, text=True, check=False)
        assert result.returncode == status, result.stderr
        return result

    return call


@pytest.fixture
def result_of(cli):
    """The JSON that a method of the model gives, with each tensor reduced to its values."""
    return lambda line: json.loads(
        cli(f"run m.pt --json --method {line}").stdout, object_hook=lambda entry: entry.get("values", entry)
    )


@pytest.mark.parametrize("flags", ["", "--threads 2", "--no-compile"])
@pytest.mark.parametrize(
    ("name", "read"),
    [("out.npz", np.load), ("out.safetensors", safetensors.numpy.load_file)],
    ids=["npz", "safetensors"],
)
def test_run_saves_what_pytorch_computes(cli, folder, module, name, read, flags):
    (folder / name).unlink(missing_ok=True)
    result = cli(f"run m.pt --input a.npy --output {name} {flags}")
    assert (result.stdout, result.stderr) == ("", f"Saved 1 tensor to {name}\n")
    np.testing.assert_allclose(read(folder / name)["output"], module(torch.tensor(A)).numpy(), atol=1e-5, strict=True)


def test_a_nested_result_is_saved_under_dotted_keys(cli, folder):
    result = cli("run m.pt --method nested --input a.npy --output out.npz")
    saved = {key: array.tolist() for key, array in np.load(folder / "out.npz").items()}
    assert saved == {"outer.a.0": A.tolist(), "outer.a.1": 2, "outer.a.2": [0.5, 1.5]}
    assert "'outer.a.3' is the string 'text', which out.npz can't hold" in result.stderr


def test_one_tensor_is_saved_as_npy(cli, folder):
    cli("run m.pt --method echo --input a.npy --output out.npy")
    np.testing.assert_array_equal(np.load(folder / "out.npy"), A, strict=True)


def test_the_summary(cli):
    assert cli("run m.pt --method nested --input a.npy").stdout.splitlines() == [
        "outer.a.0  float32[1, 3]  1 2 3",
        "outer.a.1                 2",
        "outer.a.2                 [0.5, 1.5]",
        "outer.a.3                 'text'",
    ]
    long = cli("run m.pt --method echo --input [0,1,2,3,4,5,6,7,8,1e39]").stdout
    assert long == "output  float32[10]  0 1 2 3 ... (min 0, mean 4, max 8, 1 not finite)\n"


@pytest.mark.parametrize(
    ("inputs", "gain"),
    [
        ("--input b.npy --input a.npy", 1),
        ("--input b.npy --input no-extension --input -3", -3),
        ("--input y=a.npy --input x=b.npy", 1),
        ("--input a.npy --input gain=2 --input x=b.npy", 2),
        ("--input keys.npz", 2),
        ("--input keys.safetensors --input 5", 5),
        ("--input unnamed.npz", 1),
        ("--input x=one.npz --input [[1.0,2,3]]", 1),
    ],
)
def test_inputs_bind_by_order_name_and_key(result_of, inputs, gain):
    assert result_of(f"subtract {inputs}") == ((B - A) * gain).tolist()


@pytest.mark.parametrize(
    "inputs", ["batch.rgb=a.npy --input batch.depth=b.npy", "images.npz", "batch=images.npz", "dotted.npz"]
)
def test_inputs_fill_a_dict(result_of, inputs):
    assert result_of(f"entries --input {inputs}") == {"rgb": A.tolist(), "depth": B.tolist()}


def test_a_key_may_hold_dots(result_of):
    assert result_of("entries --input batch.left.rgb=a.npy") == {"left.rgb": A.tolist()}


def test_inputs_fill_tuples_and_lists(result_of):
    got = result_of("parts --input state.cell=b.npy --input state.0=a.npy --input more.0.1=7 --input more.0.0=a.npy")
    assert got == [{"hidden": A.tolist(), "cell": B.tolist()}, [[A.tolist(), 7]]]


@pytest.mark.parametrize(
    ("texts", "want"),
    [
        (
            ["1", "2", "true", "3", "None", '["a=b", "c,d"]', '{"1": 2}'],
            [1, 2.0, True, "3", None, ["a=b", "c,d"], {"1": 2.0}],
        ),
        (["-1", "-inf", "False", "a.npy", "4", "[]", "{}"], [-1, "-Infinity", False, "a.npy", 4, [], {}]),
        (["0", "nan", "1", "s=x=y", "null", '["é"]', "{}"], [0, "NaN", True, "x=y", None, ["é"], {}]),
    ],
)
def test_literals_are_typed_by_the_signature(result_of, texts, want):
    assert repr(result_of("literals " + " ".join(f"--input {shlex.quote(text)}" for text in texts))) == repr(want)


@pytest.mark.parametrize(
    ("literal", "dtype", "shape", "values"),
    [
        ("0.1", "float32", [], 0.1),
        ("[[1],[9007199254740993]]", "int64", [2, 1], [[1], [9007199254740993]]),
        ("[true,false]", "bool", [2], [True, False]),
        ("[1,2]:float16", "float16", [2], [1, 2]),
        ("[1]:complex64", "complex64", [1], [[1, 0]]),
        ("[[]]", "float32", [1, 0], [[]]),
    ],
)
def test_tensor_literals_and_json(cli, literal, dtype, shape, values):
    got = json.loads(cli(f"run m.pt --method echo --input {literal} --json").stdout)
    assert got == {"dtype": dtype, "shape": shape, "values": values}


def test_csv_input(tmp_path):
    (tmp_path / "m.py").write_text("def forward(x):\n    return x.sum(1)\n")
    (tmp_path / "données 1.CSV").write_bytes("\ufeffMesures;\r\n\r\na;b\r\n1,5;2\r\n3;4,25\r\n".encode())
    (tmp_path / "ids.csv").write_text("1,2,3\n")

    def run(table):
        result = json.loads(succeeds("run", "m.py", "--input", table, "--json", cwd=tmp_path))
        return result["dtype"], result["values"]

    assert run("données 1.CSV") == ("float32", [3.5, 7.25])
    remarks = finished("run", "m.py", "--input", "données 1.CSV", cwd=tmp_path).stderr
    assert "a title or a header" in remarks and "line 1: 'Mesures'" in remarks and "line 3: 'a', 'b'" in remarks
    assert run("ids.csv:int64") == ("int64", [6])
    assert "données 1.CSV: line 4, column 1" in fails("run", "m.py", "--input", "données 1.CSV:int64", cwd=tmp_path)


def test_random_inputs(cli, result_of):
    drawn = json.loads(cli("run m.pt --method echo --random 40x50 --json").stdout)
    assert (drawn["dtype"], drawn["shape"]) == ("float32", [40, 50])
    assert abs(np.mean(drawn["values"])) < 0.1 and abs(np.std(drawn["values"]) - 1) < 0.1
    assert result_of("echo --random x=40x50") == drawn["values"] != result_of("echo --random 40x50 --seed 1")
    assert repr(sorted(set(result_of("echo --random 100:int64")))) == "[0, 1]"


def test_random_and_given_inputs_share_one_order(result_of):
    noise = np.float32(result_of("echo --random 1x3"))
    np.testing.assert_allclose(result_of("subtract --random 1x3 --input a.npy"), noise - A, atol=1e-6)
    np.testing.assert_allclose(result_of("subtract --input a.npy --random 1x3"), A - noise, atol=1e-6)


def test_inspect(cli):
    text = cli("inspect m.pt").stdout
    assert text.startswith("Model: 1,600 parameters and 5 buffer elements, 6.42 kB\n")
    assert re.search(r"\n  body +Sequential +1,600\n    0 +Linear +1,600\n    1 +ReLU\n", text)
    assert "\n  subtract(x: Tensor, y: Tensor, gain: int = 1) -> Tensor\n" in text
    assert "Extra files: ['notes.txt']" in text and "\n  cli::absent: 1 use\n" in text

    traced = cli("inspect traced.pt").stdout
    assert "example input: float32[7, 3]" in traced and "Unsupported operators: none" in traced


def test_inspect_as_json(cli):
    report = json.loads(cli("inspect m.pt --json").stdout)
    assert (report["class"], report["parameters"], report["buffers"], report["bytes"]) == ("Model", 1600, 5, 6420)
    assert report["modules"][0]["modules"][0] == {"name": "0", "class": "Linear", "parameters": 1600, "modules": []}
    assert {"name": "echo", "signature": "echo(x: Tensor) -> Tensor", "example": None} in report["methods"]
    assert [entry["name"] for entry in report["unsupported_operators"]] == ["cli::absent"]


def test_bench(cli):
    lines = cli("bench m.pt --random 2x3 --seconds 0 --threads 2").stdout.splitlines()
    assert [re.match(r"(\D+?) +[\d.]+ (us|ms|s)\b", line)[1] for line in lines] == [
        "load",
        "first call",
        "steady state",
    ]
    assert "3 calls on 2 threads" in lines[2]


def test_bench_profiles_layers_and_says_why_a_plan_ends(cli):
    text = cli("bench m.pt --random 2x3 --seconds 0 --profile").stdout
    assert "GFLOP/s" in text and re.search(
        r"0 +body\.0 +\S+ +float32\[2, 400\] +1 +[\d.]+ \w+ +[\d.]+% +[\d.]+ +[\d.]+\n", text
    )
    assert re.search(
        r"ends at .*branch.*: \w", cli("bench m.pt --method branch --input a.npy --seconds 0 --profile").stdout
    )


def test_bench_as_json(cli):
    compiled, interpreted = (
        json.loads(cli(f"bench m.pt --random 2x3 --seconds 0 --profile --json {flag}").stdout)
        for flag in ("", "--no-compile")
    )
    assert 0 < compiled["best_seconds"] <= compiled["median_seconds"] <= compiled["p99_seconds"]
    assert (len(compiled["plans"]), len(interpreted["plans"])) == (1, 0)
    assert sum(step["flops"] for step in compiled["steps"]) == 2 * 2 * 3 * 400


@pytest.mark.parametrize("grouping", ["step", "operator", "module"])
def test_bench_totals_a_profile(cli, grouping):
    command = "bench conv.pt --random 1x64x30x30 --seconds 0 --profile"
    plain, totals = (json.loads(cli(f"{command} --json {flag}").stdout)["steps"] for flag in ("", f"--by {grouping}"))
    assert [row["seconds"] for row in totals] == sorted((row["seconds"] for row in totals), reverse=True)
    for field in ("runs", "flops", "bytes"):
        assert sum(row[field] for row in totals) == sum(row[field] for row in plain) > 0
    assert re.search(
        rf"{grouping if grouping != 'step' else 'result'} +runs +time +share +GFLOP/s +GB/s",
        cli(f"{command} --by {grouping}").stdout,
    )


def test_the_environment_caps_the_instruction_set(cli, folder, monkeypatch):
    command = "bench m.pt --random 2x3 --seconds 0 --json"
    best = json.loads(cli(command).stdout)["instruction_set"]
    cli("run conv.pt --random 1x64x30x30 --output best.npy")
    order = ["neon"] if best == "neon" else ["baseline", "avx2", "avx512"]
    for cap in order:
        monkeypatch.setenv("RUSHLIGHT_ISA", cap)
        assert json.loads(cli(command).stdout)["instruction_set"] == min(cap, best, key=order.index)
        cli("run conv.pt --random 1x64x30x30 --output capped.npy")
        difference = np.abs(np.load(folder / "best.npy") - np.load(folder / "capped.npy")).max()
        # The baseline has no fused multiply-add, so it shows in the rounding.
        assert difference < 1e-4 and (difference > 0 or cap != "baseline" or best == "baseline")
    monkeypatch.setenv("RUSHLIGHT_ISA", "mmx")
    assert "RUSHLIGHT_ISA is 'mmx'" in cli(command, status=1).stderr


def test_no_winograd_changes_only_the_rounding(cli, folder):
    cli("run conv.pt --random 1x64x30x30 --output winograd.npy")
    cli("run conv.pt --random 1x64x30x30 --output direct.npy --no-winograd")
    assert 0 < np.abs(np.load(folder / "winograd.npy") - np.load(folder / "direct.npy")).max() < 1e-4


def test_ops(cli):
    assert cli("ops").stdout.splitlines() == json.loads(cli("ops --json").stdout) == rushlight.ops.schemas()
    listed = cli("ops softmax").stdout.splitlines()
    assert listed and all("softmax" in schema for schema in listed)


def test_version_and_help(cli):
    assert cli("--version").stdout == f"rushlight {rushlight.__version__}\n"
    assert "Examples:" in cli("--help").stdout
    assert "batch.rgb=a.npy" in cli("run --help").stdout


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("inspect absent.pt", r"absent\.pt: there is no such file"),
        ("inspect .", "directory|folder"),
        ("run empty.pt", r"empty\.pt"),
        ("bench truncated.pt", r"truncated\.pt.*(truncated|cut short)"),
        ("run weights.pt", r"weights\.pt: it holds a state dict"),
        ("run a.npy", r"a\.npy"),
        ("run m.pt --method nothing", "nothing.*subtract"),
        ("run m.pt", "'x' is missing"),
        ("run m.pt --input a.npy --input a.npy", r"it takes 1 argument, but got 2\n  its signature is forward\(x"),
        ("run m.pt --random 1x4", r"\[1, 4\].*\[400, 3\]"),
        ("run m.pt --random 1x3:float64", "float64.*float32"),
        ("run m.pt --random 99999999x99999999", "memory|allocate"),
        ("run m.pt --random 9999999999x9999999999x9999999999", "overflow|too large"),
        ("run m.pt --input absent.npy", r"absent\.npy: there is no such file"),
        ("run m.pt --input truncated.npy", r"truncated\.npy"),
        ("run m.pt --input z=a.npy", "no parameter 'z'"),
        ("run m.pt --input x=a.npy --input x=b.npy", "'x' was given twice"),
        ("run m.pt --input x.0=a.npy", "'x' is of type Tensor, so it has no part '0'"),
        ("run m.pt --input images.npz", r"no parameter for the key 'rgb' of images\.npz"),
        ("run m.pt --input x=images.npz", r"images\.npz holds 2 tensors, but 'x' takes one"),
        ("run m.pt --input [[1],[2,3]]", "neither an existing file nor a literal"),
        ("run m.pt --input " + "[" * 5000 + "]" * 5000, "nested more than 200 levels"),
        ("run m.pt --method subtract --input unnamed.npz --input 1.5", r"'gain' is of type int, but got '1\.5'"),
        ("run m.pt --method parts --input state.0=a.npy", r"'state\.1' is missing"),
        ("run m.pt --method parts --input state.2=a.npy", "State, which has no item '2'"),
        ("run m.pt --method parts --input state=[1,2] --input state.0=1", "both whole and in parts"),
        ("run m.pt --method branch --input [-1]", "the sum is negative"),
        ("run m.pt --method unsupported --input a.npy", "cli::absent"),
        ("run m.pt --method colliding --input a.npy --output out.npz", r"both be saved as 'a\.b\.c'"),
        ("run m.pt --input a.npy --output absent/out.npz", r"absent/out\.npz"),
    ],
    ids=lambda text: text[:60],
)
def test_bad_input(cli, line, message):
    result = cli(line, status=1)
    assert result.stdout == "" and re.match(f"rushlight: .*({message})", result.stderr, re.DOTALL), result.stderr


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("", "Usage:"),
        ("fly", "fly"),
        ("run", "MODEL is required"),
        ("run m.pt --input a.npy --loudly", "--loudly"),
        ("run m.pt --input a.npy b.npy", "b.npy"),
        ("run m.pt --input", "--input"),
        ("run m.pt --threads 0", "--threads"),
        ("run m.pt --threads many", "--threads"),
        ("run m.pt --random 1x3x", "but got '1x3x'"),
        ("run m.pt --random 1x-3", "but got '1x-3'"),
        ("run m.pt --random 1x3:float", "but got '1x3:float'"),
        ("run m.pt --input a.npy --output out.txt", "--output must end in .npz or .safetensors"),
        ("bench m.pt --seconds -1", "--seconds"),
        ("inspect m.pt --profile", "--profile"),
    ],
)
def test_bad_usage(cli, line, message):
    result = cli(line, status=2)
    assert result.stdout == "" and message in result.stderr


def test_a_result_that_cannot_be_written_is_an_error():
    with open("/dev/full", "w") as full:
        result = subprocess.run(
            [COMMAND, "ops", "softmax"], stdout=full, stderr=subprocess.PIPE, text=True, check=False
        )
    assert (result.returncode, result.stderr) == (1, "rushlight: the result couldn't be written to stdout\n")
