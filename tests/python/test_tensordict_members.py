"""Every public member of TensorDict: its signature and results beside tensordict's, and its results on cycles."""

import collections
import inspect

import numpy as np
import pytest
import tensordict
import torch

import rushlight
from rushlight import TensorDict
from signatures import differences

BATCH = (4, 1, 3)
DEPTH = 3
MASK = torch.arange(12).view(BATCH) % 3 == 1
Pair = collections.namedtuple("Pair", "a b")


def public(owner):
    return {name for name in dir(owner) if not name.startswith("_")}


# The top level has PyTorch's functions of these names, and `load` opens a model.
NOT_BORROWED = {"cat", "stack", "load", "save"}
SHARED = [
    (TensorDict, tensordict.TensorDict, name) for name in sorted(public(TensorDict) & public(tensordict.TensorDict))
]
SHARED += [(rushlight, tensordict, name) for name in sorted(public(rushlight) & set(tensordict.__all__) - NOT_BORROWED)]
SHARED += [(TensorDict, tensordict.LazyStackedTensorDict, name) for name in ("append", "extend", "insert")]


def test_signatures():
    found = {}
    for our_owner, their_owner, name in SHARED:
        ours, theirs = getattr(our_owner, name), getattr(their_owner, name)
        assert callable(ours) == callable(theirs), name
        # Two classes are bases for others, and take whatever those do.
        if callable(theirs) and name not in ("TensorDictBase", "TensorClass"):
            found[name] = found.get(name, []) + differences(ours, theirs)
    assert len(found) > 250 and not {name: lines for name, lines in found.items() if lines}


def test_what_is_not_offered_raises():
    td = TensorDict(a=1)
    for name in public(tensordict.TensorDict) - public(TensorDict):
        with pytest.raises(AttributeError):
            getattr(td, name)
    for call in (
        lambda: td.memmap(archive=True),
        lambda: td.float(cast_filter=len),
        lambda: td.apply(abs, is_leaf=len),
    ):
        with pytest.raises(rushlight.UnsupportedError):
            call()


def leaves(level):
    random = np.random.default_rng(level)
    return {
        key: random.uniform(0.1, 0.9, shape).astype(np.float32) for key, shape in (("a", (*BATCH, 2)), ("b", BATCH))
    }


def unrolled(cls, period, level=0):
    """The tree that a cycle of that many dicts looks like from its start."""
    below = {"n": unrolled(cls, period, level + 1)} if level < DEPTH else {}
    own = {key: torch.from_numpy(x) for key, x in leaves(level % period).items()}
    return cls(own | below, BATCH, names=["x", "y", "z"])


def ring(period):
    nodes = [TensorDict(leaves(level), BATCH, names=["x", "y", "z"]) for level in range(period)]
    for node, following in zip(nodes, nodes[1:] + nodes[:1]):
        node["n"] = following
    return nodes[0]


def assert_same(actual, expected, depth=DEPTH):
    if isinstance(expected, TensorDict | tensordict.TensorDictBase):
        assert actual.batch_size == tuple(expected.batch_size) and actual.names == expected.names
        expected = {key: expected[key] for key in expected.keys()}
        actual = {key: actual[key] for key in actual.keys()}
    if isinstance(expected, dict):
        assert actual.keys() - {"n"} == expected.keys() - {"n"} and (depth == 0 or ("n" in actual) == ("n" in expected))
        for key in expected.keys() - ({"n"} if depth == 0 else set()):
            assert_same(actual[key], expected[key], depth - 1 if key == "n" else depth)
    elif isinstance(expected, list | tuple):
        assert len(actual) == len(expected)
        for pair in zip(actual, expected):
            assert_same(*pair, depth)
    elif hasattr(expected, "__dlpack__"):
        torch.testing.assert_close(
            *(torch.from_dlpack(x.detach() if hasattr(x, "detach") else x) for x in (actual, expected))
        )
    else:
        assert str(actual) == str(expected).removeprefix("torch.")


def with_args(names, *args, **kwargs):
    """A call of each member. An argument that is a function of `td` stands for its result."""

    def call(name):
        return lambda td: getattr(td, name)(*(each(td) if callable(each) else each for each in args), **kwargs)

    return [(name, call(name)) for name in names.split()]


