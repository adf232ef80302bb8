"""The model that goes with a collection. Two models of one width would mix silently into nonsense."""

import os
import threading
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, get_args

from hvdb import registry
from hvdb.errors import InputError, ModelError, Remedy
from hvdb.ports import Device, Encoder, ModelInfo, Precision, PrecisionChoice, Runtime
from hvdb.storage.record import Record

if TYPE_CHECKING:
    from PIL.Image import Image

DEFAULT_MODEL = "siglip2"
_CLIP_WIDTH = 512


class CollectionModel:
    """Opens encoders on demand, and refuses one that is not the collection's.

    A record of None stands for a collection that is yet to be made.
    """

    def __init__(self, collection: str, chosen: str | None, device: Device) -> None:
        if device not in get_args(Device):
            raise InputError(f"The device is auto, cpu or cuda, not {device!r}.")
        self.chosen = chosen  # the model that the user named, if any
        self.device = device
        self._collection = collection
        self._kept: dict[tuple[str, Precision], Encoder] = {}
        self._lock = threading.Lock()

    def info(self, record: Record) -> ModelInfo | None:
        """What made the collection's vectors, where that is known."""
        if record.model or not self.chosen:
            return record.model
        return self.encoder(record).info

    def encoder(self, record: Record | None, precision: Precision = "fp32") -> Encoder:
        """An encoder for a few pictures or texts, which is kept for the next ones."""
        name = self._name(record)
        with self._lock:
            if (name, precision) not in self._kept:
                self._kept[name, precision] = registry.open_encoder(name, Runtime(self.device, precision))
        return self._checked(self._kept[name, precision], name, record)

    def query_encoder(self, record: Record) -> Encoder:
        """For a query's picture: in the precision that this machine's ingests have found good enough."""
        exact = self.encoder(record)
        return exact if record.precision == "fp32" else self.encoder(record, exact.best_precision(()))

    def bulk_encoder(
        self,
        record: Record | None,
        precision: PrecisionChoice,
        trial_images: Callable[[int], Iterable["Image"]],
    ) -> Encoder:
        """An encoder for many images. `trial_images(side)` gives some, to check a lossy precision on."""
        name = self._name(record)

        def opened(precision: Precision) -> Encoder:
            runtime = Runtime(self.device, precision, bulk=True)
            return self._checked(registry.open_encoder(name, runtime), name, record)

        exact = opened("fp32")
        if precision == "auto":
            precision = exact.best_precision(trial_images(exact.side))
        encoder = exact if precision == "fp32" else opened(precision)
        encoder.try_out(trial_images(encoder.side))
        return encoder

    def require_same(self, record: Record, model: ModelInfo) -> None:
        if record.model and record.model.fingerprint != model.fingerprint:
            raise self._other_model(record.model.name, model.name)
        if not record.model and not record.attachment:
            raise self._other_model("no model", model.name)
        if record.dim != model.dim:
            raise ModelError(
                f"{model.name} gives {model.dim} dimensions, and {self._collection!r} holds {record.dim}.",
                *clip_remedies(model, record.dim),
            )

    def _name(self, record: Record | None) -> str:
        if not record:
            return self.chosen or DEFAULT_MODEL
        if record.model:
            return self.chosen or record.model.name
        if record.attachment and self.chosen:
            return self.chosen
        raise ModelError(
            f"The collection {self._collection!r} has no model, so it cannot embed images or text. "
            "Search it by id or by vector.",
            Remedy("Or name its model with {} when you make or attach it.", "--model", "model="),
        )

    def _checked(self, encoder: Encoder, name: str, record: Record | None) -> Encoder:
        if record and record.model:
            sources = {encoder.source, record.model.source}
            if len(sources) > 1 and not any(map(os.path.isabs, sources)):
                raise self._other_model(record.model.name, name)  # plain from the names: spare the download
        if record:
            self.require_same(record, encoder.info)
        return encoder

    def _other_model(self, recorded: str, given: str) -> ModelError:
        other = "which has changed since" if recorded == given else f"and {given} is another model"
        return ModelError(
            f"The collection {self._collection!r} was made with {recorded}, {other}.",
            Remedy(
                "Use the model that it was made with, or a new collection ({}).", "-c NAME", "collection="
            ),
        )


def clip_remedies(model: ModelInfo | None, width: int) -> list[Remedy]:
    """Advice for vectors or a notion as wide as CLIP's, where they meet the default model."""
    if not (model and model.name == DEFAULT_MODEL and width == _CLIP_WIDTH):
        return []
    advice = (
        f"The default model is {DEFAULT_MODEL}. If they come from CLIP, use a new collection with {{}}, "
        "or with clip-openai if they are OpenAI's."
    )
    return [Remedy(advice, "-c NAME and HVDB_MODEL=clip", 'collection= and model="clip"')]
