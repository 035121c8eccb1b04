"""Parsing a formula into a syntax tree, and quoting names and values for use in a formula."""

import ast
import re
from dataclasses import dataclass
from functools import lru_cache

from knn_core.limits import MAX_FORMULA_LENGTH, MAX_FORMULA_NODES
from knn_core.runtime.errors import FormulaError
from knn_core.runtime.limit_checks import require_at_most

_KEYWORDS = {
    keyword.lower(): keyword
    for keyword in ("and", "or", "not", "in", "if", "else", "True", "False")
}
_TOKEN = re.compile(
    r"""(?P<string>"(?:[^"]|"")*"|'(?:[^']|'')*'|[“„][^“”]*[”“]|‘[^’]*’)"""
    r"|(?P<identifier>`(?:[^`]|``)*`|[^\W\d]\w*)|(?P<number>[0-9.]+(?:[eE][-+]?[0-9]+)?)"
    r"|(?P<symbol>[=!<>]=|[-+*/%<>()\[\],\s])|(?P<invalid>.)"
)
_INVALID_CHARACTER_HINTS = {
    "=": "Compare with ==",
    "^": "Write a power with **",
    "&": "Write 'and'",
    "|": "Write 'or'",
    "`": "This backtick is never closed",
    **dict.fromkeys("\"'", "This quote is never closed"),
    **dict.fromkeys("$€£", "Write a number without its currency"),
}


@dataclass(frozen=True, eq=False)
class ParsedFormula:
    """In `tree`, every identifier and string literal is a placeholder `ast.Name`.

    `identifiers` and `string_literals` map a placeholder's character offset to its unquoted text.
    """

    tree: ast.expr
    identifiers: dict[int, str]
    string_literals: dict[int, str]


@lru_cache(256)
def parse_formula(formula: str) -> ParsedFormula:
    """Raise `FormulaError`, with the character offset, for a syntax error."""
    require_at_most(len(formula), MAX_FORMULA_LENGTH, "characters in a formula", "Shorten it.")
    masked_formula, identifiers, string_literals = _mask_tokens(formula)
    try:
        tree = ast.parse(masked_formula, mode="eval").body
    except (SyntaxError, RecursionError, MemoryError) as error:
        offset = min((getattr(error, "offset", 0) or len(formula) + 1) - 1, len(formula))
        message = "It cannot be read from here."
        if re.search("_ +_", masked_formula):
            message += " Put a name with spaces in `backticks`."
        raise FormulaError(message, formula, offset) from None
    if isinstance(tree, ast.Tuple):
        raise FormulaError(
            "Write numbers without commas.", formula, max(0, masked_formula.find(","))
        )
    operation_count = sum(
        isinstance(node, ast.expr) and not isinstance(node, ast.Name | ast.Constant)
        for node in ast.walk(tree)
    )
    require_at_most(
        operation_count, MAX_FORMULA_NODES, "steps in a formula", "Split it into columns."
    )
    return ParsedFormula(tree, identifiers, string_literals)


def _mask_tokens(formula: str) -> tuple[str, dict[int, str], dict[int, str]]:
    """Replace each identifier and string literal with underscores of the same length.

    Python's parser then never sees a column name, so any name is valid, even `class`. Return the
    masked formula, and the identifiers and the string literals by character offset.
    """
    identifiers: dict[int, str] = {}
    string_literals: dict[int, str] = {}
    masked_formula = ""
    for token in _TOKEN.finditer(formula):
        token_type, text, offset = token.lastgroup, token[0], token.start()
        if token_type == "invalid":
            hint = _INVALID_CHARACTER_HINTS.get(text, "A formula has no such operator")
            raise FormulaError(f"{hint}.", formula, offset)
        if token_type in ("number", "symbol"):
            masked_formula += " " if text.isspace() else text
        elif text.lower() in _KEYWORDS:
            masked_formula += _KEYWORDS[text.lower()]
        else:
            if masked_formula.endswith("_") or masked_formula[-1:].isdigit():
                raise FormulaError("An operator is missing before this.", formula, offset)
            if token_type == "string":
                string_literals[offset] = _unquote_token(text)
            else:
                identifiers[offset] = _unquote_token(text)
            masked_formula += "_" * len(text)
    return masked_formula, identifiers, string_literals


def _unquote_token(text: str) -> str:
    """Remove the enclosing quotes, if any. A doubled quote is an escaped quote."""
    quote = text[0]
    return text[1:-1].replace(quote * 2, quote) if quote in "`\"'“„‘" else text


def quote_identifier(name: str) -> str:
    is_valid_unquoted = re.fullmatch(r"[^\W\d]\w*", name) and name.lower() not in _KEYWORDS
    return name if is_valid_unquoted else f"`{name.replace('`', '``')}`"


def format_literal(value: object) -> str:
    if isinstance(value, int | float):
        return repr(float(value)).removesuffix(".0")
    return '"' + str(value).replace('"', '""') + '"'