def half(td):
    return td * 0.5 + 0.2


def after(change):
    def call(td):
        change(td)
        return td

    return call


def differentiated(td):
    (td.requires_grad_() ** 2).sum().backward()
    return td


def within(enter):
    def call(td):
        with enter(td) as entered:
            entered["c"] = entered["b"] * 2
        return td.select("a", "b", "c")

    return call


UNARY = (
    "abs acos asin atan ceil cos cosh erf erfc exp expm1 floor frac lgamma log log10 log1p log2 neg reciprocal round"
)
UNARY += " sigmoid sign sin sinh sqrt tan tanh trunc zero detach"
BINARY = "add sub mul div pow maximum minimum clamp_min clamp_max"
CASTS = "bfloat16 bool complex64 complex128 double float float16 float32 float64 half int int8 int16 int32 int64 uint8"
PROPERTIES = "batch_dims batch_size device dtype is_cpu is_cuda is_locked names ndim requires_grad shape data"


def in_place(names):
    return " ".join(f"{name}_" for name in names.split())


# Calls whose results are tensordict's, and follow the path law.
CALLS = [
    *with_args(f"{UNARY.replace(' zero', '')} {in_place(UNARY)} {CASTS} isfinite isnan isneginf isposinf isreal"),
    *with_args(f"{BINARY} {in_place(BINARY)} rsub mod logical_and copy_ update update_ replace", half),
    *with_args(f"add sub mul div pow clamp_min clamp_max {in_place('add sub mul div pow')}", 0.5),
    *with_args("add sub rsub add_ sub_", half, alpha=3),
    *with_args("addcmul addcdiv addcmul_ addcdiv_", half, half, value=2),
    *with_args("lerp lerp_", half, 0.3),
    *with_args("clamp", 0.3, 0.6),
    *with_args("mul", torch.arange(3.0)),
    ("bitwise_and", lambda td: (td * 9).int().bitwise_and((td * 5).int())),
    *with_args("sum nansum mean nanmean prod std var amax amin max min norm all any logsumexp"),
    *with_args("sum nansum mean nanmean prod std var amax amin max min cummax cummin softmax logsumexp", 2),
    *with_args("sum mean std var logsumexp", (0, -1), keepdim=True),
    *with_args("sum mean", "feature"),
    *with_args("quantile", 0.3, 0),
    *with_args("clone copy contiguous to_tensordict as_tensor cpu squeeze flatten fliplr flipud rot90 to_dict numpy"),
    *with_args("tolist empty filter_empty_ filter_non_tensor_data is_empty is_contiguous is_floating_point"),
    *with_args("is_memmap is_shared is_consolidated numel dim ndimension size atleast_1d atleast_2d atleast_3d"),
    *with_args("lock_ unlock_ share_memory_ memmap memmap_ memmap_like save dumps consolidate clear_device_ clear"),
    *with_args("auto_device_ auto_batch_size_ requires_grad_ non_tensor_items to_lazystack"),
    *with_args("type to", torch.float64),
    *with_args("empty", True),
    *with_args("expand broadcast_to", (2, 4, 5, 3)),
    *with_args("expand_as", lambda td: td.expand(2, *BATCH)),
    *with_args("reshape view new_zeros new_ones", (2, 6)),
    *with_args("new_full", (2, 6), 7),
    ("new_empty", lambda td: td.new_empty(5).zero_()),
    *with_args("flatten transpose swapaxes swapdims movedim moveaxis roll split chunk tensor_split", 1, 2),
    *with_args("movedim", (0, 1), (2, 0)),
    *with_args("roll", (1, 2), (0, 2)),
    *with_args("roll", 1, 0, inplace=True),
    *with_args("unflatten", 0, (2, 2)),
    *with_args("permute", 2, 0, 1),
    *with_args("repeat", 2, 1, 3),
    *with_args("narrow", 0, 1, 2),
    *with_args("tile", (2, 1, 2)),
    *with_args("repeat_interleave", 2, 0),
    ("squeeze a dim", lambda td: td.squeeze(1)),
    *with_args("unsqueeze squeeze unbind flip size auto_batch_size_", 1),
    *with_args("flip", (0, 2)),
    *with_args("tensor_split", (1, 3)),
    *with_args("gather", 0, torch.tensor([[[2, 0, 1]]])),
    *with_args("masked_select", MASK),
    *with_args("masked_fill masked_fill_", MASK, 5.0),
    *with_args("where", MASK, half),
    ("pad", lambda td: td.rename(None).pad([1, 0, 0, 2], inplace=True)),
    *((name, lambda td, name=name: getattr(td, name)([td, td * 2], 1)) for name in "stack cat lazy_stack".split()),
    ("maybe_dense_stack", lambda td: td.maybe_dense_stack([td, td * 2], 1)),
    *with_args("rename rename_", x="t"),
    *with_args("refine_names", ..., "z"),
    ("apply", lambda td: td.apply(lambda x, y: x * y, half(td))),
    ("apply_", lambda td: td.apply_(lambda x: x + 1)),
    ("named_apply", lambda td: td.named_apply(lambda key, x: x if key == "a" else None)),
    *with_args("update_at_ copy_at_", lambda td: half(td)[0], 1),
    *with_args("get get_non_tensor get_item_shape is_non_tensor pop", ("n", "n", "a")),
    *with_args("get_at", ("n", "a"), 1),
    *with_args("setdefault", "c", MASK),
    ("entry_class", lambda td: td.entry_class("n") is type(td)),
    ("data_ptr", lambda td: td.data_ptr() > 0),
    ("backward", lambda td: differentiated(td).grad),
    ("grad", lambda td: td.grad),
    ("zero_grad", lambda td: differentiated(td).zero_grad(False).grad),
    ("load_state_dict", lambda td: after(lambda td: td.load_state_dict(half(td).state_dict()))(td)),
    ("from_dict", lambda td: td.from_dict(td.to_dict(), auto_batch_size=True)),
    ("from_any", lambda td: td.from_any({"n": td.rename(None)}, batch_size=[4])),
    ("from_tuple", lambda td: td.from_tuple((td.rename(None),))["0"]),
    ("from_namedtuple", lambda td: td.from_namedtuple(Pair(td.rename(None), 1))["a"]),
    ("fromkeys", lambda td: td.fromkeys(["p", "q"], 2)),
    *((name, lambda td, name=name: getattr(td, name)) for name in PROPERTIES.split()),
]

