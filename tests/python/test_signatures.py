"""Each name that we share with `torch`, its tensors and its modules of functions takes the same arguments."""

import ast
import functools
import inspect
import re

import pytest
import torch

import rushlight
import stubs
from rushlight import _methods, _operators
from signatures import POSITIONAL, Parameter, differences

MODULES = "linalg fft special autograd cuda distributions nn.functional nn.init".split()
# These mean something else here: a model's file, a trace of a function, and the operator.
OUR_OWN = {"load", "trace", "Tensor.index"}
# PyTorch takes more arguments than we do, or takes them in a further order.
LACKING = {
    *"add sub addbmm addcdiv addcmul addmm addmv addmv_ addr baddbmm".split(),  # Deprecated: the factors come first.
    *"save view_copy result_type Tensor.new Tensor.pin_memory Tensor.set_ Tensor.to_dense".split(),
}
# The stub promises calls that PyTorch itself refuses. Each has an example.
WRONG_STUBS = {
    "from_numpy": "T.from_numpy(ndarray=x.numpy())",
    "full": "T.full([1], 1, names=None)",
    "linspace": "T.linspace(0, 1)",
    "logspace": "T.logspace(0, 1)",
    "set_num_threads": "T.set_num_threads(num=1)",
    "tensor": "T.tensor([1], None, 'cpu')",
    "Tensor.contiguous": "x.contiguous(T.contiguous_format)",
    "Tensor.new_ones": "x.new_ones([1], T.int)",
    "Tensor.new_tensor": "x.new_tensor([1], pin_memory=False)",
    "Tensor.requires_grad_": "x.requires_grad_(mode=True)",
    "nn.functional.gelu": "F.gelu(x, 'tanh')",
    "nn.functional.one_hot": "F.one_hot(tensor=x.long())",
    "nn.functional.scaled_dot_product_attention": "F.scaled_dot_product_attention(x, x, x, None, 0, False, 1)",
}
# Defaults that are spelled otherwise there, and mean the same, and those that the stub leaves out.
SAME_DEFAULTS = re.compile(
    r"pin_memory is None, not False|stride is None, not \(\)|is 0, not 'valid'|not Ellipsis$|device is <.*, not None"
)
# They adapt a few arguments, and pass all to the operator.
FORWARDERS = {"Tensor.to", "Tensor.view"}
SCHEMA_PARAMETER = re.compile(r"(.*?) (\w+)(?:=(.*))?")


def find(library, path):
    return functools.reduce(lambda owner, name: getattr(owner, name, None), path.split("."), library)


def shared_names():
    paths = [
        f"{owner}.{name}".lstrip(".")
        for owner in ["", "Tensor", *MODULES]
        for name in dir(find(torch, owner) if owner else torch)
        if not name.startswith("_")
    ]
    shared = [path for path in paths if find(rushlight, path) is not None]
    return [path for path in shared if not inspect.ismodule(find(torch, path)) and path not in OUR_OWN]


def from_schema(schema, subject):
    """The signatures under which Python takes an overload of an operator, whose `self` is called `subject`."""
    parameters, kind = [], Parameter.POSITIONAL_OR_KEYWORD
    listed = schema[schema.index("(") + 1 : schema.rindex(") -> ")]
    for text in re.split(r", (?![^[(]*[])])", listed):
        if text == "*":
            kind = Parameter.KEYWORD_ONLY
            continue
        type_name, name, default = SCHEMA_PARAMETER.fullmatch(text).groups()
        name = subject if name == "self" else name + "_" * (name == "from")
        default = Parameter.empty if default is None else ast.literal_eval(default)
        parameters.append(Parameter(name, kind, default=default, annotation=type_name))
    # The wrapper of every operator takes these two.
    extra = [
        Parameter(name, Parameter.KEYWORD_ONLY, default=x) for name, x in [("out", None), ("requires_grad", False)]
    ]
    extra = [each for each in extra if all(each.name != other.name for other in parameters)]
    yield inspect.Signature(parameters + extra, __validate_parameters__=False)
    last = sum(each.kind in POSITIONAL for each in parameters) - 1
    if last in (0, 1) and "[" in parameters[last].annotation:
        parameters[last] = Parameter(parameters[last].name, Parameter.VAR_POSITIONAL)
        yield inspect.Signature(parameters + extra, __validate_parameters__=False)


