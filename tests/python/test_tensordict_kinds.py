"""Ragged lazy stacks, tensorclasses, values that aren't tensors, edits of keys, and tensordict's folders."""

import copy
import dataclasses
import math
import pickle
import random
import weakref

import numpy as np
import pytest
import tensordict
import torch

import rushlight
from rushlight import NonTensorData, NonTensorStack, TensorDict


def ragged(dim, cyclic=False):
    """Of the batch size [3, 2] or [2, 3]. `id` tells each element, and the other entries follow from it."""
    members = []
    for i in range(3):
        ids = np.arange(2.0) + 2 * i
        member = TensorDict({"id": ids, "n": {"row": ids[:, None].repeat(i + 1, 1)}, f"own{i}": ids * 2}, [2])
        members.append(member.set("self", member) if cyclic else member)
    return rushlight.lazy_stack(members, dim)


def assert_elements(td, ids, scale=1):
    assert td.batch_size == ids.shape
    for index in np.ndindex(*ids.shape):
        element, number = td[index], float(ids[index])
        member = int(number) // 2
        assert set(element.keys()) - {"self"} == {"id", "n", f"own{member}"}
        assert element["n", "row"].tolist() == [number * scale] * (member + 1)
        assert element[f"own{member}"].item() == number * 2 * scale


MOVES = {
    "slice": lambda x: x[1:],
    "column": lambda x: x[:, 1],
    "list": lambda x: x[[1, 0, 1]],
    "list of columns": lambda x: x[:, [1, 0]],
    "pairs": lambda x: x[[0, 1], [1, 0]],
    "mask": lambda x: x[torch.arange(6).view(*x.shape) % 4 > 0],
    "new axes": lambda x: x[None, :, None],
    "split": lambda x: x.split(1, 1)[1],
    "unbind": lambda x: x.unbind(0)[1],
    "expand": lambda x: x.expand(2, *x.shape),
    "reshape": lambda x: x.reshape(-1),
    "permute": lambda x: x.permute(1, 0),
    "flip": lambda x: x.flip([0, 1]),
    "roll": lambda x: x.roll(1, 0),
    "repeat": lambda x: x.repeat(2, 1),
    "gather": lambda x: x.gather(0, torch.ones(1, x.shape[1], dtype=torch.long)),
    "cat": lambda x: torch.cat([x, x], 0),
    "stack": lambda x: torch.stack([x, x], 1),
    "clone": lambda x: x.clone(),
    "pickle": lambda x: pickle.loads(pickle.dumps(x)),
    "deepcopy": copy.deepcopy,
}


@pytest.mark.parametrize("name", MOVES)
@pytest.mark.parametrize("dim", [0, 1])
def test_a_ragged_stack_keeps_every_entry(name, dim):
    for cyclic in (False, True):
        stack = ragged(dim, cyclic)
        ids = MOVES[name](torch.from_dlpack(stack["id"]))
        assert_elements(MOVES[name](stack), ids)
        assert_elements(MOVES[name](TensorDict({"inner": stack}, stack.batch_size))["inner"], ids)


@pytest.mark.parametrize("dim", [0, 1])
@pytest.mark.parametrize("cyclic", [False, True])
def test_the_values_of_a_ragged_stack(dim, cyclic, tmp_path):
    stack = ragged(dim, cyclic)
    ids, parent = np.array(stack["id"]), TensorDict({"inner": stack}, stack.batch_size)
    for tripled in (stack * 3, stack + stack * 2, stack.apply(lambda x: x * 3), (parent * 3)["inner"]):
        assert_elements(tripled, ids, 3)
    for same in (stack.memmap(tmp_path / "stack"), stack.consolidate(), parent.exclude(("inner", "x"))["inner"]):
        assert_elements(same, ids)
    assert (stack == stack).all() and stack.has_cycle() == cyclic and stack.sum(reduce=True) == 45 + 1 + 10 + 27
    assert stack.get_item_shape(("n", "row")) == (*ids.shape, -1)
    assert_elements(stack.update(stack * 2), ids, 2)
    stack[:] = stack * 2
    parent.transpose(0, 1).mul_(2)
    assert_elements(stack, ids, 8)


