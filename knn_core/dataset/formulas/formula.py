"""Vectorized evaluation of formulas. Attribute access, indexing and loops are not supported."""

import ast
import operator
from collections.abc import Sequence
from functools import partial, reduce
from inspect import signature
from typing import Any

import numpy as np
import pandas as pd
from simpleeval import InvalidExpression, SimpleEval

from knn_core.dataset.formulas import values
from knn_core.dataset.formulas.functions import FUNCTIONS
from knn_core.dataset.formulas.parsing import parse_formula
from knn_core.dataset.formulas.values import TextValue
from knn_core.runtime.errors import FormulaError, InputError
from knn_core.runtime.names import find_name, match_name

_COMPARISONS = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
_ARITHMETIC = {
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.FloorDiv: np.floor_divide,
    ast.Mod: np.mod,
    ast.Pow: np.power,
}
_FUNCTIONS_ACCEPTING_TEXT = ("length", "len", "contains", "category", "missing")


def _apply_arithmetic(function: Any, left: Any, right: Any) -> Any:
    """The result is missing where it is not finite or an operand is missing, even in `x ** 0`."""
    left, right = values.to_numbers(left), values.to_numbers(right)
    result = function(left, right)
    return np.where(np.isfinite(result) & ~np.isnan(left + right), result, np.nan)


_OPERATORS: dict[Any, Any] = {
    **{
        node_type: partial(_apply_arithmetic, function)
        for node_type, function in _ARITHMETIC.items()
    },
    ast.Add: values.add_values,
    ast.Sub: values.subtract_values,
    ast.UAdd: values.to_numbers,
    ast.USub: lambda value: -values.to_numbers(value),
    ast.Not: lambda value: 1 - values.to_boolean(value),
}


