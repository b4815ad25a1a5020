"""Every operation on every kind of TensorDict. What is expected follows the path law: `op(td)[p] == op(td[p])`."""

import copy
import pickle

import numpy as np
import pytest

import rushlight
from rushlight import TensorDict

BATCH = (4, 1, 3)
RANDOM = np.random.default_rng(0)


def values(*shape):
    return RANDOM.uniform(1, 2, shape).astype(np.float32)


def flat(batch=BATCH):
    return TensorDict({"a": values(*batch, 2), "b": values(*batch)}, batch)


def nested(batch=BATCH):
    return flat(batch).set("n", flat(batch))


def self_containing(batch=BATCH):
    td = flat(batch)
    return td.set("n", td)


def two_cycle(batch=BATCH):
    first, second = flat(batch), flat(batch)
    second["n"] = first
    return first.set("n", second)


def shared_child(batch=BATCH):
    td = nested(batch)
    return td.set("m", td["n"])


def lazily_stacked(make):
    return lambda _: rushlight.lazy_stack([make(BATCH[:2]) for _ in range(BATCH[2])], 2)


def viewed(make):
    return lambda _: make((6, *BATCH[1:])).sub_view([5, 0, 2, 3])


KINDS = {
    "flat": lambda _: flat(),
    "nested": lambda _: nested(),
    "lazy stack": lazily_stacked(nested),
    "sub-view": viewed(nested),
    "memmap": lambda folder: nested().memmap(folder / "mapped"),
    "shared": lambda _: nested().share_memory_(),
    "self-containing": lambda _: self_containing(),
    "2-cycle": lambda _: two_cycle(),
    "shared child": lambda _: shared_child(),
    "lazy stack of cycles": lazily_stacked(self_containing),
    "sub-view of a cycle": viewed(two_cycle),
}


@pytest.fixture(params=KINDS)
def td(request, tmp_path):
    return KINDS[request.param](tmp_path)


def leaves(td, depth=4):
    """A copy of the tensor under each path of up to that length."""
    found = {}
    for key, value in td.items():
        if not isinstance(value, TensorDict):
            found[(key,)] = np.array(value)
        elif depth > 1:
            found |= {(key, *path): leaf for path, leaf in leaves(value, depth - 1).items()}
    return found


def assert_leaves(td, expected):
    actual = leaves(td)
    assert sorted(actual) == sorted(expected)
    for path in expected:
        np.testing.assert_allclose(actual[path], expected[path], 1e-6, strict=True, err_msg=str(path))


def mapped(function, before):
    return {path: np.asarray(function(leaf)) for path, leaf in before.items()}


def features(x):
    return x.shape[len(BATCH) :]


def widened(x, like):
    return x.reshape(x.shape + (1,) * len(features(like)))


MASK = np.arange(12).reshape(BATCH) % 3 == 1
PICKS = np.array([2, 0, 0]).reshape(1, 1, 3).repeat(2, 0)
INDICES = [0, -1, slice(1, 3), (Ellipsis, 1), (None, 2), range(2), [3, 0], np.array([1]), MASK, ([0, 1], 0, [2, 1])]

OPERATIONS = {
    "expand": (lambda td: td.expand(2, 4, 5, 3), lambda x: np.broadcast_to(x, (2, 4, 5, 3, *features(x)))),
    "reshape": (lambda td: td.reshape(2, -1), lambda x: x.reshape(2, 6, *features(x))),
    "view": (lambda td: td.view(12), lambda x: x.reshape(12, *features(x))),
    "permute": (lambda td: td.permute(2, 0, -2), lambda x: np.moveaxis(x, 2, 0)),
    "squeeze": (lambda td: td.squeeze(), lambda x: x[:, 0]),
    "squeeze a dim": (lambda td: td.squeeze(-2).squeeze(0), lambda x: x[:, 0]),
    "unsqueeze": (lambda td: td.unsqueeze(-1), lambda x: x[:, :, :, None]),
    "split": (lambda td: td.split(3)[1], lambda x: x[3:]),
    "split by sizes": (lambda td: td.split([1, 2], -1)[1], lambda x: x[:, :, 1:]),
    "chunk": (lambda td: td.chunk(2)[1], lambda x: x[2:]),
    "unbind": (lambda td: td.unbind(2)[1], lambda x: x[:, :, 1]),
    "gather": (lambda td: td.gather(0, PICKS), lambda x: np.take_along_axis(x, widened(PICKS, x), 0)),
    "masked_select": (lambda td: td.masked_select(MASK), lambda x: x[MASK]),
    "stack": (lambda td: rushlight.stack([td, td * 2], 1), lambda x: np.stack([x, x * 2], 1)),
    "lazy_stack": (lambda td: rushlight.lazy_stack([td, td * 2], 1), lambda x: np.stack([x, x * 2], 1)),
    "cat": (lambda td: rushlight.cat([td, td * 2], -1), lambda x: np.concatenate([x, x * 2], 2)),
    "pad": (
        lambda td: rushlight.pad(td, [0, 2, 1, 0]),
        lambda x: np.pad(x, [(0, 2), (1, 0)] + [(0, 0)] * (x.ndim - 2)),
    ),
    "apply": (lambda td: td.apply(lambda x, y: x * y, td + 1), lambda x: x * (x + 1)),
    "clone": (lambda td: td.clone(), lambda x: x),
    "shallow clone": (lambda td: td.clone(False), lambda x: x),
    "to_tensordict": (lambda td: td.to_tensordict(), lambda x: x),
    "contiguous": (lambda td: td.contiguous(), lambda x: x),
    "to": (lambda td: td.to("float64"), lambda x: x.astype(np.float64)),
    "arithmetic": (lambda td: 1 - (td + td) ** 2 / 3 * -td, lambda x: 1 - (x + x) ** 2 / 3 * -x),
    "with a batch": (lambda td: td * MASK, lambda x: x * widened(MASK, x)),
    "== a dict": (lambda td: td == td.to_dict(), lambda x: x == x),
    "!= a number": (lambda td: td != 0, lambda x: x != 0),
    "sum": (lambda td: td.sum(), lambda x: x.sum()),
    "mean of a dim": (lambda td: td.mean(-1), lambda x: x.mean(2)),
    "to_dict": (lambda td: TensorDict(td.to_dict(), BATCH), lambda x: x),
    "pickle": (lambda td: pickle.loads(pickle.dumps(td)), lambda x: x),
    "deepcopy": (copy.deepcopy, lambda x: x),
    "consolidate": (lambda td: td.consolidate(), lambda x: x),
}


