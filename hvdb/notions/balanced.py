"""The method "balanced": the directions that tell the prompts apart, beside the model's own view.

The prompts label a sample of the collection softly. The matrix joins the directions that separate those
labels with the main axes of the plain embeddings, which keep apart what the prompts did not name. The head
then draws together the pictures that share a label. Pictures that no prompt suits get a label of their own,
which draws none together. The less the prompts are trusted, the more is left to the plain view.
"""

from dataclasses import dataclass, replace

import numpy as np

from hvdb.arrays import Array, softmax, unit
from hvdb.notions.heads import Head
from hvdb.notions.teaching import Lesson, corrected_shares

_TEMPERATURE = 0.25
_ROUNDS = 3
_TEXT_VOTE = 0.4
_SHRINKAGE = 0.7
_PROMPT_SHARE = 0.6
_PLAIN_SHARE = 0.8
_PLAIN_SHARE_AMONG_VARIANTS = 0.2
_LOOK_ALIKE_COSINE = 0.6
_PROBED = 500
_PLAIN_AXES = 192
_PLAIN_WHITENING = 0.1
_PULL = 0.5
_TEACHING_STEPS = 40


@dataclass(frozen=True)
class Sample:
    """Embeddings along their principal axes, strongest first, where their covariance is diagonal."""

    mean: Array
    axes: Array
    variances: Array
    coordinates: Array

    @classmethod
    def of(cls, images: Array) -> "Sample":
        mean = images.mean(axis=0)
        centred = images - mean
        variances, axes = np.linalg.eigh(centred.T @ centred / len(centred))
        axes = np.ascontiguousarray(axes[:, ::-1])
        return cls(mean, axes, variances[::-1].clip(min=1e-12), centred @ axes)

    def with_unit_variance(self, matrix: Array) -> Array:
        total = self.variances @ np.square(matrix).sum(axis=1)
        scaled: Array = matrix / max(float(total), 1e-18) ** 0.5
        return scaled


def fit_balanced(
    prompts: Array,
    basis: Array,
    images: Array,
    centre: Array,
    dim: int,
    lesson: Lesson | None,
    is_suited: Array,
    trust: float,
) -> tuple[Array, Head]:
    """The matrix and the head. `basis` holds the directions in which the prompts differ."""
    sample = Sample.of(images)
    basis = sample.axes.T @ basis
    separating, logits = _label_softly(sample, prompts, is_suited, basis.shape[1])
    are_variants = trust == 1 and _are_variants(sample, logits)
    plain_share = _PLAIN_SHARE_AMONG_VARIANTS if are_variants else _PLAIN_SHARE
    named_share = trust * float(is_suited.mean()) ** 0.5
    matrix = _joined(sample, separating, basis, named_share, plain_share, dim)
    directions = unit((images - centre) @ matrix)
    if lesson:
        taught = unit((lesson.embeddings - centre) @ matrix)
        shares = corrected_shares(_fit_head(directions, logits), directions, taught, lesson)
        matrix = _joined(sample, _discriminant(sample, shares, dim)[0], basis, 1, plain_share, dim)
        directions = unit((images - centre) @ matrix)
        logits = np.pad(logits, ((0, 0), (0, shares.shape[1] - logits.shape[1])))
        return matrix, _fit_head(directions, logits, shares)
    head = _fit_head(directions, logits)
    pulls = np.float32(trust) * (np.arange(logits.shape[1]) < len(prompts))
    return matrix, replace(head, anchors=head.anchors * pulls[:, None])


def _label_softly(sample: Sample, prompts: Array, is_suited: Array, dim: int) -> tuple[Array, Array]:
    """The separating directions, and each image's logits. Part of the vote always stays with the prompts."""
    images = sample.coordinates
    directions = unit(prompts - prompts.mean(axis=0)) @ sample.axes
    from_text = _standardised((images - images[is_suited].mean(axis=0)) @ directions.T)
    logits = _with_the_unsuited(from_text, is_suited)
    for _ in range(_ROUNDS):
        matrix, means = _discriminant(sample, softmax(logits), dim + logits.shape[1] - len(prompts))
        from_images = _standardised(unit(images @ matrix) @ unit(means[: len(prompts)] @ matrix).T)
        logits = _with_the_unsuited(_TEXT_VOTE * from_text + (1 - _TEXT_VOTE) * from_images, is_suited)
    return matrix, logits


