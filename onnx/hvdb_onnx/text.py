"""Strings to token ids, without torch."""

import html
import string
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from hvdb.arrays import Array
from hvdb.errors import ModelError, first_line
from hvdb.progress import log
from hvdb_onnx.bundle import SENTENCE_PIECES, TOKENIZER, TextRules

_WITHOUT_PUNCTUATION = str.maketrans("", "", string.punctuation)

_Tokenize = Callable[[str], tuple[list[int], bool]]  # gives the ids that fit, and whether more were cut off


class TextReader:
    """Turns texts into the inputs of a bundle's text graph."""

    def __init__(self, bundle: Path, rules: TextRules) -> None:
        self._rules = rules
        try:
            if (bundle / SENTENCE_PIECES).exists():
                self._tokenize = _load_sentence_pieces(bundle / SENTENCE_PIECES, rules.context_length)
            else:
                self._tokenize = _load_tokenizer(bundle / TOKENIZER, rules.context_length)
        except Exception as error:  # tokenizers raises nothing narrower
            raise ModelError(
                f"Cannot load the tokenizer of {bundle} ({first_line(error)}). "
                "Delete the bundle and export it again."
            ) from error

    def __call__(self, texts: Sequence[str], *, warn: bool = True) -> dict[str, Array]:
        return self.pad([self.token_ids(text, warn=warn) for text in texts])

    def token_ids(self, text: str, *, warn: bool = True) -> list[int]:
        """As many as the model reads."""
        ids, was_cut = self._tokenize(clean(text, self._rules.cleaning))
        if warn and was_cut:
            start = text[:50] + "…"
            log.warning("%r is too long for the model, which reads its first %d tokens.", start, len(ids))
        return ids

    def pad(self, rows: Sequence[list[int]]) -> dict[str, Array]:
        """Several texts' ids as one batch."""
        width = self._rules.context_length if self._rules.fixed_length else max(map(len, rows))
        ids = np.full((len(rows), width), self._rules.pad_id, np.int64)
        mask = np.zeros_like(ids)
        for number, row in enumerate(rows):
            ids[number, : len(row)] = row
            mask[number, : len(row)] = 1
        return {"ids": ids, "mask": mask}


def _load_tokenizer(file: Path, limit: int) -> _Tokenize:
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(str(file))
    tokenizer.enable_truncation(limit)
    tokenizer.no_padding()

    def tokenize(text: str) -> tuple[list[int], bool]:
        encoding = tokenizer.encode(text)
        return encoding.ids, bool(encoding.overflowing)

    return tokenize


def _load_sentence_pieces(file: Path, limit: int) -> _Tokenize:
    from sentencepiece import SentencePieceProcessor

    pieces = SentencePieceProcessor(model_proto=file.read_bytes())

    def tokenize(text: str) -> tuple[list[int], bool]:
        ids = pieces.encode(text)
        return [*ids[: limit - 1], pieces.eos_id()], len(ids) >= limit

    return tokenize


def clean(text: str, cleaning: str) -> str:
    """What a model's own library does to a text before it tokenizes.

    Args:
        text: As the user gave it.
        cleaning: "none"; SigLIP's "lower_only" or "lower_unpunctuated"; or one of open_clip's,
            under its own names: "lower", "whitespace" or "canonicalize".
    """
    text = text.encode(errors="replace").decode()  # a command line can hold bytes that are not text
    if cleaning == "none":
        return text
    if cleaning == "lower_only":
        return text.lower()
    if cleaning == "lower_unpunctuated":
        return " ".join(text.lower().translate(_WITHOUT_PUNCTUATION).split())
    if "&" in text or not (text.isascii() and text.isprintable()):
        import ftfy  # slow to import, and it leaves plain ASCII alone

        text = html.unescape(html.unescape(ftfy.fix_text(text)))
    if cleaning == "canonicalize":
        text = text.replace("_", " ").translate(_WITHOUT_PUNCTUATION)
    text = " ".join(text.split())
    return text if cleaning == "whitespace" else text.lower()
