"""Keeping users' text as text, in a database and on a screen."""

import re

_UNDECODED_BYTE = re.compile("[\udc80-\udcff]")
_ESCAPED_BYTE = re.compile("\0([\x80-\xff])")
_UNSAFE = re.compile("[\0-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
# Outside the web a ? may be part of a name. pathlib leaves one slash of the two.
_URL_QUERY = re.compile(r"(https?:/[^\s?]*|://[^\s?]*(?=\?\S*=))\?\S*[^\s'\".,:]", re.IGNORECASE)


def storable(name: str) -> str:
    """Qdrant refuses names that are not UTF-8. Each stray byte goes after a NUL, which no path holds."""
    return _UNDECODED_BYTE.sub(lambda match: "\0" + chr(ord(match[0]) - 0xDC00), name)


def restored(name: str) -> str:
    return _ESCAPED_BYTE.sub(lambda match: chr(ord(match[1]) + 0xDC00), name)


def printable(text: str) -> str:
    """Control characters and stray bytes spelled out, so that a terminal cannot act on them."""
    return _UNSAFE.sub(lambda match: ascii(match[0])[1:-1].replace("udc", "x"), text)


def without_signatures(text: str) -> str:
    """The text with no query in any of its URLs, as a query may be what grants access."""
    return _URL_QUERY.sub(r"\1?…", text)
