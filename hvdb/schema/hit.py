"""A stored asset as users see it."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from hvdb.ports import Payload


@dataclass(frozen=True)
class Hit:
    """An asset, by one of its parts: in a search, the part that matched best.

    Attributes:
        id: The asset's key. In an attached collection, the point's own id.
        path: The part's file, or None if it has none.
        score: The cosine to the query, a re-ranked score from 0 to 1, or minus the distance in a ball.
        payload: Your columns, and under "_hvdb" what hvdb knows about the file.
        prompt: The notion's prompt that is nearest to this picture.
        time: For a video, the time of the frame in seconds.
        match: In a search by text, whether it is before the end of the true hits. None if that is not known.
        region: For a square of a long picture, its left, top, width and height as shares of the whole.
    """

    id: str | int
    path: str | None
    score: float
    payload: Payload
    prompt: str | None = None
    time: float | None = None
    match: bool | None = None
    region: tuple[float, float, float, float] | None = None

    def scored(self, score: float, prompt: str | None = None) -> "Hit":
        return replace(self, score=score, prompt=prompt)


class Hits(list[Hit]):
    """The hits of one query, best first.

    Attributes:
        matches: For a text, how many assets truly match it, on this page or not. None if that is not known.
        is_estimate: Whether that number is scaled up from a sample.
    """

    def __init__(
        self, hits: Iterable[Hit] = (), matches: int | None = None, is_estimate: bool = False
    ) -> None:
        super().__init__(hits)
        self.matches, self.is_estimate = matches, is_estimate
