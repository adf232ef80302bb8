"""Strings to token ids, without torch."""

import html
import string
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from tokenizers import Tokenizer

from hvdb.arrays import Array
from hvdb.progress import log
from hvdb_onnx.bundle import TOKENIZER, TextRules


class TextReader:
    def __init__(self, bundle: Path, rules: TextRules) -> None:
        self._rules = rules
        self._tokenizer = Tokenizer.from_file(str(bundle / TOKENIZER))
        self._tokenizer.enable_truncation(rules.context_length)
        self._tokenizer.enable_padding(
            pad_id=rules.pad_id, length=rules.context_length if rules.fixed_length else None
        )

    def __call__(self, texts: Sequence[str], *, warn: bool = True) -> dict[str, Array]:
        """The inputs of the text graph."""
        encodings = self._tokenizer.encode_batch([clean(text, self._rules.cleaning) for text in texts])
        for text, encoding in zip(texts, encodings, strict=True):
            if warn and encoding.overflowing:
                limit = self._rules.context_length
                log.warning(
                    "%r is too long for the model, which reads its first %d tokens.", text[:50] + "…", limit
                )
        return {
            "ids": np.array([encoding.ids for encoding in encodings], np.int64),
            "mask": np.array([encoding.attention_mask for encoding in encodings], np.int64),
        }


def clean(text: str, cleaning: str) -> str:
    """What open_clip does to a text before it tokenizes, under its own names for the variants."""
    text = text.encode(errors="replace").decode()  # a command line can hold bytes that are not text
    if cleaning == "none":
        return text
    if "&" in text or not (text.isascii() and text.isprintable()):
        import ftfy  # slow to import, and it leaves plain ASCII alone

        text = html.unescape(html.unescape(ftfy.fix_text(text)))
    if cleaning == "canonicalize":
        text = text.replace("_", " ").translate(str.maketrans("", "", string.punctuation))
    text = " ".join(text.split())
    return text if cleaning == "whitespace" else text.lower()
