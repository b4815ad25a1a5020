"""TensorDict beside Python's tensordict and beside models, its pitfalls, and its properties on random graphs."""

import json
import os
import random

import numpy as np
import pytest
import tensordict
import torch

import rushlight
from oracle import from_source, load
from rushlight import TensorDict, nn

BATCH = (4, 3)
OPERATIONS = [
    lambda td, _: td[1:3, None, -1],
    lambda td, _: td[[3, 0], [1, 1]],
    lambda td, _: td.expand(2, 4, 3),
    lambda td, _: td.reshape(6, 2),
    lambda td, _: td.permute(1, 0),
    lambda td, _: td.unsqueeze(1).squeeze(1),
    lambda td, _: td.split(3)[1],
    lambda td, _: td.chunk(2, 1)[1],
    lambda td, _: td.unbind(1)[2],
    lambda td, _: td.gather(1, torch.tensor([[2, 0]] * 4)),
    lambda td, _: td.masked_select(torch.arange(12).view(BATCH) % 2 == 0),
    lambda td, _: td.clone().masked_fill_(torch.arange(12).view(BATCH) > 7, 2),
    lambda td, _: (td * td - 3) / 2,
    lambda td, _: td.sum(1),
    lambda td, _: td == td,
    lambda td, library: library.stack([td, td + 1], 1),
    lambda td, library: library.cat([td, td + 1], 1),
    lambda td, library: library.pad(td, [1, 0, 0, 2]),
]


def random_tree(rng, batch=BATCH, depth=3):
    """Some children have more batch dimensions than their parents."""
    tree = {f"x{i}": torch.randn(*batch, *rng.choice([(), (2,), (1, 3)])) for i in range(rng.randint(1, 3))}
    for i in range(rng.randint(0, 2) if depth else 0):
        tree[f"n{i}"] = random_tree(rng, batch + rng.choice([(), (), (2,)]), depth - 1)
    return tensordict.TensorDict(tree, batch)


def assert_agrees(ours, theirs):
    assert ours.batch_size == tuple(theirs.batch_size) and set(ours.keys(True)) == set(theirs.keys(True))
    for key, value in ours.items(True):
        if isinstance(value, TensorDict):
            assert value.batch_size == tuple(theirs[key].batch_size), key
        elif isinstance(value, rushlight.Tensor):
            torch.testing.assert_close(torch.from_dlpack(value), theirs[key])
        else:
            assert value == theirs[key]


@pytest.mark.parametrize("seed", range(20))
def test_random_trees_agree_with_tensordict(seed):
    theirs = random_tree(random.Random(seed))
    ours = TensorDict.from_tensordict(theirs)
    for operation in OPERATIONS:
        assert_agrees(operation(ours, rushlight), operation(theirs, tensordict))
    assert ours.flatten_keys().keys() == list(theirs.flatten_keys().keys())
    assert ours.keys(True, True) == list(theirs.keys(True, True))


def random_graph(rng):
    nodes = [TensorDict({"x": torch.randn(BATCH)}, BATCH) for _ in range(rng.randint(1, 6))]
    for node in nodes:
        node.update({"l": rng.choice(nodes), "r": rng.choice(nodes)})
    return nodes[0]


@pytest.mark.parametrize("seed", range(20))
def test_the_path_law_on_random_graphs(seed):
    rng = random.Random(seed)
    a, b = random_graph(rng), random_graph(rng)
    for operation in [*OPERATIONS, None]:
        result = operation(a, rushlight) if operation else a * b
        for _ in range(10):
            path = (*rng.choices("lr", k=rng.randint(0, 12)), "x")
            alone = TensorDict({"x": a[path]}, BATCH)
            rushlight.assert_close(result[path], operation(alone, rushlight)["x"] if operation else a[path] * b[path])


def test_conversions_share_memory():
    theirs = random_tree(random.Random(0))
    back = TensorDict.from_tensordict(theirs).to_torch()
    assert back["x0"].data_ptr() == theirs["x0"].data_ptr() and (back == theirs).all()


def awkward():
    td = random_tree(random.Random(1))
    td["a/b"], td["turned"], td["empty"] = torch.ones(BATCH).long(), torch.randn(3, 4).T, torch.ones(*BATCH, 0, 1)
    td["words"] = "text"
    return td


@pytest.mark.parametrize("lazy", [False, True])
def test_each_library_loads_the_others_files(tmp_path, lazy):
    theirs = tensordict.lazy_stack([awkward(), awkward()], 1) if lazy else awkward()
    ours = TensorDict.from_tensordict(theirs)
    ours.memmap(tmp_path / "ours")
    ours.consolidate(tmp_path / "ours.bin")
    theirs.memmap(tmp_path / "theirs", robust_key=True)
    theirs.consolidate(tmp_path / "theirs.bin")
    for loaded in (TensorDict.load_memmap(tmp_path / "theirs"), TensorDict.from_consolidated(tmp_path / "theirs.bin")):
        rushlight.assert_close(loaded, ours)
    for loaded in (
        tensordict.load_memmap(tmp_path / "ours", robust_key=True),
        tensordict.TensorDict.from_consolidated(tmp_path / "ours.bin"),
    ):
        rushlight.assert_close(TensorDict.from_tensordict(loaded), ours)


def test_tensordict_loads_a_saved_cycle_as_data(tmp_path):
    td = TensorDict({"a": np.ones(2)}, [2])
    td.set("self", td).memmap(tmp_path / "cycle")
    assert tensordict.load_memmap(tmp_path / "cycle").get("self").data == {"$link": []}


