"""The exceptions and warnings of the package."""

from collections.abc import Sequence
from typing import Self


class InputError(ValueError):
    """The user's input cannot be used. `message` names the cause and a fix.

    `parameters` are the recipe keywords that could resolve the error. Each interface formats them
    itself, so `message` names no command-line flag or widget.
    """

    def __init__(self, message: str, *parameters: str) -> None:
        super().__init__(message, *parameters)
        self.message, self.parameters = message, parameters

    def __str__(self) -> str:
        return self.message + format_option_hint(self.parameters)


class AmbiguousInputError(InputError):
    """A file has two valid parses. `interpretations` maps each label to its read options."""

    def __init__(self, message: str, interpretations: dict[str, dict[str, object]]) -> None:
        parameters = dict.fromkeys(name for options in interpretations.values() for name in options)
        super().__init__(message, *parameters)
        self.interpretations = interpretations

    def __reduce__(self) -> tuple[type[Self], tuple[object, ...]]:
        return type(self), (self.message, self.interpretations)


class FormulaError(InputError):
    """`annotated_formula` has a caret under `position`, for display in a monospaced font."""

    def __init__(self, problem: str, formula: str, position: int) -> None:
        remainder = formula[position:].strip()
        location = f"character {position + 1} (“{remainder[:20]}”)" if remainder else "its end"
        super().__init__(f"In the formula “{formula}”, at {location}: {problem}")
        self.args, self.position = (problem, formula, position), position
        start = max(0, position - 40)
        self.annotated_formula = f"{formula[start : start + 80]}\n{' ' * (position - start)}^"


class CancelledError(Exception):
    """The user cancelled a computation."""


class UnsupportedByEngineError(ValueError):
    """The search engine does not support the input, so the caller falls back to scikit-learn."""


class AnalysisWarning(UserWarning):
    """A diagnostic that the dashboard would show and the command line would print."""


def format_option_hint(parameters: Sequence[str]) -> str:
    """Return a sentence that names `parameters` as Python options, with a leading space."""
    options = [f"the option {name}" for name in parameters if name != "keep_rows"]
    return f" Use {', or '.join(options)}." if options else ""
