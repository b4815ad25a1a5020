"""Turns a layer's `forward` into the TorchScript that runs it, compiles it into a model and saves it.

Whatever the layer's settings decide is decided here: branches on them are taken, loops over them are unrolled, and this
package's helpers are inlined. What is left is written as archives have it, with one operator in each call and a new
variable for each assignment. This knows only the Python that the built-in layers use. `rushlight.script` compiles any
module, but for fixed children and with PyTorch at hand, and a layer can count on neither.
"""

import ast
import builtins
import functools
import inspect
import itertools
import operator
import re
import textwrap
from collections.abc import Callable
from typing import Any

from ..._core import Module, Tensor
from ..._module_tree import Role
from ._terms import Operator, Term, UntranslatableError, either_type, is_plain, known, literal, type_text, without_none

Scope = dict[str, Term]

_RESULT, _RAISED = "return", "raise"  # No variable has these names.
_OPERATORS: dict[type, tuple[str | None, Callable[..., Any]]] = {
    ast.Add: ("add", operator.add),
    ast.Sub: ("sub", operator.sub),
    ast.Mult: ("mul", operator.mul),
    ast.Div: ("div", operator.truediv),
    ast.FloorDiv: ("floordiv", operator.floordiv),
    ast.Mod: ("remainder", operator.mod),
    ast.Pow: ("pow", operator.pow),
    ast.USub: ("neg", operator.neg),
    ast.Not: ("__not__", operator.not_),
    ast.Eq: ("eq", operator.eq),
    ast.NotEq: ("ne", operator.ne),
    ast.Lt: ("lt", operator.lt),
    ast.LtE: ("le", operator.le),
    ast.Gt: ("gt", operator.gt),
    ast.GtE: ("ge", operator.ge),
    ast.Is: (None, operator.is_),
    ast.IsNot: (None, operator.is_not),
    ast.In: (None, lambda item, items: item in items),
    ast.BitOr: (None, operator.or_),
    ast.Subscript: ("__getitem__", operator.getitem),
}


def translate(layer: Module, forward: Callable[..., Any]) -> str:
    definition, translator = _definition_of(forward), _Translator(forward)
    defaults = inspect.signature(forward).parameters
    scope, heads = {"self": Term("self", layer)}, ["self"]
    for parameter in definition.args.args[1:]:
        assert parameter.annotation is not None
        name, default = parameter.arg, defaults[parameter.arg].default
        scope[name] = Term(name, type=type_text(parameter.annotation))
        heads.append(f"{name}: {scope[name].type}{'' if default is inspect.Parameter.empty else f'={default}'}")
    result = translator.result_of(definition, scope)
    assert definition.returns is not None
    result_type = type_text(definition.returns).replace("Any", result.type)
    body = "".join(f"\n  {line}" for line in [*translator.lines, f"return {result.text}"])
    return f"def forward({', '.join(heads)}) -> {result_type}:{body}"


def _result_type_of(module: Module) -> str:
    """A module with no code is taken to give a tensor."""
    declared = re.search(" -> (.*):", module._core_code())
    return declared[1] if declared else "Tensor"


def _package_of(function: Any) -> str:
    return str(getattr(function, "__module__", ""))


def is_built_in(function: Any) -> bool:
    return _package_of(function).startswith(f"{__package__}.")


@functools.cache
def _definition_of(function: Callable[..., Any]) -> ast.FunctionDef:
    try:
        definition = ast.parse(textwrap.dedent(inspect.getsource(function))).body[0]
    except (OSError, SyntaxError) as error:
        raise UntranslatableError(error) from None
    if not isinstance(definition, ast.FunctionDef) or definition.name != function.__name__:
        raise UntranslatableError(f"the source of {function.__name__} has changed since it was imported")
    return definition


