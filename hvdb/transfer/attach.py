"""Adopting a Qdrant collection that hvdb did not make, and letting go of it. No point is ever changed."""

import uuid
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from hvdb.arrays import unit
from hvdb.errors import ConflictError, ImageError, InputError, ModelError
from hvdb.files import StrPath, absolute
from hvdb.media import decode
from hvdb.notions.indexing import drop_unused_vectors
from hvdb.ports import Encoder, Points
from hvdb.progress import log
from hvdb.repository.backend import Backend, describe
from hvdb.schema.record import RECORD, Adoption, Record

_SAMPLED_POINTS = 64
_CHECKED_IMAGES = 8
_MIN_COSINE = 0.9  # another library's resizing costs a few hundredths; another model gives about 0


@dataclass(frozen=True)
class AttachReport:
    points: int
    vector: str
    dim: int
    images_checked: int
    cosine: float | None  # the median, between the stored vectors and the model's


def attach(backend: Backend, path_field: str | None, image_root: StrPath | None) -> AttachReport:
    """Attaching again may change where the images are, and nothing else."""
    before = backend.stored_record()
    if before and not before.adoption:
        raise ConflictError(f"hvdb made the collection {backend.name!r} itself, so it needs no attaching.")
    if before and backend.vector not in (None, before.vector):
        raise ConflictError(
            f"{backend.name!r} is attached by its vector {before.vector!r}. Run `hvdb detach` first."
        )
    earlier = before.adoption if before and before.adoption else Adoption()
    adoption = Adoption(
        path_field or earlier.path_field, absolute(image_root) if image_root else earlier.image_root
    )
    record = replace(before or replace(backend.guest_record(), uid=uuid.uuid4().hex), adoption=adoption)
    encoder = backend.encoder(record) if backend.model or record.model else None
    record = replace(record, model=encoder.info if encoder else None)
    sample = next(backend.store.scroll(vectors=[record.vector], batch=_SAMPLED_POINTS), Points([]))
    _check_distance(backend, record, sample)
    if (
        path_field
        and sample
        and not any(describe(record, *each)[1] for each in zip(sample.ids, sample.payloads, strict=True))
    ):
        fields = ", ".join(sorted({name for payload in sample.payloads for name in payload}))
        raise InputError(f"No sampled point has a path in {path_field!r}. Their fields: {fields}.")
    cosines = _reproduce(encoder, record, sample) if encoder and sample else []
    median = float(np.median(cosines)) if cosines else None
    if median is not None and median < _MIN_COSINE:
        raise ModelError(
            f"{backend.model} does not reproduce the stored vectors: "
            f"the cosine is {median:.2f} on {len(cosines)} "
            "images. Name the model that made them."
        )
    if encoder and not cosines:
        log.warning(
            "No image could be read, so only the model's width was checked. "
            "See --path-field and --image-root."
        )
    backend.store.write_document(RECORD, record.to_bytes())
    return AttachReport(backend.store.count(), record.vector, record.dim, len(cosines), median)


def detach(backend: Backend) -> None:
    if not backend.writable_record().adoption:
        raise InputError(
            f"hvdb made {backend.name!r}, so there is nothing to detach. Use `hvdb collection delete`."
        )
    for name in backend.shelf.names():
        backend.shelf.remove(name)
    drop_unused_vectors(backend)
    backend.store.drop(keep_points=True)


def _check_distance(backend: Backend, record: Record, sample: Points) -> None:
    distance = backend.store.vectors()[record.vector].distance
    if distance == record.spec.distance:
        return
    are_unit = bool(sample) and np.allclose(
        np.linalg.norm(sample.vectors[record.vector], axis=1), 1, atol=0.01
    )
    if (
        record.curvature or distance == "manhattan" or not are_unit
    ):  # unit vectors rank alike by dot and by euclid
        raise InputError(
            f"{backend.name!r} ranks by {distance}, and hvdb needs {record.spec.distance}"
            + ("." if record.curvature else ", or dot or euclid on vectors of length one.")
        )


def _reproduce(encoder: Encoder, record: Record, sample: Points) -> list[float]:
    cosines: list[float] = []
    for id, payload, stored in zip(sample.ids, sample.payloads, sample.vectors[record.vector], strict=True):
        if len(cosines) < _CHECKED_IMAGES and (path := describe(record, id, payload)[1]):
            try:
                pixels = encoder.prepare(decode(path, encoder.side).image)
            except ImageError:
                continue
            cosines.append(float(unit(encoder.embed_images(pixels[None])[0]) @ unit(stored)))
    return cosines
