"""Conversion factors between units, multipliers and currency symbols. NaN means inconvertible."""

import math
import re

# One dictionary per dimension, mapping each unit to its size in a common base unit.
_UNIT_FAMILIES: tuple[dict[str, float], ...] = (
    {"kb": 1 / 1024, "mb": 1, "gb": 1024, "tb": 1024**2},
    {"kbp": 1e-3, "mbp": 1, "gbp": 1e3},
    {"mg": 1e-3, "g": 1, "gm": 1, "kg": 1e3, "lb": 453.59237, "oz": 28.349523125},
    {"mm": 1e-3, "cm": 0.01, "m": 1, "km": 1e3, "ft": 0.3048}
    | dict.fromkeys(("in", "inch", "inche"), 0.0254)
    | dict.fromkeys(("mi", "mile"), 1609.344),
    {"ml": 1, "cc": 1, "cl": 10, "l": 1e3},
    {"hz": 1, "khz": 1e3, "mhz": 1e6, "ghz": 1e9},
    {"mW": 1e-3, "w": 1, "kw": 1e3, "MW": 1e6, "hp": 745.7, "bhp": 745.7},
    {"mWh": 1e-3, "wh": 1, "kwh": 1e3, "MWh": 1e6},
    {"mah": 1, "ah": 1e3},
    {"sqft": 1, "sqyard": 9, "acre": 43_560}
    | dict.fromkeys(("sqm", "m²", "m2", "sqmeter"), 10.7639),
    {"day": 24, "week": 168, "month": 730.5, "year": 8766, "yr": 8766}
    | dict.fromkeys(("sec", "second"), 1 / 3600)
    | dict.fromkeys(("min", "minute"), 1 / 60)
    | dict.fromkeys(("h", "hr", "hour"), 1),
    dict.fromkeys(("bhk", "rk", "bedroom", "bed", "bd", "br", "room"), 1),
    {"mp": 1},
)
# With these units the case of the prefix distinguishes milli from mega.
_CASE_SENSITIVE_UNITS = {"mW", "MW", "mWh", "MWh"}
ORDINAL_SUFFIXES = frozenset({"st", "nd", "rd", "th"})
MULTIPLIERS = (
    dict.fromkeys(("k", "K"), 1e3)
    | dict.fromkeys(("lakh", "Lakh", "lac", "Lac"), 1e5)
    | dict.fromkeys(("M", "m", "mn", "million"), 1e6)
    | dict.fromkeys(("Cr", "cr", "crore", "Crore"), 1e7)
    | dict.fromkeys(("B", "bn", "billion"), 1e9)
)
SYMBOL_PATTERN = (
    r"(?P<symbol>[%$€£¥₹]|USD|CAD|AUD|EUR|GBP|JPY|CNY|RMB|INR|CHF|[SND][EOK]K|PLN|RUB|BRL)"
)
_SIGN_BY_CURRENCY = {"USD": "$", "CAD": "$", "AUD": "$", "EUR": "€", "GBP": "£", "INR": "₹"}
_SIGN_BY_CURRENCY |= {"JPY": "¥", "CNY": "¥", "RMB": "¥"}


def get_unit_factor(source_unit: str, target_unit: str) -> float:
    """Return the factor that converts a number from `source_unit` to `target_unit`."""
    source_key, target_key = normalize_unit(source_unit), normalize_unit(target_unit)
    if source_key == target_key or {source_unit, target_unit} <= ORDINAL_SUFFIXES:
        return 1.0
    if (
        _SIGN_BY_CURRENCY.get(source_unit) == target_unit
        or _SIGN_BY_CURRENCY.get(target_unit) == source_unit
    ):
        return 1.0
    for unit_sizes in _UNIT_FAMILIES:
        if source_key in unit_sizes and target_key in unit_sizes:
            return unit_sizes[source_key] / unit_sizes[target_key]
    return math.nan


def get_suffix_factor(suffix: str, unit: str | None, has_multipliers: bool) -> float:
    """Return the factor that converts a number followed by `suffix` to a column's `unit`."""
    if not suffix or (unit is None and suffix in ORDINAL_SUFFIXES):
        return 1.0
    factor = get_unit_factor(suffix, unit) if unit else math.nan
    is_scaled_unit = unit in MULTIPLIERS and unit != "m"  # As in 32M, which is stored as 32.
    if math.isnan(factor) and (has_multipliers or is_scaled_unit):
        return MULTIPLIERS.get(suffix, math.nan) / (MULTIPLIERS[str(unit)] if is_scaled_unit else 1)
    return factor


def is_known_unit(unit: str) -> bool:
    return any(normalize_unit(unit) in unit_sizes for unit_sizes in _UNIT_FAMILIES)


def normalize_unit(unit: str) -> str:
    """Remove spaces, periods, case and a plural "s"."""
    key = re.sub(r"[ .]", "", unit)
    if key in _CASE_SENSITIVE_UNITS:
        return key
    return key.lower().removesuffix("s") if len(key) > 2 else key.lower()
