"""Translation of localized month names into English, using CLDR data."""

import re
import unicodedata
from functools import cache, lru_cache
from itertools import product

import pyarrow as pa
import pyarrow.compute as pc

from knn_core.readers.cells.letters import LETTER, LETTER_RANGES

_LANGUAGES = (
    "de fr es it pt nl tr pl ru sv da nb fi cs sk hu ro el uk bg hr sl lt lv et id ms ca sr sr_Latn"
)
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_STOP_WORDS = {"de", "del", "г", "р", "r", "года", "den", "m", "d"}
_WORD_PATTERN = re.compile(r"[^\W\d_]+\.?")
NAMED_MONTH_DATE_PATTERN = (
    rf"^[{LETTER_RANGES}.,]* ?\d{{0,2}}[-./ ]*(?:de )?{LETTER}{{3,}}\.?[-., /]+(?:del? )?\d{{4}}"
    rf"|^\d{{1,2}}[-. ]+{LETTER}{{3,}}\.?[-. ]+\d\d$|^\d{{4}}\.? {LETTER}{{3,}}\.? \d"
)


def detect_language(sample: pa.Array) -> str | None:
    """Return the first language that has all month and weekday names of `sample`, or None."""
    dates = sample.filter(pc.match_substring_regex(sample, NAMED_MONTH_DATE_PATTERN))
    return _find_language(_extract_words(" ".join(dates.to_pylist())), None) if len(dates) else None


def translate_months(text: str, preferred_language: str | None) -> str:
    """Translate the date `text` into English, trying `preferred_language` first."""
    language = _find_language(_extract_words(text), preferred_language)
    if language is None:
        return text
    translations = _load_translations(language)
    english_text = _WORD_PATTERN.sub(lambda word: translations[_normalize_word(word[0])], text)
    return " ".join(english_text.strip(" ,").split())


def _extract_words(text: str) -> frozenset[str]:
    return frozenset(map(_normalize_word, _WORD_PATTERN.findall(text)))


@lru_cache(1_000)
def _find_language(words: frozenset[str], preferred_language: str | None) -> str | None:
    languages = filter(None, [preferred_language, *_LANGUAGES.split()])
    return next((name for name in languages if words <= _load_translations(name).keys()), None)


def _normalize_word(word: str) -> str:
    """Remove case and diacritics, which exports often do not preserve."""
    decomposed_word = unicodedata.normalize("NFKD", word.rstrip(".").casefold().replace("ı", "i"))
    return "".join(
        character for character in decomposed_word if not unicodedata.combining(character)
    )


@cache
def _load_translations(language: str) -> dict[str, str]:
    """Map month names to English abbreviations, and weekday names and stop words to ""."""
    from babel import Locale  # Imported lazily: few files need it.

    locale = Locale.parse(language)
    name_styles = list(product(("format", "stand-alone"), ("wide", "abbreviated")))
    translations = dict.fromkeys(_STOP_WORDS, "") | {"am": "am", "pm": "pm"}
    for context, width in name_styles:
        translations |= {_normalize_word(name): "" for name in locale.days[context][width].values()}
    for context, width in name_styles:
        for month, name in locale.months[context][width].items():
            translations[_normalize_word(name.split()[-1])] = _MONTHS[month - 1]
    return translations