def test_what_needs_a_dense_form_is_refused():
    stack = ragged(0)
    for call in (stack.to_dict, lambda: stack.sum(0), lambda: stack.pad([1, 1]), lambda: stack * np.ones((3, 2))):
        with pytest.raises(rushlight.UnsupportedError, match="differ"):
            call()
    with pytest.raises(rushlight.Error, match=r"'row' has the shapes \[2, 1\] and \[2, 2\]"):
        stack["n", "row"]
    with pytest.raises(rushlight.Error, match="two different ways"):
        TensorDict({}, [3, 2]).update(stack)


def test_a_write_to_some_members_leaves_the_others():
    stack = rushlight.lazy_stack([TensorDict(a=1.0, n={"x": 1}), TensorDict()])
    stack[1] = TensorDict(a=2.0)
    stack["n", "y"] = [3, 4]
    assert stack["a"].tolist() == [1, 2] and stack[0]["n"].keys() == ["x", "y"] and stack[1]["n"].keys() == ["y"]


def test_members_of_different_batch_sizes():
    stack = rushlight.lazy_stack([TensorDict({"a": np.ones(length)}, [length]) for length in (2, 5)])
    assert stack.batch_size == (2, -1) and (stack + 1)[[1, 0]][0]["a"].tolist() == [2] * 5
    assert stack[:, 0]["a"].tolist() == [1, 1] and rushlight.cat([stack, stack]).batch_size == (4, -1)
    with pytest.raises(rushlight.UnsupportedError, match="differ"):
        stack.reshape(-1)


@rushlight.tensorclass
class Step:
    obs: rushlight.Tensor
    label: str = "none"
    following: "Step" = None
    tags: tuple = dataclasses.field(default_factory=lambda: ("new",))

    def total(self):
        return self.obs.sum().item()


def test_a_tensorclass(tmp_path):
    step = Step(rushlight.ones(4, 2), batch_size=[4])
    assert (step.label, step.following, step.tags) == ("none", None, ("new",)) and rushlight.is_tensorclass(step)
    step.following = step
    kept = [
        step.clone(),
        step.memmap(tmp_path / "step"),
        pickle.loads(pickle.dumps(step)),
        rushlight.cat(step.split(2)),
    ]
    for each in [*kept, TensorDict({"step": step}, [4])[:]["step"]]:
        assert type(each) is Step and each.following is each and each.total() == 8
    assert (step * 2)[0].following.total() == 4 and type(step.to_tensordict()) is TensorDict
    with pytest.raises(AttributeError, match="no field 'other'"):
        step.other = 1
    with pytest.raises(TypeError, match="'obs'"):
        Step(batch_size=[])


def test_the_options_of_a_tensorclass():
    class Frozen(rushlight.TensorClass["nocast"], frozen=True):
        count: int

    assert type(Frozen(3).count) is int and Frozen.from_tensordict(TensorDict(count=2)).count == 2
    with pytest.raises(rushlight.Error, match="locked"):
        Frozen(3).count = 4


def test_wrapped_values_come_back_wrapped():
    td = TensorDict({"number": NonTensorData(3), "each": NonTensorStack(1, 1), "plain": "x", "list": ["p", "p"]}, [2])
    assert (td["number"], td["each"], td.get("plain"), td["list"], td[1]["list"]) == (3, [1, 1], "x", ["p", "p"], "p")
    both = rushlight.stack([td, td.replace(number=NonTensorData(4))])
    assert both.get("number").tolist() == [[3, 3], [4, 4]] and isinstance(td[0].get("each"), NonTensorData)


def test_functions_take_tensordicts():
    td = TensorDict(a=np.arange(4.0), batch_size=[4])
    for library in (rushlight, torch):
        chosen = library.where(torch.arange(4) < 2, library.full_like(td, 9), library.flip(td, [0]))
        assert library.split(chosen, 3)[0]["a"].tolist() == [9, 9, 1]


def test_losses_and_gradients_of_tensordicts():
    td = TensorDict({"n": {"a": rushlight.tensor([1.0, 3.0])}}, [2]).requires_grad_()
    loss = rushlight.nn.functional.mse_loss(td, td.detach() * 0)
    assert loss["n", "a"].item() == 5 and rushlight.autograd.grad(loss, td)["n", "a"].tolist() == [1, 3]


