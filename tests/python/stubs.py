"""The signatures of PyTorch's built-in functions and methods, which only its stub files give."""

import ast
import collections
import functools
import inspect
from pathlib import Path

import torch

from signatures import Parameter, signature_of

STUBS = Path(torch.__file__).parent / "_C"
UNKNOWN = ...  # A default that the stub doesn't spell out.


def default_of(node):
    try:
        return Parameter.empty if node is None else ast.literal_eval(node)
    except ValueError:
        return UNKNOWN


def read_signature(arguments):
    positional = [*arguments.posonlyargs, *arguments.args]
    defaults = [None] * (len(positional) - len(arguments.defaults)) + arguments.defaults
    groups = [
        (Parameter.POSITIONAL_OR_KEYWORD, zip(positional, defaults)),
        (Parameter.VAR_POSITIONAL, [(arguments.vararg, None)] if arguments.vararg else []),
        (Parameter.KEYWORD_ONLY, zip(arguments.kwonlyargs, arguments.kw_defaults)),
    ]
    parameters = [
        Parameter(each.arg, kind, default=default_of(default), annotation=ast.unparse(each.annotation or each))
        for kind, group in groups
        for each, default in group
    ]
    return inspect.Signature(parameters, __validate_parameters__=False)


@functools.cache
def read_stub(file, class_name=None):
    body = ast.parse((STUBS / file).read_text()).body
    if class_name is not None:
        body = next(node.body for node in body if getattr(node, "name", None) == class_name)
    found = collections.defaultdict(list)
    for node in body:
        if isinstance(node, ast.FunctionDef):
            found[node.name].append(read_signature(node.args))
    return found


def overloads(function):
    """The signatures of one of PyTorch's functions or unbound methods. There are none if nothing gives them."""
    if inspect.ismethoddescriptor(function):
        return read_stub("__init__.pyi", "TensorBase").get(function.__name__, [])
    if not inspect.isbuiltin(function):
        return [signature_of(function)]
    file = "_nn.pyi" if function.__module__ == "torch._C._nn" else "_VariableFunctions.pyi"
    if found := read_stub(file).get(function.__name__):
        return found
    # The stubs leave out `linalg`, `fft` and `special`, whose functions take just what their schemas say.
    schemas = torch._C._jit_get_schemas_for_operator(f"aten::{function.__name__}")
    return [from_schema(schema) for schema in schemas if not any(each.is_out for each in schema.arguments)]


def from_schema(schema):
    parameters = [
        Parameter(
            "input" if each.name == "self" else each.name,
            Parameter.KEYWORD_ONLY if each.kwarg_only else Parameter.POSITIONAL_OR_KEYWORD,
            default=each.default_value if each.has_default_value() else Parameter.empty,
        )
        for each in schema.arguments
    ]
    return inspect.Signature(parameters, __validate_parameters__=False)
