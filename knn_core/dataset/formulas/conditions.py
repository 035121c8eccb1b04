"""Building filter formulas from a column, an operator and a value."""

import ast
from collections.abc import Sequence

from knn_core.dataset.formulas.parsing import format_literal, parse_formula, quote_identifier

# The operators of the filter controls, with their symbols in a formula.
NUMERIC_OPERATORS = {
    "is under": "<",
    "is at most": "<=",
    "is over": ">",
    "is at least": ">=",
    "is": "==",
    "is not": "!=",
}
CATEGORY_OPERATORS = ("is", "is not", "contains")


def build_condition(column: str, operator: str, value: object) -> str:
    """`value` is a number or a string. For the operators "is" and "is not", it may be a list."""
    identifier = quote_identifier(column)
    if operator == "contains":
        return f"contains({identifier}, {format_literal(value)})"
    values: Sequence[object] = value if isinstance(value, list) else [value]
    if len(values) == 1:
        return f"{identifier} {NUMERIC_OPERATORS[operator]} {format_literal(values[0])}"
    keyword = "in" if operator == "is" else "not in"
    return f"{identifier} {keyword} [{', '.join(map(format_literal, values))}]"


def combine_conditions(where: str | None, condition: str) -> str:
    """Return the conjunction of the filter `where`, if there is one, and `condition`."""
    if not where:
        return condition
    return f"{_parenthesize_operand(where)} and {_parenthesize_operand(condition)}"


def _parenthesize_operand(formula: str) -> str:
    """Add parentheses if the top-level operator has lower precedence than `and`."""
    tree = parse_formula(formula).tree
    is_disjunction = isinstance(tree, ast.BoolOp) and isinstance(tree.op, ast.Or)
    return f"({formula})" if is_disjunction or isinstance(tree, ast.IfExp) else formula