# These concern the first dict alone. On a cycle that is also the dict below it, so only its own entries are compared.
CALLS_ON_ROOT = [
    *with_args("select exclude", "a", "n"),
    *with_args("select exclude", "b", inplace=True),
    *with_args("del_ create_nested separates", "a"),
    *with_args("set set_ ", "b", MASK.float()),
    *with_args("set_at_", "b", 5.0, 1),
    *with_args("fill_", "b", 2.0),
    *with_args("set_non_tensor", "c", "text"),
    *with_args("rename_key_", "a", "c"),
    *with_args("rename_keys", {"a": "b", "b": "a"}),
    *with_args("split_keys", ["a"]),
    *with_args("cat_tensors stack_tensors", "a", "a", out_key="c", dim=3, keep_entries=True),
    ("unflatten_keys", lambda td: td.rename_key_("a", "p.q").unflatten_keys()),
    ("popitem", lambda td: td.popitem()[0]),
    ("sorted_keys", lambda td: td.sorted_keys),
    ("keys", lambda td: list(td.keys())),
    ("values", lambda td: list(td.values())[:2]),
    ("items", lambda td: list(td.items())[:2]),
    ("transpose", within(lambda td: td.transpose(0, 2))),
    ("flatten", within(lambda td: td.rename_(None).flatten(0, 1))),
    ("unsqueeze", within(lambda td: td.unsqueeze(0))),
    ("unlock_", within(lambda td: td.lock_().unlock_())),
]

# These go over each dict of a cycle once, so on a 2-cycle they give what they do on two nested dicts.
CALLS_ON_ALL = [
    *with_args("param_count bytes"),
    *with_args("sum mean std amax", reduce=True),
    ("depth", lambda td: td.depth),
    ("state_dict", lambda td: dict(td.state_dict())),
    ("cat_from_tensordict", lambda td: td.named_apply(lambda key, x: x if key == "a" else None).cat_from_tensordict()),
    (
        "stack_from_tensordict",
        lambda td: td.named_apply(lambda key, x: x if key == "a" else None).stack_from_tensordict(),
    ),
]


