"""Attaching a Qdrant collection that hvdb did not make, and letting go of it. No point is ever changed."""

from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from hvdb.arrays import unit
from hvdb.errors import ConflictError, ImageError, InputError, ModelError, Remedy
from hvdb.files import StrPath, absolute
from hvdb.media import decode
from hvdb.notions.indexing import drop_unused_vectors
from hvdb.notions.stored import StoredNotions
from hvdb.ports import Encoder, Points
from hvdb.progress import log
from hvdb.storage.base import Repository
from hvdb.storage.model import CollectionModel
from hvdb.storage.opening import Database
from hvdb.storage.record import Attachment, Record, write_record
from hvdb.storage.thumbnail_cache import forget_all_thumbnails

_SAMPLED_POINTS = 64
_CHECKED_IMAGES = 8
_MIN_COSINE = 0.9  # another library's resizing costs a few hundredths; another model gives about 0


@dataclass(frozen=True)
class AttachReport:
    """What was attached, and how well the model reproduces it.

    Attributes:
        points: How many the collection has.
        vector: The name of the vector that hvdb searches.
        dim: Its width.
        images_checked: How many images were embedded again to check the model.
        cosine: The median cosine between their stored vectors and the model's, if any were.
    """

    points: int
    vector: str
    dim: int
    images_checked: int
    cosine: float | None


def attach(
    database: Database, model: CollectionModel, path_field: str | None, image_root: StrPath | None
) -> AttachReport:
    """Attaching again may change where the images are, and nothing else."""
    database.require_documents()
    record = _record(database, path_field, image_root)
    encoder = model.encoder(record) if model.chosen or record.model else None
    record = replace(record, model=encoder.info if encoder else None)
    repository = database.with_record(record)
    sample = next(database.store.scroll(vectors=[record.vector], batch=_SAMPLED_POINTS), Points([]))
    _check_distance(repository, sample)
    paths = [hit.path for hit in map(repository.to_hit, sample.ids, sample.payloads)]
    if path_field and sample and not any(paths):
        fields = ", ".join(sorted({name for payload in sample.payloads for name in payload}))
        raise InputError(f"No sampled point has a path in {path_field!r}. Their fields: {fields}.")
    cosines = _check_model(encoder, paths, sample, record.vector) if encoder else []
    write_record(database.store, record)
    median = float(np.median(cosines)) if cosines else None
    return AttachReport(database.store.count(), record.vector, record.dim, len(cosines), median)


def detach(database: Database) -> None:
    repository = database.to_keep_notions()
    if repository.is_sole_writer:
        raise InputError(
            f"hvdb made {database.name!r}, so there is nothing to detach.",
            Remedy("Use {}.", "`hvdb collection delete`", "delete()"),
        )
    notions = StoredNotions(repository)
    for name in notions.names():
        notions.remove(name)
    drop_unused_vectors(repository)
    forget_all_thumbnails(repository)
    database.store.drop(keep_points=True)


def delete_collection(database: Database) -> bool:
    """Another application's collection is only detached, and False is returned."""
    record = database.stored_record()
    if not record and database.name not in database.store.collections():
        database.to_keep_notions()  # says whether it is missing or someone else's
    if record and record.attachment:
        detach(database)
        return False
    if record:
        forget_all_thumbnails(database.with_record(record))
    # With no record, nothing shows that the points are hvdb's.
    database.store.drop(keep_points=record is None)
    return True


def _record(database: Database, path_field: str | None, image_root: StrPath | None) -> Record:
    before = database.stored_record()
    if before and not before.attachment:
        raise ConflictError(f"hvdb made the collection {database.name!r} itself, so it needs no attaching.")
    if before and database.vector not in (None, before.vector):
        raise ConflictError(
            f"{database.name!r} is attached by its vector {before.vector!r}.",
            Remedy("Run {} first.", "`hvdb detach`", "detach()"),
        )
    record = before or database.unattached_record()
    earlier = record.attachment or Attachment()
    root = absolute(image_root) if image_root else earlier.image_root
    return replace(record, attachment=Attachment(path_field or earlier.path_field, root))


def _check_distance(repository: Repository, sample: Points) -> None:
    record, geometry = repository.record, repository.geometry
    found, needed = (
        repository.store.vectors()[record.vector].distance,
        geometry.vector_spec(record.dim).distance,
    )
    if found == needed:
        return
    if geometry.has_directions and found != "manhattan" and sample:  # dot and euclid rank unit vectors alike
        lengths = np.linalg.norm(sample.vectors[record.vector], axis=1)
        if np.allclose(lengths, 1, atol=0.01):
            return
    or_else = ", or dot or euclid on vectors of length one" if geometry.has_directions else ""
    raise InputError(f"{repository.name!r} ranks by {found}, and hvdb needs {needed}{or_else}.")


def _check_model(encoder: Encoder, paths: list[str | None], sample: Points, vector: str) -> list[float]:
    """The cosines between some stored vectors and the model's for the same images."""
    cosines: list[float] = []
    for path, stored in zip(paths, sample.vectors.get(vector, ()), strict=True):
        if path and len(cosines) < _CHECKED_IMAGES:
            try:
                pixels = encoder.prepare(decode(path, encoder.side).image)
            except ImageError:
                continue
            cosines.append(float(unit(encoder.embed_images(pixels[None])[0]) @ unit(stored)))
    if not cosines:
        log.warning(
            "No image could be read, so only the model's width was checked. "
            "See --path-field and --image-root."
        )
    elif (median := np.median(cosines)) < _MIN_COSINE:
        raise ModelError(
            f"{encoder.info.name} does not reproduce the stored vectors: "
            f"the cosine is {median:.2f} on {len(cosines)} images. Name the model that made them."
        )
    return cosines
