"""Write the C++ function and method of each operator in the table. Rushlight's API and libtorch's stand-in share them.

Usage, with the built package on the path: generate_operators.py [--check]

The table says which operators there are. It merges overloads, so the C++ signatures come from PyTorch's schemas, which
also say what is a method. An overload is written only if the table takes its arguments.
"""

import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torchgen
import yaml

import rushlight
from rushlight import _core

ROOT = Path(__file__).parents[1]
HEADER = "// Written by scripts/generate_operators.py from the operator table. Don't edit it.\n"

# For each type of a schema: that of a C++ parameter, and a value with which to ask the table about an overload.
TENSOR = rushlight.ones(1)
TYPES: dict[str, tuple[str, Any]] = {
    "Tensor": ("const Tensor&", TENSOR),
    "Tensor?": ("const std::optional<Tensor>&", TENSOR),
    "Tensor[]": ("ArrayRef<Tensor>", [TENSOR]),
    "Tensor?[]": ("ArrayRef<std::optional<Tensor>>", [TENSOR]),
    "Scalar": ("const Scalar&", 1.0),
    "Scalar?": ("const std::optional<Scalar>&", 1.0),
    "Scalar[]": ("ArrayRef<Scalar>", [1.0]),
    "int": ("int64_t", 1),
    "Dimension": ("int", 1),
    "int?": ("std::optional<int64_t>", 1),
    "int[]": ("IntArrayRef", [1]),
    "int[]?": ("OptionalIntArrayRef", [1]),
    "float": ("double", 1.0),
    "float?": ("std::optional<double>", 1.0),
    "float[]?": ("std::optional<ArrayRef<double>>", [1.0]),
    "bool": ("bool", False),
    "bool?": ("std::optional<bool>", False),
    "bool[]": ("ArrayRef<bool>", [False]),
    "str": ("std::string_view", ""),
    "str?": ("std::optional<std::string_view>", ""),
    "ScalarType": ("ScalarType", 6),
    "ScalarType?": ("std::optional<ScalarType>", 6),
    "MemoryFormat": ("MemoryFormat", 0),
    "MemoryFormat?": ("std::optional<MemoryFormat>", 0),
    "Device": ("const Device&", "cpu"),
    "Device?": ("const std::optional<Device>&", None),
    "Generator?": ("std::nullopt_t", None),
    "TensorOptions": ("const TensorOptions&", None),
}
RESULTS = {"Tensor": "Tensor", "Tensor[]": "std::vector<Tensor>", "Scalar": "Scalar", "ScalarType": "ScalarType"}
RESULTS |= {"int": "int64_t", "float": "double", "bool": "bool"}
DEFAULTS = {"True": "true", "False": "false", "Mean": "1", "contiguous_format": "MemoryFormat::Contiguous"}
DEFAULTS |= {"long": "ScalarType{4}"}
OPTIONS = re.compile(r"ScalarType\? dtype=(\w+), Layout\? layout=\w+, Device\? device=\w+, bool\? pin_memory=\w+")
# Without these, the 0 in `x.var(0)` would be taken for `unbiased=false`.
BY_DIMENSION = [
    {"func": "std(Tensor self, Dimension dim) -> Tensor", "variants": "function, method"},
    {"func": "var(Tensor self, Dimension dim) -> Tensor", "variants": "function, method"},
    {"func": "std_mean(Tensor self, Dimension dim) -> (Tensor, Tensor)"},
    {"func": "var_mean(Tensor self, Dimension dim) -> (Tensor, Tensor)"},
]

ARITHMETIC = {"+": "add", "-": "sub", "*": "mul", "/": "div", "%": "remainder"}
ARITHMETIC |= {"&": "bitwise_and", "|": "bitwise_or", "^": "bitwise_xor"}
# Each comparison, and what it becomes when its sides are swapped.
COMPARISONS = {"==": "eq eq", "!=": "ne ne", "<": "lt gt", "<=": "le ge", ">": "gt lt", ">=": "ge le"}


