"""What the traced code is doing with a size, where only its frame can tell."""

import ast
import functools
import linecache
import re
import sys
from types import FrameType

_REPORTS = re.compile(r"p?print|(.*_)?(assert|check|warn|warning)(_.*)?|log|debug|info|error")


def caller() -> FrameType:
    """The innermost frame outside PyTorch and this package."""
    frame = sys._getframe(1)
    while frame.f_back and package_of(frame) in ("torch", "rushlight"):
        frame = frame.f_back
    return frame


def package_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__", "")).partition(".")[0]


def place_of(frame: FrameType) -> str:
    return f"{frame.f_code.co_filename.rpartition('/')[2]}:{frame.f_lineno}"


def is_reporting(frame: FrameType) -> bool:
    """Whether it is in a statement such as `print(...)` or `_assert(...)`, whose text can't bear on a result."""
    return frame.f_lineno in _reporting_lines("".join(linecache.getlines(frame.f_code.co_filename)))


@functools.lru_cache(maxsize=64)
def _reporting_lines(source: str) -> set[int]:
    try:
        statements = [node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.stmt)]
    except SyntaxError:
        return set()
    reports = [node for node in statements if _is_report(node)]
    lines = {line for node in reports for line in range(node.lineno, (node.end_lineno or node.lineno) + 1)}
    return lines - {node.lineno for node in statements if not _is_report(node)}


def _is_report(statement: ast.stmt) -> bool:
    if not isinstance(statement, ast.Expr) or not isinstance(statement.value, ast.Call):
        return False
    return bool(_REPORTS.fullmatch(ast.unparse(statement.value.func).rpartition(".")[2]))
