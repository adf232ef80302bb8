"""What to offer in place of a value that matches nothing."""

from collections.abc import Iterable, Sequence

from hvdb.folding import fold
from hvdb.progress import log
from hvdb.text import restored
from hvdb.where.expression import Expression

_OFFERED = 3
_SHORTLIST = 200
_MAX_LENGTH = 120  # of a text that is compared or shown


def nearest_texts(typed: str, texts: Iterable[str]) -> list[str]:
    """The few texts that are most like the typed one, the likest first."""
    from rapidfuzz import fuzz, process

    by_folded = {fold(text)[-_MAX_LENGTH:]: text for text in sorted(set(texts), reverse=True) if text.strip()}
    wanted = fold(typed)[-_MAX_LENGTH:]
    # WRatio also rewards a part of a text: "eos 20d" is near "Canon EOS 20D". A whole one is nearer still.
    shortlist = process.extract(wanted, sorted(by_folded), scorer=fuzz.WRatio, limit=_SHORTLIST)
    scores = {folded: score + fuzz.ratio(wanted, folded) for folded, score, _ in shortlist}
    return [by_folded[folded] for folded in sorted(scores, key=scores.__getitem__, reverse=True)[:_OFFERED]]


def warn_of_no_match(expression: Expression, typed: str, nearest: Sequence[object]) -> None:
    verb = "contains" if expression.test == "~" else "is"
    offer = f" The nearest values: {', '.join(map(_shown, nearest))}." if nearest else ""
    log.warning("No value of %r %s %s.%s", expression.name, verb, _shown(typed), offer)


def _shown(value: object) -> str:
    if not isinstance(value, str):
        return str(value)
    text = restored(value)
    return repr(text if len(text) <= _MAX_LENGTH else "…" + text[-_MAX_LENGTH:])
