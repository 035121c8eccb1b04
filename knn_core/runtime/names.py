"""Match names regardless of case, spacing and Unicode form."""

import re
import unicodedata
from collections.abc import Collection
from difflib import get_close_matches

from knn_core.runtime.errors import InputError
from knn_core.runtime.text import format_list

CLASS_WORDS = frozenset(
    {"class", "label", "category", "digit", "cluster", "species", "type", "cat"}
)
# Zero-width characters and direction marks. Joiners inside a word are kept: they affect rendering.
INVISIBLE_PATTERN = (
    "[\xad\u200b\u200e\u200f\u202a-\u202e\u2060\u2066-\u2069\ufeff]"
    "|^[\u200c\u200d]+|[\u200c\u200d]+$"
)


def remove_invisible(text: str) -> str:
    return text if text.isascii() else re.sub(INVISIBLE_PATTERN, "", text)


def normalize_name(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", remove_invisible(text)).casefold().split())


def match_name(name: str, names: Collection[str]) -> str | None:
    """Return the element of `names` that matches `name`, or None unless there is exactly one."""
    if name in names:
        return name
    matches = _find_equivalent_names(name, names)
    return matches[0] if len(matches) == 1 else None


def find_name(name: str, names: Collection[str], noun: str = "column") -> str:
    """Like `match_name`, but raise `InputError` with a suggestion if there is no match."""
    if (match := match_name(name, names)) is not None:
        return match
    problem = f"There is no {noun} {name!r}."
    if suggestions := _find_equivalent_names(name, names) or get_close_matches(name, names, n=1):
        raise InputError(f"{problem} Did you mean {format_list(suggestions, 'or')}?")
    raise InputError(f"{problem} The choices are {format_list(names, max_items=60)}.")


def split_words(name: str) -> list[str]:
    """Return the lower-case words of a name such as `orderDate` or `order_date`."""
    return re.findall(r"[^\W_]+|#", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())


def _find_equivalent_names(name: str, names: Collection[str]) -> list[str]:
    normalized_name = normalize_name(name)
    return [candidate for candidate in names if normalize_name(candidate) == normalized_name]