@pytest.mark.parametrize("name", OPERATIONS)
def test_operation(td, name):
    operation, reference = OPERATIONS[name]
    before = leaves(td)
    result = operation(td)
    assert_leaves(result, mapped(reference, before))
    assert result.batch_size == result["b"].shape
    assert result.has_cycle() == td.has_cycle()
    assert_leaves(td, before)


def over_batch(index):
    return (slice(None), slice(None), index[1]) if isinstance(index, tuple) and index[0] is Ellipsis else index


@pytest.mark.parametrize("index", INDICES, ids=range(len(INDICES)))
def test_index(td, index):
    assert_leaves(td[index], mapped(lambda x: x[over_batch(index)], leaves(td)))
    assert_leaves(td.sub_view(index), leaves(td[index]))


@pytest.mark.parametrize("index", INDICES, ids=range(len(INDICES)))
@pytest.mark.parametrize("form", ["TensorDict", "dict", "number"])
def test_assignment(td, index, form):
    expected = leaves(td)
    for x in expected.values():
        x[over_batch(index)] = 7 if form == "number" else x[over_batch(index)] * 2
    doubled = td[index] * 2
    td[index] = {"TensorDict": doubled, "dict": doubled.to_dict(), "number": 7}[form]
    assert_leaves(td, expected)


IN_PLACE = {
    "add_": (lambda td: td.add_(1), lambda x: x + 1),
    "*=": (lambda td: td.__imul__(td), lambda x: x * x),
    "apply_": (lambda td: td.apply_(lambda x: x - 5), lambda x: x - 5),
    "apply_ in place": (lambda td: td.apply_(lambda x: x.mul_(3)), lambda x: x * 3),
    "zero_": (lambda td: td.zero_(), np.zeros_like),
    "update_": (lambda td: td.update_(td * 2), lambda x: x * 2),
    "masked_fill_": (lambda td: td.masked_fill_(MASK, 9), lambda x: np.where(widened(MASK, x), np.float32(9), x)),
}


@pytest.mark.parametrize("name", IN_PLACE)
def test_in_place_means_once(td, name):
    operation, reference = IN_PLACE[name]
    expected = mapped(reference, leaves(td))
    assert operation(td) is td
    assert_leaves(td, expected)


def test_writing_one_key(td):
    td.fill_("a", 3).set_("b", np.zeros(BATCH))
    assert (np.asarray(td["a"]) == 3).all() and not np.asarray(td["b"]).any()


def test_binding_keys(td):
    td.unlock_()
    x = values(*BATCH)
    td["p", ("q", "r")] = x
    td.rename_key_(("p", "q", "r"), "s").update({"p": {"t": x * 2}, "words": "text"})
    assert td["words"] == "text" and td.entry_class("p") is TensorDict and ("p", "q", "r") not in td
    np.testing.assert_array_equal(td["p", "t"], x * 2)
    np.testing.assert_array_equal(td.pop("s"), x)
    del td["p"]
    assert td.get("p") is None and td.pop("p", 1) == 1 and "s" not in td.keys()


def test_listing(td):
    keys = td.keys(True, True)
    assert keys[:2] == ["a", "b"] and len(set(keys)) == len(keys) <= 6
    assert [key for key, _ in td.items(True)] == td.keys(True) and len(td.values()) == len(td.keys())
    assert "'a': float32[4, 1, 3, 2]" in repr(td)
    assert td.all() and not (td == 0).any() and td.contiguous().is_contiguous()


