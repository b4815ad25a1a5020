"""Random TorchScript programs made of views, in-place writes, branches and loops.

All values are small whole numbers, so arithmetic is exact and a branch can't turn on a rounding error.
"""

import math
import random
from dataclasses import dataclass

SHAPE = (2, 3, 4)


@dataclass(frozen=True)
class Variable:
    name: str
    shape: tuple


class Program:
    """`source` defines forward(self, a, b, n) for a module with the tensors `buffer` and `held`, all of SHAPE."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.lines = ["def forward(self, a, b, n: int):", "    c = self.buffer", "    d = self.held"]
        self.count = 0
        variables = [Variable(name, SHAPE) for name in "abcd"]
        self.block(variables, depth=1, length=self.random.randint(6, 16))
        results = self.random.sample(variables, min(5, len(variables)))
        self.lines.append(f"    return [{', '.join(v.name for v in results)}]")
        self.source = "\n".join(self.lines)

    def emit(self, depth, line):
        self.lines.append("    " * depth + line)

    def fresh_name(self):
        self.count += 1
        return f"v{self.count}"

    def block(self, variables, depth, length):
        weights = {self.view: 5, self.compute: 3, self.write: 6, self.rebind: 1}
        if depth < 3:
            weights |= {self.branch: 1, self.loop: 1, self.collect: 0.5}
        for statement in self.random.choices(list(weights), list(weights.values()), k=length):
            statement(variables, depth)

    def define(self, variables, depth, expression, shape):
        variables.append(Variable(self.fresh_name(), tuple(shape)))
        self.emit(depth, f"{variables[-1].name} = {expression}")

    def view(self, variables, depth):
        """Something that is a view always, or only for some strides."""
        x = self.random.choice(variables)
        shape, rank = list(x.shape), len(x.shape)
        options = [(".detach()", shape), (".reshape(-1)", [math.prod(shape)]), (".contiguous()", shape)]
        if rank < 4:
            options.append((".unsqueeze(0)", [1, *shape]))
        if rank > 0:
            dim, step = self.random.randrange(rank), self.random.randint(1, 2)
            start = self.random.randrange(shape[dim])
            before, after = shape[:dim], shape[dim + 1 :]
            order = self.random.sample(range(rank), rank)
            options += 2 * [
                (f"[{':, ' * dim}{start}::{step}]", [*before, len(range(start, shape[dim], step)), *after]),
                (f".select({dim}, {start})", before + after),
                (f".select({dim}, n % {shape[dim]})", before + after),
                (f".permute({order})", [shape[d] for d in order]),
            ]
        if rank > 1:
            options += [
                (".diagonal()", [*shape[2:], min(shape[:2])]),
                (".flatten(1)", [shape[0], math.prod(shape[1:])]),
            ]
        suffix, shape = self.random.choice(options)
        self.define(variables, depth, x.name + suffix, shape)

    def operand(self, variables, shape):
        """A new tensor that broadcasts to `shape`. PyTorch leaves a write undefined if its source overlaps it."""
        fitting = [v for v in variables if v.shape == shape[len(shape) - len(v.shape) :]]
        x = self.random.choice(fitting).name
        other = self.random.choice(variables).name
        return self.random.choice(
            [f"{x}.clone()", f"({x} + 1)", f"({x} - {other}.sum()).clamp(-9, 9)", f"torch.full_like({x}, n)"]
        )

    def compute(self, variables, depth):
        x = self.random.choice(variables)
        operand = self.operand(variables, x.shape)
        options = [f"{x.name} + {operand}", f"torch.relu({x.name})", f"{x.name}.clone()", f"torch.ones_like({x.name})"]
        if x.shape:
            square = [x.shape[-1]] * 2
            options.append(f"({x.name}.clamp(-9, 9) @ torch.ones({square})).relu()")
        if len(x.shape) == 3:
            weight = f"torch.ones({x.shape[1]}, {x.shape[1]}, 3)"
            options += 2 * [f"torch.conv1d({x.name}.clamp(-9, 9), {weight}, padding=1).contiguous()"]
        self.define(variables, depth, self.random.choice(options), x.shape)

    def write(self, variables, depth):
        x = self.random.choice(variables)
        operand = self.operand(variables, x.shape)
        options = [f".add_({operand}).clamp_(-99, 99)", f".copy_({operand})", ".neg_()", ".relu_()", ".fill_(n)"]
        if x.shape:
            options += [f"[{self.random.randrange(x.shape[0])}] = 7.0", f"[{x.name} > 2] = torch.tensor(-1.0)"]
        self.emit(depth, x.name + self.random.choice(options))

    def rebind(self, variables, depth):
        x = self.random.choice(variables)
        other = self.random.choice([v for v in variables if v.shape == x.shape])
        target = "self.held" if x.shape == SHAPE and self.random.random() < 0.5 else x.name
        self.emit(depth, f"{target} = {other.name}")

    def condition(self, variables):
        return self.random.choice([f"bool({self.random.choice(variables).name}.sum() > 0)", "n > 2"])

    def branch(self, variables, depth):
        self.emit(depth, f"if {self.condition(variables)}:")
        self.block(list(variables), depth + 1, self.random.randint(1, 4))
        self.emit(depth, "else:")
        self.block(list(variables), depth + 1, self.random.randint(1, 3))

    def loop(self, variables, depth):
        x = self.random.choice(variables)
        index = self.fresh_name()
        trips = self.random.choice(["2", "n", "19" if depth == 1 else "3", f"int({x.name}.sum()) % 4"])
        self.emit(depth, f"for {index} in range({trips}):")
        inner = list(variables)
        if x.shape:
            self.define(inner, depth + 1, f"{x.name}[{index} % {x.shape[0]}]", x.shape[1:])
        self.block(inner, depth + 1, self.random.randint(1, 4))
        if self.random.random() < 0.3:
            self.emit(depth + 1, f"if {self.condition(inner)}:")
            self.emit(depth + 2, "break")

    def collect(self, variables, depth):
        """A list that holds views while they are written."""
        x, items = self.random.choice(variables), self.fresh_name()
        self.emit(depth, f"{items} = [{x.name}]")
        self.emit(depth, f"for _ in range({self.random.choice(['n', '18'])}):")
        self.write(variables, depth + 1)
        self.emit(depth + 1, f"{items}.append({self.random.choice([x.name, x.name + ' + 1'])})")
        self.define(variables, depth, f"torch.stack({items}).sum(0).clamp(-99, 99).contiguous()", x.shape)


class GradientProgram(Program):
    """The same with products, which save their factors, and with gradients taken inside."""

    def compute(self, variables, depth):
        x = self.random.choice(variables)
        operand = self.operand(variables, x.shape)
        kind = self.random.choice(["plain", "product", "product", "inner", "inner", "untaped"])
        if kind == "plain":
            super().compute(variables, depth)
        elif kind == "product":
            self.define(
                variables, depth, f"({x.name}.clone() * {operand}).clamp(-9.5, 9.5).floor() + {x.name}", x.shape
            )
        elif kind == "untaped":
            self.emit(depth, "with torch.no_grad():")
            self.define(variables, depth + 1, f"{x.name} + {operand}", x.shape)
        else:
            source, gradient = self.fresh_name(), self.fresh_name()
            self.emit(depth, f"{source} = {x.name}.clamp(-3, 3){self.random.choice(['', '.detach()'])}")
            self.emit(depth, f"{source}.requires_grad_(True)")
            loss = f"({source} * {source} * {operand}.clamp(-3, 3)).sum()"
            options = f"retain_graph=True, create_graph={self.random.random() < 0.5}"
            self.emit(depth, f"{gradient} = torch.autograd.grad([{loss}], [{source}], {options})[0]")
            self.emit(depth, f"assert {gradient} is not None")
            self.define(variables, depth, f"{gradient}.contiguous() + {source}", x.shape)

    def write(self, variables, depth):
        """Most would spoil a saved tensor, which ends the story."""
        if self.random.random() < 0.4:
            super().write(variables, depth)
        else:
            self.emit(depth, "pass")