class Formula(SimpleEval):
    """Evaluates `text` for every row of `frame`.

    With `strict`, non-numeric text in a numeric operand raises `FormulaError`. Without it, as for
    rows to predict, such text is a missing value.
    """

    def __init__(self, text: str, frame: pd.DataFrame, strict: bool = False) -> None:
        super().__init__(_OPERATORS)
        self.text = text.strip()
        self.frame = frame
        self.strict = strict
        self.parsed = parse_formula(self.text)
        self.used_columns: dict[str, Any] = {}  # Values of the referenced columns, by name.
        # The string literals that match no row, each with the text that it was compared with.
        self.unmatched_literals: dict[str, TextValue] = {}
        self.nodes = {
            ast.UnaryOp: self._eval_unaryop,
            ast.BinOp: self._eval_binop,
            ast.Constant: lambda node: np.float64(min(node.value, np.inf)),
            ast.Name: self._evaluate_name,
            ast.BoolOp: self._evaluate_boolean_operator,
            ast.Compare: self._evaluate_comparison,
            ast.IfExp: self._evaluate_conditional,
            ast.Call: self._evaluate_call,
        }

    def evaluate_column(self) -> Any:
        with np.errstate(all="ignore"):
            return values.to_column(self._eval(self.parsed.tree), len(self.frame))

    def evaluate_filter(self) -> Any:
        """Return 1 (true), 0 (false) or NaN (missing) for each row."""
        column = values.from_column(pd.Series(self.evaluate_column()))
        if values.is_date(column):
            result = np.full(len(self.frame), np.nan)
        else:
            result = values.to_numbers(column)
        non_missing_results = result[~np.isnan(result)]
        if self.strict and not (
            len(non_missing_results) and np.isin(non_missing_results, [0, 1]).all()
        ):
            raise FormulaError(
                "A filter must be true or false, such as price < 1000.", self.text, 0
            )
        return result

    def _eval(self, node: ast.expr) -> Any:
        """Override simpleeval's dispatch to report each error at the position of `node`."""
        try:
            value = super()._eval(node)
        except FormulaError:
            raise
        except InputError as error:
            raise FormulaError(error.message, self.text, node.col_offset) from None
        except InvalidExpression, TypeError, OverflowError:
            raise FormulaError("A formula cannot do this.", self.text, node.col_offset) from None
        if isinstance(node, ast.BinOp | ast.UnaryOp) and not values.is_date(value):
            self._require_numbers(*ast.iter_child_nodes(node))
        return value

    def _evaluate_name(self, node: ast.Name) -> Any:
        """A name node is the placeholder of a string literal or of a column name."""
        if node.col_offset in self.parsed.string_literals:
            literal = self.parsed.string_literals[node.col_offset]
            return TextValue(np.int64(0), pd.Index([literal], dtype="str"))
        name = find_name(self.parsed.identifiers[node.col_offset], self.frame.columns.tolist())
        if name not in self.used_columns:
            self.used_columns[name] = values.from_column(self.frame[name])
        return self.used_columns[name]

    def _evaluate_boolean_operator(self, node: ast.BoolOp) -> Any:
        function = values.logical_and if isinstance(node.op, ast.And) else values.logical_or
        self._require_numbers(*node.values)
        return reduce(function, map(self._eval, node.values))

    def _evaluate_conditional(self, node: ast.IfExp) -> Any:
        return values.select_values(
            self._eval(node.test), self._eval(node.body), self._eval(node.orelse)
        )

    def _evaluate_comparison(self, node: ast.Compare) -> Any:
        """A chain such as `a < b < c` is the conjunction of its comparisons."""
        result = np.float64(1)
        left_node = node.left
        left = self._eval(left_node)
        for operator_node, right_node in zip(node.ops, node.comparators, strict=True):
            if isinstance(operator_node, ast.In | ast.NotIn):
                is_member = self._evaluate_membership(left, right_node)
                comparison = is_member if isinstance(operator_node, ast.In) else 1 - is_member
            else:
                right = self._eval(right_node)
                has_one_text_operand = isinstance(left, TextValue) != isinstance(right, TextValue)
                if has_one_text_operand and not (values.is_date(left) or values.is_date(right)):
                    self._require_numbers(left_node, right_node)
                comparison = self._compare_values(_COMPARISONS[type(operator_node)], left, right)
                left_node, left = right_node, right
            result = values.logical_and(result, comparison)
        return result

    def _evaluate_membership(self, value: Any, list_node: ast.expr) -> Any:
        if not isinstance(list_node, ast.Tuple | ast.List) or not list_node.elts:
            raise InputError('Give a list after in, such as ["a", "b"], or use contains().')
        equalities = (
            self._compare_values(operator.eq, value, self._eval(element))
            for element in list_node.elts
        )
        return reduce(values.logical_or, equalities)

    def _compare_values(self, comparison: Any, left: Any, right: Any) -> Any:
        result = values.compare_values(comparison, left, right)
        if comparison in (operator.eq, operator.ne):
            self._record_match((left, right), result == (comparison is operator.eq))
        return result

    def _record_match(self, operands: Sequence[Any], is_match: Any) -> None:
        """Record the string literal in `operands` if it matches no row of their text column."""
        text_by_ndim = {
            np.ndim(value.codes): value for value in operands if isinstance(value, TextValue)
        }
        if len(text_by_ndim) == 2 and not np.any(is_match):
            self.unmatched_literals[text_by_ndim[0].levels[0]] = text_by_ndim[1]

    def _evaluate_call(self, node: ast.Call) -> Any:
        if not isinstance(node.func, ast.Name) or node.col_offset not in self.parsed.identifiers:
            raise InputError("Only a function can be followed by brackets.")
        name = find_name(self.parsed.identifiers[node.col_offset], FUNCTIONS, "function")
        try:
            signature(FUNCTIONS[name]).bind(*node.args, **dict.fromkeys(map(str, node.keywords)))
        except TypeError:
            raise InputError(f"{name}() takes a different number of arguments.") from None
        arguments = list(map(self._eval, node.args))
        value = FUNCTIONS[name](*arguments)
        if name == "contains":
            self._record_match(arguments, value == 1)
        if name not in _FUNCTIONS_ACCEPTING_TEXT:
            self._require_numbers(*node.args)
        return value if isinstance(value, TextValue) else np.where(np.isinf(value), np.nan, value)

    def _require_numbers(self, *nodes: ast.AST) -> None:
        """With `strict`, raise for a text column or string literal that has no numeric value."""
        if not self.strict:
            return
        for node in nodes:
            if isinstance(node, ast.Name) and _is_non_numeric_text(self._eval(node)):
                raise FormulaError("This holds text, not numbers.", self.text, node.col_offset)


def _is_non_numeric_text(value: Any) -> bool:
    if not isinstance(value, TextValue) or not len(value.levels):
        return False
    is_date_literal = np.ndim(value.codes) == 0 and value.levels.str.match(r"\d{4}-\d\d").all()
    return not is_date_literal and bool(np.isnan(value.to_numeric()).all())


def find_referenced_columns(text: str, columns: list[str]) -> list[str]:
    """Return the `columns` that the formula `text` reads, in order of first use."""
    parsed_formula = parse_formula(text.strip())
    call_offsets = {
        node.col_offset for node in ast.walk(parsed_formula.tree) if isinstance(node, ast.Call)
    }
    matched_columns = [
        match_name(identifier, columns)
        for offset, identifier in parsed_formula.identifiers.items()
        if offset not in call_offsets
    ]
    return list(dict.fromkeys(filter(None, matched_columns)))