def test_select_and_exclude(td):
    before = leaves(td)
    assert_leaves(td.select("b"), {("b",): before["b",]})
    assert td.exclude("a", "n").keys() == [key for key in td.keys() if key not in ("a", "n")]
    assert_leaves(td, before)


def test_flatten_keys(td):
    if td.has_cycle():
        with pytest.raises(rushlight.Error, match=r"'n'.* is a loop"):
            td.flatten_keys()
    else:
        assert_leaves(td.flatten_keys("/"), {("/".join(path),): leaf for path, leaf in leaves(td).items()})
        assert_leaves(td.flatten_keys().unflatten_keys(), leaves(td))


def test_batch_size_changes(td):
    own = td.to_tensordict()
    own.batch_size = [4]
    assert own[0].batch_size == ()
    with pytest.raises(rushlight.Error, match=r"'a'.*\[4, 2\]"):
        own.batch_size = [4, 2]
    assert own.batch_size == (4,)


def test_locking(td):
    assert td.lock_().is_locked
    with pytest.raises(rushlight.Error, match=r"\('x', 'y'\).*locked"):
        td["x", "y"] = values(*BATCH)
    with pytest.raises(rushlight.Error, match="locked"):
        del td["a"]
    assert not td.unlock_().is_locked and "x" not in td


def test_errors_name_the_path_and_change_nothing(td):
    before = leaves(td.unlock_())
    with pytest.raises(rushlight.Error, match=r"\('x', 'y'\).*\[2\].*\[4, 1, 3\]"):
        td["x", "y"] = values(2)
    with pytest.raises(KeyError, match=r"\('x', 'y'\)"):
        td["x", "y"]
    with pytest.raises(rushlight.Error, match="'b'"):
        td.update_({"a": values(*BATCH, 2), "b": values(5)})
    with pytest.raises(KeyError, match="'b'"):
        td += td.exclude("b")
    assert_leaves(td, before)


def test_assert_close(td):
    rushlight.assert_close(td, td + 1e-7)
    with pytest.raises(AssertionError, match="'a'"):
        rushlight.assert_close(td, td + 1e-2)


def test_files(td, tmp_path):
    before = leaves(td)
    td.memmap(tmp_path / "folder")
    td.consolidate(tmp_path / "file")
    for loaded in (TensorDict.load_memmap(tmp_path / "folder"), TensorDict.from_consolidated(tmp_path / "file")):
        assert_leaves(loaded, before)
        assert loaded.has_cycle() == td.has_cycle() and loaded.is_locked


def test_mapping_and_sharing_in_place(td, tmp_path):
    before = leaves(td)
    mapped_one, shared_one = td.clone().memmap_(tmp_path / "folder"), td.clone().share_memory_()
    for own, flag in ((mapped_one, TensorDict.is_memmap), (shared_one, TensorDict.is_shared)):
        assert flag(own) and flag(own[0]) and flag(own.unbind(2)[1]) and flag(own.get("n", own))
        assert_leaves(own.add_(1), mapped(lambda x: x + 1, before))
    assert_leaves(TensorDict.load_memmap(tmp_path / "folder"), leaves(mapped_one))


def test_cycles_point_into_the_result():
    td = TensorDict({"a": values(2)}, [2])
    td["self"] = td
    assert td["self"] is td and td.find_cycle() == ("self",) and td.keys(True) == ["a", "self"]
    for result in (td.clone(), td[0], td.split(1)[1], td.select("a", "self"), rushlight.stack([td, td])):
        assert result["self"] is result is not td
    plain = td.to_dict()
    assert plain["self"] is plain and not td.exclude("self").has_cycle()


def test_cycles_of_different_lengths_multiply():
    def ring(length):
        nodes = [TensorDict({"a": values(1)}) for _ in range(length)]
        for node, following in zip(nodes, nodes[1:] + nodes[:1]):
            node["n"] = following
        return nodes[0]

    assert len((ring(2) + ring(3)).find_cycle()) == 6
    with pytest.raises(AssertionError, match="different cycles"):
        rushlight.assert_close(ring(2) * 0, ring(3) * 0)
    rushlight.assert_close(ring(2) * 0, ring(3) * 0, same_cycles=False)


def test_cycles_that_have_no_finite_form_are_refused():
    td = TensorDict({}, [2])
    with pytest.raises(rushlight.Error, match="no finite form"):
        td["stack"] = rushlight.lazy_stack([td, td])
    td["wider"] = TensorDict({}, [2, 3])
    with pytest.raises(rushlight.Error, match=r"\[2, 3\] and \[2\]"):
        td["wider", "back"] = td


def test_conflicting_writes_raise_before_any_is_made():
    x = rushlight.zeros(2)
    td = TensorDict({"first": values(2), "a": x, "b": x}, [2])
    before = leaves(td)
    with pytest.raises(rushlight.Error, match="'a' and 'b' are one tensor"):
        td[0] = {"first": 0, "a": 1, "b": 2}
    assert_leaves(td, before)
