"""Format numbers and units for display."""

import math
import unicodedata

_SIGNIFICANT_DIGITS = 4


def format_number(value: float, unit: str | None = None) -> str:
    return attach_unit(format(value, get_number_format(value, unit)), unit)


def attach_unit(number_text: str, unit: str | None) -> str:
    """Return, for example, "-$5", "5%" or "5 kg"."""
    # Charts receive the result unescaped, so a unit that could be markup is omitted.
    if not unit or not set(unit).isdisjoint("<>&"):
        return number_text
    if _is_currency(unit):
        sign = "-" if number_text.startswith("-") else ""
        return f"{sign}{unit}{number_text.removeprefix('-')}"
    return f"{number_text}%" if unit == "%" else f"{number_text} {unit}"


def get_number_format(value: float, unit: str | None = None) -> str:
    """Return a format spec with about four significant digits and thousands separators."""
    if not math.isfinite(value) or value == 0:
        return "g"
    decimals = _SIGNIFICANT_DIGITS - 1 - math.floor(math.log10(abs(value)))
    if _is_currency(unit):  # An amount of at least 1 has two decimals or none.
        decimals = {1: 0, 3: 2}.get(decimals, decimals)
    return f",.{max(decimals, 0)}f" if -12 < decimals < 9 else ".3e"


def format_p(p: float) -> str:
    return "∞" if math.isinf(p) else f"{p:g}"


def _is_currency(unit: str | None) -> bool:
    return unicodedata.category((unit or " ")[-1]) == "Sc"