# The manual lists these, whose results have other names of dimensions than tensordict's.
NAMED_OTHERWISE = (
    "amax amin squeeze to_lazystack broadcast_to expand_as tile new_zeros new_ones new_full new_empty".split()
)


def ids(calls):
    return [name for name, _ in calls]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("name", "call"), CALLS + CALLS_ON_ROOT + CALLS_ON_ALL, ids=ids(CALLS + CALLS_ON_ROOT + CALLS_ON_ALL)
)
def test_beside_tensordict(name, call):
    pair = unrolled(TensorDict, 9), unrolled(tensordict.TensorDict, 9)
    assert_same(*(call(td.rename(None) if name in NAMED_OTHERWISE else td) for td in pair))


@pytest.mark.parametrize(("name", "call"), CALLS, ids=ids(CALLS))
def test_the_path_law_on_cycles(name, call):
    for period in (1, 2):
        assert_same(call(ring(period)), call(unrolled(TensorDict, period)))


@pytest.mark.parametrize(("name", "call"), CALLS_ON_ROOT, ids=ids(CALLS_ON_ROOT))
def test_the_root_of_a_cycle(name, call):
    for period in (1, 2):
        assert_same(call(ring(period)), call(unrolled(TensorDict, period)), depth=0)


@pytest.mark.parametrize(("name", "call"), CALLS_ON_ALL, ids=ids(CALLS_ON_ALL))
def test_each_dict_of_a_cycle_counts_once(name, call):
    assert_same(call(ring(2)), call(unrolled(TensorDict, 2).exclude(("n", "n"))))


def test_other_members_on_a_cycle(tmp_path):
    td = ring(2)
    for refused in (td.flatten_keys, td.to_namedtuple, td.to_torch):
        with pytest.raises(rushlight.Error, match=r"\('n', 'n'\)"):
            refused()
    assert td.has_cycle() and td.find_cycle() == ("n", "n") and td.sub_view(0).has_cycle()
    with pytest.raises(rushlight.UnsupportedError):
        td.cuda("cuda:99")

    assert td.memmap(tmp_path / "folder").saved_path == tmp_path / "folder"
    td.consolidate(tmp_path / "file")
    loaded = [TensorDict.load(tmp_path / "folder"), TensorDict.load_memmap(tmp_path / "folder")]
    loaded += [(td * 0).load_(tmp_path / "folder"), (td * 0).load_memmap_(tmp_path / "folder")]
    for each in [*loaded, TensorDict.from_consolidated(tmp_path / "file")]:
        rushlight.assert_close(each, td)
        assert each["n"].names == td.names

    stack = rushlight.lazy_stack([td])
    stack.append(td * 2)
    stack.insert(0, td * 3)
    stack.extend([td * 4])
    assert stack.stack_dim == 0 and stack.tensordicts[1] is td
    rushlight.assert_close(stack, rushlight.stack([td * 3, td, td * 2, td * 4]))

    bits = (td * 99).int()
    for name in (
        "bitwise_or",
        "bitwise_xor",
        "bitwise_or_",
        "bitwise_xor_",
        "bitwise_and_",
        "bitwise_not",
        "bitwise_not_",
    ):
        operands = [] if "not" in name else [5]
        expected = getattr(bits["n", "a"].clone(), name)(*operands)
        rushlight.assert_close(getattr(bits.clone(), name)(*operands)["n", "n", "n", "a"], expected)

    layer = rushlight.nn.Linear(3, 2)
    weights = TensorDict.from_module(layer).detach() * 0
    with weights.set("self", weights).to_module(layer):
        assert not layer.weight.any()
    assert layer.weight.any() and TensorDict.from_modules(layer, layer)["weight"].shape == (2, 2, 3)
    assert TensorDict.from_tensordict(tensordict.TensorDict(a=1)).set("ring", td).has_cycle()


def test_no_member_is_left_out_of_the_cycles():
    text = inspect.getsource(test_other_members_on_a_cycle)
    others = {
        name
        for name in public(TensorDict)
        if any(form in text for form in (f".{name}(", f".{name},", f".{name})", f".{name} ", f".{name}[", f'"{name}"'))
    }
    assert public(TensorDict) - others - set(ids(CALLS + CALLS_ON_ROOT + CALLS_ON_ALL)) == set()
