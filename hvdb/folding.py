"""The form in which two spellings of one text are equal."""

import re
import unicodedata
from functools import lru_cache

# The accents of Latin, Greek and Cyrillic, and the optional vowel points of Hebrew and Arabic. In other
# scripts a mark makes another letter, as in か and が, so it stays.
_ACCENTS = re.compile("[\u0300-\u036f\u0591-\u05bd\u05c1\u05c2\u064b-\u0652]")
# Unicode does not take these apart, though people type them without the stroke or the curl.
_PLAIN_FORMS = {
    "ø": "o", "ł": "l", "đ": "d", "ð": "d", "ħ": "h", "ı": "i", "æ": "ae", "œ": "oe",
    "‘": "'", "’": "'", "ʻ": "'", "“": '"', "”": '"', "‐": "-", "–": "-", "—": "-",
}  # fmt: skip
_HAS_PLAIN_FORM = re.compile(f"[{''.join(_PLAIN_FORMS)}]")


def fold(text: str) -> str:
    """The text without case, accents and repeated spaces."""
    if not text.isascii():
        taken_apart = unicodedata.normalize("NFKD", text).casefold()
        plain = _HAS_PLAIN_FORM.sub(lambda match: _PLAIN_FORMS[match[0]], _ACCENTS.sub("", taken_apart))
        text = unicodedata.normalize("NFC", plain)
    return " ".join(text.lower().split())


def stems(text: str) -> list[str]:
    """The text's words, folded and singular. Not all are real: "hoodie" and "hoodies" both give "hoody"."""
    return [_singular(word) for word in re.findall(r"[^\W_]+", re.sub(r"'s\b", "", fold(text)))]


@lru_cache(maxsize=4096)
def _singular(word: str) -> str:
    return re.sub(r"ies?$", "y", re.sub(r"(?<=ch|sh|ss|.x|.o|us)es?$|(?<=.[^su])s$", "", word))