@dataclass(frozen=True)
class Parameter:
    name: str
    type: str
    default: str | None
    is_keyword: bool
    is_written: bool

    def declaration(self) -> str:
        return f"{TYPES[self.type][0]} {self.name}" + ("" if self.default is None else f" = {self.cpp_default()}")

    def cpp_default(self) -> str:
        assert self.default is not None
        if self.default == "None":
            return "{}" if self.type in ("TensorOptions", "Tensor?") else "std::nullopt"
        return DEFAULTS.get(self.default, self.default.translate(str.maketrans("[]'", '{}"')))

    def argument(self) -> str:
        return f'{{"{self.name}", {self.name}}}' if self.is_keyword else self.name


@dataclass(frozen=True)
class Overload:
    name: str
    parameters: list[Parameter]
    results: list[str]
    variants: str

    @property
    def destinations(self) -> list[Parameter]:
        """The parameters of an `out=` form."""
        return [parameter for parameter in self.parameters if parameter.is_keyword and parameter.is_written]

    @property
    def result(self) -> str:
        """Its C++ type."""
        results = [RESULTS[result] for result in self.results] or ["void"]
        return results[0] if len(results) == 1 else f"std::tuple<{', '.join(results)}>"


def plain(schema_type: str) -> str:
    """A type without its aliasing, the length of a list, or `Sym`."""
    return re.sub(r"\(.*\)|\d", "", schema_type).replace("SymInt", "int").replace("SymBool", "bool")


def parse(entry: dict[str, Any]) -> Overload:
    match = re.fullmatch(r"(\w+)[.\w]*\((.*)\) -> (.*)", OPTIONS.sub("TensorOptions options=\\1", entry["func"]))
    assert match, entry["func"]
    name, listed, results = match.groups()
    parameters: list[Parameter] = []
    is_keyword = False
    for text in filter(None, re.split(r", (?![^\[]*\])", listed)):
        if text == "*":
            is_keyword = True
            continue
        declaration, _, default = text.partition("=")
        schema_type, parameter = declaration.rsplit(" ", 1)
        keeps_default = default and parameter not in entry.get("cpp_no_default_args", [])
        parameters.append(
            Parameter(parameter, plain(schema_type), default if keeps_default else None, is_keyword, "!" in schema_type)
        )
    returned = [plain(re.sub(r" \w+$", "", text)) for text in re.sub(r"^\((.*)\)$", r"\1", results).split(", ") if text]
    return Overload(name, parameters, returned, entry.get("variants", "function"))


def is_in_table(overload: Overload) -> bool:
    """Whether the table has an overload for such arguments. What it then makes of their values doesn't matter."""
    if any(parameter.type not in TYPES for parameter in overload.parameters) or set(overload.results) - set(RESULTS):
        return False

    def example(parameter: Parameter) -> Any:
        return TENSOR.clone() if parameter.type == "Tensor" else TYPES[parameter.type][1]

    keywords = {parameter.name: example(parameter) for parameter in overload.parameters if parameter.is_keyword}
    if keywords.pop("options", False) is None:
        keywords = {"dtype": 6, **keywords}
    if len(overload.destinations) == 1:
        keywords["out"] = keywords.pop(overload.destinations[0].name)
    positional = [example(parameter) for parameter in overload.parameters if not parameter.is_keyword]
    try:
        _core.call_operator(f"aten::{overload.name}", *positional, **keywords)
    except rushlight.Error as error:
        return not re.search(r"these arguments are unsupported|the operator \S+ is unsupported", str(error))
    return True


def declarations(parameters: list[Parameter]) -> str:
    """In C++, a parameter has a default only if all those after it have one."""
    required = max((i for i, parameter in enumerate(parameters) if parameter.default is None), default=0)
    return ", ".join((p if i >= required else replace(p, default=None)).declaration() for i, p in enumerate(parameters))