def _with_the_unsuited(logits: Array, is_suited: Array) -> Array:
    """One more class, of which they are as sure as the others usually are of theirs."""
    if is_suited.all():
        return logits
    sure = np.median(logits[is_suited].max(axis=1))
    return np.hstack([logits * is_suited[:, None], sure * ~is_suited[:, None]])


def _are_variants(sample: Sample, logits: Array) -> bool:
    """Whether most pictures' closest look-alike has another label, as one shot in several colours does.

    The plain view would then put that look-alike first, which is what the notion is meant to prevent.
    """
    directions, labels = unit(sample.coordinates), logits.argmax(axis=1)
    cosines = directions[:_PROBED] @ directions.T
    np.fill_diagonal(cosines, -1)
    is_close = cosines.max(axis=1) > _LOOK_ALIKE_COSINE
    differs = labels[cosines.argmax(axis=1)] != labels[:_PROBED]
    return bool(np.mean(is_close & differs) > 0.5)


def _discriminant(sample: Sample, shares: Array, dim: int) -> tuple[Array, Array]:
    """Linear discriminant analysis on soft labels: the matrix, and each label's mean.

    Whitening by the total covariance finds the same directions as by that within the labels, and is free.
    """
    count, width = sample.coordinates.shape
    sizes = shares.sum(axis=0)[:, None] + 1e-6
    means = shares.T @ sample.coordinates / sizes
    ridge = (_SHRINKAGE + width / (4 * count)) * sample.variances.mean()  # more where images are few
    whiten = (sample.variances + ridge) ** -0.5
    _, strengths, directions = np.linalg.svd(means * whiten * np.sqrt(sizes / count), full_matrices=False)
    between = np.square(strengths[:dim]).clip(max=0.999)  # as a share of each direction's variance
    return whiten[:, None] * directions[:dim].T * between**0.25 / np.sqrt(1 - between), means


def _joined(
    sample: Sample, separating: Array, basis: Array, named_share: float, plain_share: float, dim: int
) -> Array:
    """The three views side by side, cut to their `dim` main axes, as a matrix for the embeddings."""
    scaled = sample.with_unit_variance
    named = named_share * scaled(np.hstack([scaled(separating), _PROMPT_SHARE * scaled(basis)]))
    plain = scaled(np.diag(sample.variances ** -(named_share * _PLAIN_WHITENING)))[:, : max(dim, _PLAIN_AXES)]
    joined = np.hstack([named, plain_share * plain])
    main_axes = np.linalg.eigh((joined.T * sample.variances) @ joined)[1][:, ::-1]
    matrix: Array = sample.axes @ (joined @ main_axes[:, : min(dim, len(joined))])
    return matrix.astype(np.float32)


def _fit_head(directions: Array, logits: Array, wanted_shares: Array | None = None) -> Head:
    """Least squares on the logits, and then logistic regression toward any shares that are wanted."""
    inputs = np.pad(directions, ((0, 0), (0, 1)), constant_values=1)
    ridge = 0.01 * len(inputs) / inputs.shape[1] * np.eye(inputs.shape[1], dtype=np.float32)
    regress = np.linalg.inv(inputs.T @ inputs + ridge) @ inputs.T
    weights = regress @ logits
    if wanted_shares is not None:
        # The softmax's curvature is at most a half, so with this momentum any step below 7.2 is stable.
        velocity = np.zeros_like(weights)
        for _ in range(_TEACHING_STEPS):
            velocity = 0.8 * velocity + 4 * regress @ (wanted_shares - softmax(inputs @ weights))
            weights += velocity
    anchors = _PULL * unit(softmax(inputs @ weights).T @ directions)
    return Head(*(each.astype(np.float32) for each in (weights[:-1], weights[-1], anchors)))


def _standardised(similarities: Array) -> Array:
    logits: Array = similarities / (_TEMPERATURE * max(float(similarities.std()), 1e-9))
    return logits