class _Translator:
    def __init__(self, function: Callable[..., Any]) -> None:
        self.lines: list[str] = []
        self.globals = function.__globals__
        self.variables = (f"_{number}" for number in itertools.count())

    def result_of(self, definition: ast.FunctionDef, scope: Scope) -> Term:
        self.run(definition.body, scope)
        if _RAISED in scope:
            raise UntranslatableError(f"{definition.name} always raises")
        return scope.get(_RESULT, known(None))

    def run(self, statements: list[ast.stmt], scope: Scope) -> None:
        for position, statement in enumerate(statements):
            match statement:
                case ast.Return(value):
                    scope[_RESULT] = self.stored(self.term(value, scope)) if value else known(None)
                case ast.Raise(ast.Call(ast.Name(), [message])):
                    self.lines.append(f"ops.prim.RaiseException({self.term(message, scope).text})")
                    scope[_RAISED] = known(None)
                case ast.Assign([target], value):
                    self.assign(target, self.term(value, scope), scope)
                case ast.Expr(value):
                    self.stored(self.term(value, scope))
                case ast.For(target, sequence, body):
                    for item in self.items_of(self.term(sequence, scope)):
                        self.assign(target, item, scope)
                        self.run(body, scope)
                case ast.If(test, body, otherwise):
                    # TorchScript returns only at the end, so what follows an early return moves into the branches.
                    returns = any(isinstance(node, ast.Return) for node in ast.walk(statement))
                    rest = statements[position + 1 :] if returns else []
                    self.branch(test, scope, *(functools.partial(self.run, arm + rest) for arm in (body, otherwise)))
                    if returns:
                        return
                case _:
                    raise NotImplementedError(ast.unparse(statement))
            if _RESULT in scope or _RAISED in scope:
                return

    def stored(self, term: Term) -> Term:
        """The same, computed now and only once."""
        if term.is_known or term.text.isidentifier():
            return term
        if term.items is not None:
            return self.sequence(term.text[0], [self.stored(item) for item in term.items])
        self.lines.append(f"{(name := next(self.variables))} = {term.text}")
        return Term(name, type=term.type)

    def assign(self, target: ast.expr, term: Term, scope: Scope) -> None:
        if isinstance(target, ast.Name):
            scope[target.id] = self.stored(term)
            return
        assert isinstance(target, ast.Tuple)
        if term.is_known or term.items is not None:
            parts = [self.stored(part) for part in term.parts()]
        else:
            parts = [Term(next(self.variables)) for _ in target.elts]
            self.lines.append(f"{', '.join(part.text for part in parts)}, = {term.text}")
        for inner, part in zip(target.elts, parts, strict=True):
            self.assign(inner, part, scope)

    def branch(self, test: ast.expr, scope: Scope, *arms: Callable[[Scope], None]) -> None:
        condition = self.term(test, scope)
        if condition.is_known:
            return arms[not condition.value](scope)
        outer, blocks, starts, ends = self.lines, [], [], []
        for holds, arm in zip((True, False), arms, strict=True):
            self.lines = []
            starts.append(scope | self.refinements(test, holds, scope))
            ends.append(dict(starts[-1]))
            arm(ends[-1])
            blocks.append(self.lines)
        self.lines = outer
        for raising, guard in enumerate((condition.text, f"torch.__not__({condition.text})")):
            if _RAISED in ends[raising]:
                outer += [f"if {guard}:", *(f"  {line}" for line in blocks[raising]), *blocks[1 - raising]]
                return scope.update(ends[1 - raising])
        for name in (name for name in ends[0] if name in ends[1]):
            if any(start.get(name) is not end[name] for start, end in zip(starts, ends, strict=True)):
                scope[name] = self.merged([end[name] for end in ends], blocks)
        for head, block in zip((f"if {condition.text}:", "else:"), blocks, strict=True):
            outer += [head, *(f"  {line}" for line in block or ["pass"])]

    def merged(self, terms: list[Term], blocks: list[list[str]]) -> Term:
        """One variable for what the two arms of a branch have given."""
        if all(term.value is None for term in terms):
            return known(None)
        name = next(self.variables)
        for term, block in zip(terms, blocks, strict=True):
            block.append(f"{name} = {term.text}")
        return Term(name, type=either_type(*(term.type for term in terms)))

    def refinements(self, test: ast.expr, holds: bool, scope: Scope) -> Scope:
        """What an arm knows about a variable that was compared with None."""
        match test:
            case ast.Compare(ast.Name(name), [ast.Is() | ast.IsNot() as kind], [ast.Constant(None)]):
                if holds == isinstance(kind, ast.Is):
                    return {name: known(None)}
                plain = without_none(scope[name].type)
                return {name: self.stored(Term(f"unchecked_cast({plain}, {scope[name].text})", type=plain))}
        return {}

    def choice(self, test: ast.expr, arms: tuple[ast.expr, ast.expr], scope: Scope) -> Term:
        def evaluate(arm: ast.expr, inner: Scope) -> None:
            inner[_RESULT] = self.term(arm, inner)

        self.branch(test, chosen := dict(scope), *(functools.partial(evaluate, arm) for arm in arms))
        return chosen[_RESULT]

    def term(self, node: ast.expr, scope: Scope) -> Term:
        match node:
            case ast.Constant(value):
                return known(value)
            case ast.Name(name):
                return scope.get(name) or known(self.globals[name] if name in self.globals else getattr(builtins, name))
            case ast.Attribute(owner, name):
                return self.attribute(self.term(owner, scope), name)
            case ast.List(items) | ast.Tuple(items):
                return self.sequence("[" if isinstance(node, ast.List) else "(", self.terms(items, scope))
            case ast.ListComp(item, [ast.comprehension(target, sequence, [])]):
                inner, made = dict(scope), []
                for each in self.items_of(self.term(sequence, scope)):
                    self.assign(target, each, inner)
                    made.append(self.term(item, inner))
                return self.sequence("[", made)
            case ast.IfExp(test, chosen, otherwise):
                return self.choice(test, (chosen, otherwise), scope)
            case ast.BoolOp(kind, [first, *others]):
                rest = ast.BoolOp(kind, others) if others[1:] else others[0]
                is_and = isinstance(kind, ast.And)
                return self.choice(first, (rest, ast.Constant(False)) if is_and else (ast.Constant(True), rest), scope)
            case ast.UnaryOp(sign, operand):
                return self.operation(sign, self.term(operand, scope))
            case ast.BinOp(left, sign, right) | ast.Compare(left, [sign], [right]):
                return self.operation(sign, self.term(left, scope), self.term(right, scope))
            case ast.Subscript(sequence, index):
                return self.operation(node, self.term(sequence, scope), self.term(index, scope))
            case ast.JoinedStr(parts):
                form = "".join(str(part.value) if isinstance(part, ast.Constant) else "{}" for part in parts)
                values = self.terms([part.value for part in parts if isinstance(part, ast.FormattedValue)], scope)
                return Term(f"torch.format({', '.join([literal(form), *(value.text for value in values)])})")
            case ast.Call(callee, arguments, keywords):
                function, args = self.term(callee, scope), self.terms(arguments, scope)
                return self.call(function, args, {str(each.arg): self.term(each.value, scope) for each in keywords})
        raise NotImplementedError(ast.unparse(node))

    def terms(self, nodes: list[ast.expr], scope: Scope) -> list[Term]:
        found: list[Term] = []
        for node in nodes:
            found += self.term(node.value, scope).parts() if isinstance(node, ast.Starred) else [self.term(node, scope)]
        return found

    def sequence(self, bracket: str, items: list[Term]) -> Term:
        if all(item.is_known for item in items):
            return known((list if bracket == "[" else tuple)(item.value for item in items))
        text, types = ", ".join(item.text for item in items), ", ".join(item.type for item in items)
        return Term(f"[{text}]" if bracket == "[" else f"({text},)", type=f"Tuple[{types}]", items=tuple(items))

    def items_of(self, sequence: Term) -> tuple[Term, ...]:
        if isinstance(sequence.value, Module):
            return tuple(self.attribute(sequence, name) for name in sequence.value._core_members(Role.CHILD))
        return sequence.parts()

    def operation(self, node: ast.AST, *operands: Term) -> Term:
        name, compute = _OPERATORS[type(node)]
        first, last = operands[0], operands[-1]
        if all(operand.is_known for operand in operands):
            return known(compute(*(operand.value for operand in operands)))
        if name is None and not first.type.startswith("Optional["):
            return known(isinstance(node, ast.IsNot))
        if name is None:
            return Term(f"torch.{'__is__' if isinstance(node, ast.Is) else '__isnot__'}({first.text}, {last.text})")
        if name == "__getitem__":
            return first.items[last.value] if first.items is not None else Term(f"({first.text})[{last.text}]")
        return Term(f"torch.{name}({', '.join(operand.text for operand in operands)})")

    def attribute(self, owner: Term, name: str) -> Term:
        if not owner.is_known:
            if name == "dtype":
                return Term(f"ops.prim.dtype({owner.text})")
            return known(functools.partial(Operator(name), owner))
        module = owner.value
        if not isinstance(module, Module) or not module._core_has_member(name) or name in vars(module):
            return known(getattr(module, name))
        if isinstance(getattr(type(module), name, None), property):
            raise UntranslatableError(f"{name} is a property")
        value = Module.__getitem__(module, name)
        text = f"{owner.text}.{name}" if name.isidentifier() else f"getattr({owner.text}, {literal(name)})"
        if isinstance(value, Tensor) or name == "training":
            return Term(text)
        return Term(text, value) if isinstance(value, Module) or is_plain(value) else known(value)

    def call(self, callee: Term, args: list[Term], kwargs: dict[str, Term]) -> Term:
        function = callee.value
        if isinstance(function, functools.partial) and isinstance(function.func, Operator):
            args = [*function.args, *args]
            function = function.func
        if isinstance(function, Operator | Module):
            texts = ", ".join([*(each.text for each in args), *(f"{key}={each.text}" for key, each in kwargs.items())])
            if isinstance(function, Operator):
                return Term(f"torch.{function.name}({texts})")
            return Term(f"{callee.text}.forward({texts})", type=_result_type_of(function))
        if function is getattr:
            return self.attribute(args[0], args[1].value)
        if function is isinstance and not args[0].is_known:
            return known(args[1].value is Tensor and args[0].type == "Tensor")
        if function is len and args[0].items is not None:
            return known(len(args[0].items))
        if function in (int, float, len) and args[0].spelling is not None:
            value = function(args[0].value) if args[0].is_known else args[0].value
            return Term(f"{function.__name__}({args[0].text})", value)
        if is_built_in(function):
            if inspect.ismethod(function):
                return self.inline(function.__func__, [Term("self", function.__self__), *args], kwargs)
            return self.inline(function, args, kwargs)
        is_pure = isinstance(getattr(function, "__self__", None), str) or _package_of(function) in ("builtins", "math")
        if not is_pure or not all(each.is_known for each in args):
            raise UntranslatableError(f"only Python can call {function!r}")
        return known(function(*(each.value for each in args)))

    def inline(self, function: Callable[..., Any], args: list[Term], kwargs: dict[str, Term]) -> Term:
        bound = inspect.signature(function).bind(*args, **kwargs)
        bound.apply_defaults()
        scope = {name: self.stored(x) if isinstance(x, Term) else known(x) for name, x in bound.arguments.items()}
        outer, self.globals = self.globals, function.__globals__
        result = self.result_of(_definition_of(function), scope)
        self.globals = outer
        return result