def definition(overload: Overload, name: str, parameters: list[Parameter], qualifier: str = "") -> str:
    arguments = [parameter.argument() for parameter in overload.parameters]
    if len(overload.destinations) == 1:
        arguments[-1] = f'{{"out", {overload.destinations[0].name}}}'
    call = f'"aten::{overload.name}", {{{", ".join(arguments)}}}'
    written = next((parameter.name for parameter in parameters + overload.parameters if parameter.is_written), None)
    if overload.results == ["Tensor"] and written and (overload.name.endswith("_") or overload.destinations):
        result, body = "Tensor&", f"detail::call_on({written}, {call})"
    else:
        result, body = overload.result, f"detail::call<{overload.result}>({call})"
    return f"{result} {name}({declarations(parameters)}){qualifier} {{ return {body}; }}"


def function(overload: Overload, prefix: str = "") -> str:
    """An `out=` form has its destinations first, and `_out` after its name."""
    inputs = [parameter for parameter in overload.parameters if parameter not in overload.destinations]
    name = overload.name.removeprefix(prefix) + ("_out" if overload.destinations else "")
    return "RUSH_FUNCTION " + definition(overload, name, overload.destinations + inputs)


def method(overload: Overload) -> str:
    bound = [replace(p, name="self()") if p.name == "self" else p for p in overload.parameters]
    others = [parameter for parameter in bound if parameter.name != "self()"]
    return "  " + definition(replace(overload, parameters=bound), overload.name, others, " const")


def symbols() -> Iterator[str]:
    """C++'s own operators on tensors."""

    def binary(symbol: str, a: str, b: str, body: str) -> str:
        return f"RUSH_FUNCTION Tensor operator{symbol}(const {a}& a, const {b}& b) {{ return {body}; }}"

    reversals = {name: f"b.{name}(a)" for name in ARITHMETIC.values()}
    reversals |= {name: f"full_like(b, a).{name}_(b)" for name in ("sub", "div", "remainder")}
    reversals |= {names.split()[0]: f"b.{names.split()[1]}(a)" for names in COMPARISONS.values()}
    for symbol, names in (ARITHMETIC | COMPARISONS).items():
        name = names.split()[0]
        yield binary(symbol, "Tensor", "Tensor", f"a.{name}(b)")
        yield binary(symbol, "Tensor", "Scalar", f"a.{name}(b)")
        yield binary(symbol, "Scalar", "Tensor", reversals[name])


def compound_assignments() -> Iterator[str]:
    for symbol, name in ARITHMETIC.items():
        for other in ("Tensor", "Scalar"):
            yield f"  Tensor& operator{symbol}=(const {other}& other) const {{ return {name}_(other); }}"


def files() -> dict[str, str]:
    entries = Path(torchgen.__file__).parent / "packaged/ATen/native/native_functions.yaml"
    declared = map(parse, yaml.load(entries.read_text(), yaml.CSafeLoader) + BY_DIMENSION)
    overloads = sorted(filter(is_in_table, declared), key=lambda overload: overload.name)
    functions = [overload for overload in overloads if "function" in overload.variants]
    methods = [method(overload) for overload in overloads if "method" in overload.variants]
    namespaces = []
    for namespace in ("fft", "linalg", "special"):
        members = [function(f, f"{namespace}_") for f in functions if f.name.startswith(f"{namespace}_")]
        namespaces += [f"namespace {namespace} {{", *members, f"}}  // namespace {namespace}"]
    arguments = [re.sub(r"^const |&$", "", cpp_type) for cpp_type, _ in TYPES.values()]
    results = sorted({overload.result for overload in overloads})
    lines = {
        "include/rushlight/core/operator_types.inc": [
            *map("RUSH_ARGUMENT({})".format, arguments),
            *map("RUSH_RESULT({})".format, results),
        ],
        "include/rushlight/core/tensor_methods.inc": [*methods, *compound_assignments()],
        "include/rushlight/ops/operators.inc": [*map(function, functions), *symbols()],
        "libtorch/include/rushlight/libtorch/namespaces.inc": namespaces,
    }
    return {path: HEADER + "\n".join(dict.fromkeys(text)) + "\n" for path, text in lines.items()}


def main(arguments: list[str]) -> str | None:
    for path, text in files().items():
        if "--check" not in arguments:
            (ROOT / path).write_text(text)
        elif (ROOT / path).read_text() != text:
            return f"{path} is out of date. Run scripts/generate_operators.py"
    return None


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