def test_operands_pair_by_key():
    total = TensorDict({"y": 1, "x": 10}) + TensorDict({"x": 20, "y": 2})
    assert (int(total["x"]), int(total["y"])) == (30, 3)


def test_uneven_splits():
    td = TensorDict({"a": np.arange(7)}, [7])
    assert [piece.batch_size for piece in td.split(5)] == [(5,), (2,)]
    with pytest.raises(rushlight.Error, match="positive"):
        td.split(0)


def test_one_tensor_under_two_keys_is_added_to_once():
    x = np.zeros(2)
    TensorDict({"a": x, "b": x}, [2]).add_(1)
    assert x.tolist() == [1, 1]


def test_flattened_keys_that_collide():
    with pytest.raises(rushlight.Error, match=r"'a\.a'"):
        TensorDict({"a.a": 1, ("a", "a"): 2}).flatten_keys()


def test_values_that_are_no_tensors_follow_their_elements(tmp_path):
    both = rushlight.cat([TensorDict({"s": word, "x": np.zeros(2)}, [2]) for word in ("cat", "dog")])
    assert both["s"] == ["cat", "cat", "dog", "dog"] and both[2]["s"] == "dog" and both[[3, 0]]["s"] == ["dog", "cat"]
    both[0] = {"s": "cow"}
    assert both.memmap(tmp_path / "words")["s"] == both.consolidate()["s"] == ["cow", "cat", "dog", "dog"]
    assert tensordict.load_memmap(tmp_path / "words")["s"] == both["s"]


def test_a_shorter_stack_replaces_a_longer_one(tmp_path):
    for count in (3, 2):
        rushlight.lazy_stack([TensorDict({"a": i}) for i in range(count)]).memmap(tmp_path / "stack")
        (tmp_path / "stack" / f"notes{count}.txt").write_text("mine")
    assert TensorDict.load_memmap(tmp_path / "stack").batch_size == (2,)
    assert (tmp_path / "stack" / "notes3.txt").read_text() == "mine"


@pytest.mark.parametrize("damage", [os.remove, lambda path: os.truncate(path, 5)])
def test_a_missing_or_short_payload_is_left_alone(tmp_path, damage):
    TensorDict({"a": np.ones(4)}, [4]).memmap(tmp_path / "td")
    damage(tmp_path / "td" / "a.memmap")
    before = {path: path.read_bytes() for path in (tmp_path / "td").iterdir()}
    with pytest.raises(rushlight.FileError, match=r"a\.memmap"):
        TensorDict.load_memmap(tmp_path / "td")
    assert {path: path.read_bytes() for path in (tmp_path / "td").iterdir()} == before


@pytest.mark.parametrize("entries", [{"shape": 1}, {"meta.json": {}}, {"a": object()}])
def test_what_the_layout_cannot_hold_is_refused_before_writing(tmp_path, entries):
    with pytest.raises(rushlight.UnsupportedError, match=next(iter(entries))):
        TensorDict(entries).memmap(tmp_path / "td")
    assert not list(tmp_path.iterdir())


def test_a_memmap_larger_than_memory_is_read_in_batches(tmp_path):
    TensorDict({"a": np.ones((1, 1024), np.float32)}, [1]).memmap(tmp_path / "td")
    rows, meta = 1 << 26, tmp_path / "td" / "meta.json"
    described = json.loads(meta.read_text())
    described["shape"][0] = described["a"]["shape"][0] = rows
    meta.write_text(json.dumps(described))
    os.truncate(tmp_path / "td" / "a.memmap", rows * 4096)
    huge = TensorDict.load_memmap(tmp_path / "td")
    huge[[rows - 1]] = 2
    assert huge[[0, 5, rows - 1]]["a"][:, 0].tolist() == [1, 0, 2]


def test_a_forked_child_writes_to_shared_memory():
    td = TensorDict({"a": np.zeros(2)}, [2]).share_memory_()
    if os.fork() == 0:
        td.add_(1)
        os._exit(0)
    os.wait()
    assert td["a"].tolist() == [1, 1]


def test_a_model_takes_one_for_a_dict():
    source = "def forward(self, d: Dict[str, Dict[str, Tensor]]):\n    return {'y': d['n']['x'] * 2}"
    result = load(from_source(source))(TensorDict({"n": {"x": np.ones(2)}}, [2]))
    assert TensorDict(result, [2])["y"] is result["y"] and result["y"].tolist() == [2, 2]


def test_modules_with_keys():
    linear = nn.Linear(3, 2)
    chain = rushlight.TensorDictSequential(
        rushlight.TensorDictModule(linear, ["x"], [("n", "h")]),
        rushlight.TensorDictModule(lambda h, bias: (h + bias, h), [("n", "h"), "bias"], ["y", "_"]),
    )
    assert (chain.in_keys, chain.out_keys) == (["x", "bias"], [("n", "h"), "y"])
    td = TensorDict({"x": rushlight.ones(4, 3), "bias": rushlight.ones(4, 2)}, [4])
    assert chain(td) is td
    rushlight.assert_close(td["y"], linear(td["x"]) + 1)


def test_weights_go_out_of_and_into_a_module():
    model = load(torch.nn.Sequential(torch.nn.Linear(3, 2)))
    x, weights = np.ones(3, np.float32), TensorDict.from_module(model)
    before = model(x)
    assert weights["0", "weight"] is model["0.weight"]
    old = (weights * 2).to_module(model)
    rushlight.assert_close(model(x), before * 2)
    old.to_module(model)
    rushlight.assert_close(model(x), before)
