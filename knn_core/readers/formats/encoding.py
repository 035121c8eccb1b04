"""Detection of a text file's encoding, and conversion to UTF-8."""

import codecs
import re
from contextlib import suppress
from typing import cast

import chardet

from knn_core.recipe.reading import ENCODINGS
from knn_core.runtime.diagnostics import Diagnostic, create_diagnostic
from knn_core.runtime.errors import InputError

_DETECTABLE_ENCODINGS = (*ENCODINGS, "utf-8-sig", "utf-16-le", "utf-16-be")
_SAMPLE_BYTES = 20_000
_LEGACY_SAMPLE_BYTES = 1_000_000
_MAX_INVALID_LINE_FRACTION = 0.05
_ALTERNATIVE_ENCODINGS = (
    "cp1252",
    "cp1250",
    "cp1254",
    "cp1251",
    "cp1253",
    "cp1257",
    "gb18030",
    "big5",
    "cp932",
    "cp949",
)


def to_utf8(data: bytes, requested_encoding: str | None) -> tuple[bytes, str, list[Diagnostic]]:
    """Return `data` as UTF-8, its source encoding (detected unless requested), and diagnostics.

    Invalid bytes become U+FFFD. If more than `_MAX_INVALID_LINE_FRACTION` of the lines contain
    them, `InputError` is raised, unless the data is mostly UTF-8 or at most 3 lines are affected.
    """
    is_ascii = data.isascii() and b"\0" not in data
    encoding = requested_encoding or _detect_encoding(data, is_ascii)
    if encoding is None:
        raise InputError("This is a binary file, not a table. Save it as CSV, Excel or Parquet.")
    try:
        codec_name = codecs.lookup(encoding).name
        if is_ascii:
            return data, codec_name if requested_encoding else "utf-8", []
        text, invalid_lines = _decode_text(data, codec_name)
        utf8_data = text.removeprefix("\ufeff").replace("\0", "").encode()
    except LookupError, TypeError, AttributeError:
        raise InputError(
            f"{encoding!r} is not a known text encoding. Try utf-8 or cp1252."
        ) from None
    except UnicodeError:  # UTF-16 without a byte-order mark, or a codec without `replace`.
        raise _create_encoding_error(1, encoding) from None
    diagnostics = _get_sample_diagnostics(data, codec_name)
    if invalid_lines:
        is_utf8 = codec_name.startswith("utf-8") and _is_mostly_utf8(data)
        if not is_utf8 and not _is_within_invalid_line_limit(len(invalid_lines), data):
            raise _create_encoding_error(invalid_lines[0], encoding)
        diagnostics.append(
            create_diagnostic(
                "invalid bytes",
                count=len(invalid_lines),
                line=invalid_lines[0],
                encoding=codec_name,
            )
        )
    return utf8_data, codec_name, diagnostics


def _create_encoding_error(line_number: int, encoding: str) -> InputError:
    message = f"Line {line_number} is not {encoding} text. Choose the file's encoding."
    return InputError(message, "encoding")


def _decode_text(data: bytes, encoding: str) -> tuple[str, list[int]]:
    """Return the text, and the 1-based numbers of the lines with invalid bytes."""
    # An incremental decoder accepts a truncated file that ends inside a character.
    create_decoder = codecs.getincrementaldecoder(encoding)
    with suppress(UnicodeDecodeError):
        return create_decoder().decode(data), []
    text = create_decoder("replace").decode(data)
    lines = text.split("\n" if "\n" in text else "\r")
    return text, [number for number, line in enumerate(lines, 1) if "\ufffd" in line]


def _is_within_invalid_line_limit(line_count: int, data: bytes) -> bool:
    return line_count <= max(3, _MAX_INVALID_LINE_FRACTION * data.count(b"\n"))


def _is_mostly_utf8(data: bytes) -> bool:
    """Return whether valid multibyte characters far outnumber the invalid bytes in `data`.

    Text in a legacy encoding forms valid sequences only by chance, with invalid ones throughout.
    """
    text = data.decode(errors="replace")
    invalid_count = text.count("\ufffd") - data.count("\ufffd".encode())
    if not invalid_count:
        return True
    valid_count = len(text) - len(text.encode("ascii", "ignore")) - invalid_count
    return valid_count > invalid_count * (
        1 if _is_within_invalid_line_limit(invalid_count, data) else 20
    )


def _detect_encoding(data: bytes, is_ascii: bool) -> str | None:
    """Return the encoding of `data`, or None if it is binary."""
    if data.startswith(codecs.BOM_UTF8):
        return "utf-8-sig"
    # ASCII data only needs the check for a binary format, for which a prefix is sufficient.
    sample = data[:_SAMPLE_BYTES]
    if not is_ascii and sample.count(b"\0") <= len(sample) / 100:  # Neither UTF-16 nor binary.
        if _is_mostly_utf8(data):
            return "utf-8"
        sample = _sample_legacy_text(data)
    detection = chardet.detect(
        sample, max_bytes=len(sample), prefer_superset=True, include_encodings=_DETECTABLE_ENCODINGS
    )
    return detection["encoding"]


def _sample_legacy_text(data: bytes) -> bytes:
    """Return the lines around the first non-ASCII byte, without isolated invalid lines.

    chardet rejects an encoding at its first invalid byte.
    """
    start = data.rfind(b"\n", 0, max(0, _find_non_ascii_byte(data) - _SAMPLE_BYTES)) + 1
    sample = data[start : start + _LEGACY_SAMPLE_BYTES]
    lines = sample.split(b"\n")
    if len(sample) == _LEGACY_SAMPLE_BYTES and len(lines) > 2:
        lines.pop()  # The last line may end inside a multibyte character.
    max_invalid_line_count = min(
        3, _MAX_INVALID_LINE_FRACTION * sum(not line.isascii() for line in lines)
    )
    excluded_lines = set()
    for encoding in ENCODINGS:
        if not encoding.startswith("utf"):
            _, invalid_lines = _decode_text(sample, encoding)
            if len(invalid_lines) <= max_invalid_line_count:
                excluded_lines.update(invalid_lines)
    return b"\n".join(line for number, line in enumerate(lines, 1) if number not in excluded_lines)


def _find_non_ascii_byte(data: bytes) -> int:
    return cast(re.Match[bytes], re.search(rb"[\x80-\xff]", data)).start()


def _get_sample_diagnostics(data: bytes, encoding: str) -> list[Diagnostic]:
    """Report up to four non-ASCII words, decoded with `encoding` and with the alternatives."""
    if encoding.startswith("utf") or data.isascii():
        return []
    offset = _find_non_ascii_byte(data)
    tokens = re.split(rb'[\s,;"/()]+', data[max(0, offset - 30) : offset + 100_000])
    non_ascii_tokens = [token for token in tokens if not token.isascii() and len(token) < 40]
    words = list(dict.fromkeys(non_ascii_tokens))[:4]
    decoded_text = "\n".join(word.decode(encoding, "replace") for word in words)

    seen_texts = {decoded_text}
    examples_by_encoding = {}
    for alternative_encoding in _ALTERNATIVE_ENCODINGS:
        with suppress(UnicodeError):
            text = b"\n".join(words).decode(alternative_encoding)
            if text not in seen_texts:
                seen_texts.add(text)
                differing_words = [
                    word for word in text.split() if word not in decoded_text.split()
                ]
                examples_by_encoding[alternative_encoding] = " ".join(differing_words[:2])
    diagnostic = create_diagnostic(
        "decoded sample",
        examples=decoded_text.split("\n"),
        encoding=encoding,
        others=examples_by_encoding,
    )
    return [diagnostic]
