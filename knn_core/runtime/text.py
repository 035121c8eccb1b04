"""Format values and counts for messages."""

from collections.abc import Iterable


def format_list(values: Iterable[object], conjunction: str = "and", max_items: int = 4) -> str:
    """Return, for example, "'a', 'b' and 3 more"."""
    texts = (text if len(text) <= 60 else truncate_text(text, 60) for text in map(str, values))
    items = [f"'{text}'" for text in texts]
    if len(items) > max_items:
        items[max_items:] = [f"{len(items) - max_items:,} more"]
    if len(items) < 2:
        return "".join(items)
    return f"{', '.join(items[:-1])} {conjunction} {items[-1]}"


def format_count(item_count: int, noun: str) -> str:
    return f"{item_count:,} {noun}{'' if item_count == 1 else 's'}"


def truncate_text(value: object, max_length: int = 28) -> str:
    """Remove characters from the middle, because long names often differ only at the end."""
    text = " ".join(str(value).split())
    if len(text) <= max_length:
        return text
    return f"{text[: max_length * 2 // 3 - 1]}…{text[-(max_length // 3) :]}"
