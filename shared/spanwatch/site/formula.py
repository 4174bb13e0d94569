"""Formulas of calculated channels: arithmetic on other channels, and nothing else."""

import ast
import re
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

MAX_LENGTH = 2000
MAX_DEPTH = 200

_OPERATORS: dict[type, np.ufunc] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
}
_FUNCTIONS: dict[str, np.ufunc] = {
    "abs": np.abs,
    "sqrt": np.sqrt,
    "exp": np.exp,
    "log": np.log,
    "sin": np.sin,
    "cos": np.cos,
    "tan": np.tan,
    "atan": np.arctan,
    "radians": np.radians,
    "degrees": np.degrees,
    "hypot": np.hypot,
    "min": np.minimum,
    "max": np.maximum,
}
Columns = Mapping[str, np.ndarray]


class Formula:
    """A parsed formula. Channel names that are not plain words go in quotes.

    >>> Formula("(north - 'south 2') / 2")({"north": np.array([5.0]), "south 2": np.array([1.0])})
    array([2.])
    """

    def __init__(self, text: str) -> None:
        if len(text) > MAX_LENGTH:
            raise ValueError(f"a formula may have at most {MAX_LENGTH} characters")
        self.inputs: list[str] = []
        self._text = re.sub(r"\s*\n\s*", " ", text.strip())
        if "#" in re.sub(r"'[^']*'|\"[^\"]*\"", "", text):  # Python would ignore the rest
            raise ValueError(f'cannot read the formula "{text}": put a name with # in quotes')
        try:
            tree = ast.parse(self._text, mode="eval")
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            raise ValueError(f'cannot read the formula "{text}"') from error
        self._evaluate = self._compile(tree.body, 0)
        if not self.inputs:
            raise ValueError("a formula must use at least one channel")

    def __call__(self, columns: Columns) -> np.ndarray:
        """The result, NaN wherever an input is missing or the arithmetic is undefined."""
        with np.errstate(all="ignore"):
            result = self._evaluate(columns)
        known = np.isfinite([result, *(columns[name] for name in self.inputs)]).all(axis=0)
        return np.where(known, result, np.nan)

    def _compile(self, node: ast.expr, depth: int) -> Callable[[Columns], Any]:
        if depth > MAX_DEPTH:
            raise ValueError(f"a formula may nest at most {MAX_DEPTH} operations")
        match node:
            case ast.Name():  # as written, since Python turns the micro sign into a Greek mu
                return self._input(str(ast.get_source_segment(self._text, node)))
            case ast.Constant(value=str(name)):
                return self._input(name)
            case ast.Constant(value=int(number) | float(number)) if number < 1e300:
                return lambda _: float(number)
            case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
                function, operands = _OPERATORS[type(op)], [left, right]
            case ast.UnaryOp(sign, operand) if type(sign) in _OPERATORS:
                function, operands = _OPERATORS[type(sign)], [operand]
            case ast.Call(ast.Name(id=called), operands, []) if called in _FUNCTIONS:
                function = _FUNCTIONS[called]
                if len(operands) != function.nin:
                    raise ValueError(f"{called}() takes {function.nin} argument(s)")
            case _:
                raise ValueError(
                    f'"{ast.unparse(node)}" is not allowed: a formula has channels, numbers, '
                    f"+ - * / ** and the functions {', '.join(_FUNCTIONS)}"
                )
        parts = [self._compile(operand, depth + 1) for operand in operands]
        return lambda columns: function(*(part(columns) for part in parts))

    def _input(self, name: str) -> Callable[[Columns], Any]:
        if name not in self.inputs:
            self.inputs.append(name)
        return lambda columns: columns[name]