def our_overloads(path):
    function = find(rushlight, path)
    if path in FORWARDERS:
        function = _operators.function(function.__name__)
    if (function.__doc__ or "").startswith("aten::"):
        names = ["self"] if path.startswith("Tensor.") else ["self", "input"]
        return [
            each for schema in function.__doc__.splitlines() for name in names for each in from_schema(schema, name)
        ]
    if type(function).__name__.startswith("nb_"):  # nanobind gives its signatures as text, and the defaults apart.
        texts = [re.sub(r"\\(\d)", lambda n, d=d: repr(d[int(n[1])]), text) for text, _, d in function.__nb_signature__]
        return [stubs.read_signature(ast.parse(f"{text}: ...").body[0].args) for text in texts]
    return [inspect.signature(function)]


def closest(own, wanted):
    """Two of our overloads may stand for one whose last argument is optional."""

    def compare(theirs):
        return min(([line for line in differences(x, theirs) if not SAME_DEFAULTS.search(line)] for x in own), key=len)

    *first, last = list(wanted.parameters.values()) or [None]
    if (found := compare(wanted)) and last is not None and last.default is not Parameter.empty:
        forms = [first, [*first, last.replace(default=Parameter.empty)]]
        is_split = len(own) > 1 and not any(compare(inspect.Signature(x, __validate_parameters__=False)) for x in forms)
        return [] if is_split else found
    return found


def differences_of(path):
    ours, theirs = find(rushlight, path), find(torch, path)
    if not callable(theirs):
        return ["it isn't callable there"] if callable(ours) else []
    if inspect.isclass(theirs):
        is_made_by_users = inspect.isfunction(theirs.__init__) and path != "autograd.Function"
        return differences(ours, theirs) if is_made_by_users else []
    if isinstance(theirs, torch._ops.OpOverloadPacket):  # It is the operator in both.
        return []
    own = our_overloads(path)
    return [line for overload in stubs.overloads(theirs) for line in closest(own, overload)]


def test_shared_names_take_the_same_arguments():
    found = {path: lines for path in shared_names() if (lines := differences_of(path))}
    excused = LACKING | WRONG_STUBS.keys()
    assert {path: lines for path, lines in found.items() if path not in excused} == {}
    assert found.keys() == excused
    assert len(shared_names()) >= 1450


@pytest.mark.parametrize("call", WRONG_STUBS.values())
def test_pytorch_refuses_what_its_stub_wrongly_promises(call):
    with pytest.raises(TypeError):
        eval(call, {"T": torch, "F": torch.nn.functional, "x": torch.ones(1, 1)})


@pytest.mark.parametrize("module", ["nn.functional", "nn.init", "linalg", "fft", "special"])
def test_whole_modules_are_offered(module):
    """Apart from float8 products, PyTorch's helpers for itself, and the deprecated names in `init`."""
    theirs = find(torch, module)
    helpers = "assert_int_or_pair|boolean_dispatch|.*torch_function.*|scaled.*_mm"
    absent = [
        name
        for name, value in vars(theirs).items()
        if inspect.isroutine(value) and (value.__module__ or "").startswith("torch") and name[0] != "_"
        if name not in dir(find(rushlight, module)) and not re.fullmatch(helpers, name)
    ]
    assert absent == [] or (module == "nn.init" and all(hasattr(theirs, name + "_") for name in absent))


def test_the_class_has_each_method_before_its_first_use():
    listed = {*_methods._OTHERS, *(name + end for name in _methods._WITH_IN_PLACE_FORMS for end in ("", "_"))}
    operators = {name for name in dir(torch.Tensor) if name[0] != "_" and _operators.method(name)}
    assert listed == {name for name in operators if getattr(rushlight.Tensor, name) is _operators.method(name)}


def test_no_function_is_an_operator_by_its_name_alone():
    functional = rushlight.nn.functional
    assert [
        name for name in vars(torch.nn.functional) if name not in vars(functional) and hasattr(functional, name)
    ] == []
    assert functional.addmm is rushlight.addmm
    with pytest.raises(AttributeError, match="scaled_mm"):
        _ = functional.scaled_mm


@pytest.mark.parametrize(
    "ours, message",
    [
        (lambda a, b=1, *, c=None, extra=0: 0, None),
        (lambda a, b=2, *, c=None: 0, "the default of b is 2, not 1"),
        (lambda a, b=True, *, c=None: 0, "the default of b is True, not 1"),
        (lambda a, c=None, b=1: 0, "b isn't at position 1"),
        (lambda a, b=1, **options: 0, "c is missing"),
        (lambda a, /, b=1, *, c=None: 0, "a can't be passed by name"),
        (lambda a, b=1, *, c=None, d: 0, "d is required, and they have no such parameter"),
    ],
)
def test_the_comparison_sees_each_kind_of_difference(ours, message):
    assert differences(ours, lambda a, b=1, *, c=None: 0) == [message] * (message is not None)