def test_pad_sequence_and_merging():
    for side in ("left", "right"):
        rows = [{"a": torch.arange(length) + 1.0, "word": str(length)} for length in (1, 3)]
        ours, theirs = (
            library.pad_sequence([library.TensorDict(row) for row in rows], return_mask=True, padding_side=side)
            for library in (rushlight, tensordict)
        )
        assert all(ours[key].tolist() == theirs[key].tolist() for key in ("a", ("masks", "a"))) and ours["word"] == [
            "1",
            "3",
        ]
    merged = rushlight.merge_tensordicts(TensorDict(a=1, b=2), TensorDict(b=3, c=4))
    assert merged.to_dict(convert_tensors=True) == {"a": 1, "b": 2, "c": 4}


@pytest.mark.parametrize("seed", range(30))
def test_random_edits_keep_the_order_and_free_what_is_unreachable(seed):
    rng = random.Random(seed)
    count = rng.choice([3, 6, 12])
    arrays = [np.zeros(1) for _ in range(count)]
    held = {i: TensorDict(x=array) for i, array in enumerate(arrays)}
    alive, model = [weakref.ref(array) for array in arrays], [{"x": None} for _ in arrays]
    del arrays
    while held:
        at, other = rng.choice(list(held)), rng.choice(list(held))
        key, new, chance = str(rng.randrange(rng.choice([2, 14]))), str(rng.randrange(14)), rng.random()
        if chance < 0.35:
            held[at][key], model[at][key] = held[other], other
            if chance < 0.2:
                held[other][new], model[other][new] = held[at], at
        elif chance < 0.45 and key in model[at] and new not in model[at]:
            held[at].rename_key_(key, new)
            model[at][new] = model[at].pop(key)
        elif chance < 0.96 and len(model[at]) > 1:
            key = rng.choice(list(model[at])[1:])
            del held[at][key], model[at][key]
        assert held[at].keys() == list(model[at])
        if chance >= 0.96:
            del held[at]
        reached = list(held)
        for node in reached:
            reached += {target for target in model[node].values() if target is not None} - set(reached)
        assert {i for i in range(count) if alive[i]() is not None} == set(reached)


@tensordict.tensorclass
class Theirs:
    x: torch.Tensor
    word: str


@pytest.mark.filterwarnings("ignore")
def test_every_kind_of_folder(tmp_path):
    base = tensordict.TensorDict(a=torch.arange(6).view(3, 2), batch_size=[3, 2])
    entries = {
        "class": Theirs(torch.ones(2), "hi", batch_size=[2]),
        "meta": tensordict.MetaData[str]("note"),
        "numbers": tensordict.NonTensorData({"NaN": [-math.inf, math.nan, 'a "Infinity']}),
        "words": tensordict.NonTensorStack("a", "a"),
        "named": tensordict.TensorDict({}, [2], names=["time"]),
        "view": base._get_sub_tensordict((slice(1, None), 1)),
        "picked": base._get_sub_tensordict(([2, 0], ...)),
        "nested": {"rows": torch.nested.nested_tensor([torch.ones(1), torch.zeros(3)])},
        "smaller": torch.ones(2, 9),
    }
    for key, value in [*entries.items(), ("smaller", torch.zeros(2))]:
        tensordict.TensorDict({key: value}, [2]).memmap(tmp_path / key)
    td = {key: TensorDict.load_memmap(tmp_path / key)[key] for key in entries}
    assert (td["class"]["word"], td["meta"], td["words"], td["named"].names) == ("hi", "note", ["a", "a"], ["time"])
    assert str(td["numbers"]) == str(entries["numbers"].data) and td["smaller"].tolist() == [0, 0]
    assert td["view"]["a"].tolist() == [3, 5] and td["picked"]["a"].tolist() == [[4, 5], [0, 1]]
    assert [row["rows"].tolist() for row in td["nested"]] == [[1], [0, 0, 0]]


def test_a_mapped_likeness_takes_no_room(tmp_path):
    huge = TensorDict(a=np.ones(1024, np.float32)).expand(1 << 24).memmap_like(tmp_path / "td")
    huge[-1] = 3
    assert huge[[0, -1]]["a"][:, 0].tolist() == [0, 3] and (tmp_path / "td" / "a.memmap").stat().st_blocks < 4096
