"""Labelled images: class folders, a table, or a standard benchmark as it is distributed."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from hvdb.arrays import Array
from hvdb.catalogue.table import PATH_COLUMNS, read_table
from hvdb.errors import InputError, first_line
from hvdb.files import StrPath, absolute, require_file
from hvdb.progress import log
from hvdb.sources.folders import Scan
from hvdb.training.holdout import hold_out

_LABEL_COLUMNS = ("label", "class", "category")
_SPLITS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("test", "testing", "val", "valid", "validation"), "test"),
    "query": "query",
    "gallery": "gallery",
}


@dataclass(frozen=True)
class Recipe:
    """The paper's settings that depend on the data set."""

    name: str = "images"
    steps: int = 200
    per_class: int | None = None
    test_margin: float = 1.0  # the short side before the centre crop, as a multiple of the crop


@dataclass(frozen=True)
class Dataset:
    paths: Array
    labels: Array
    splits: Array  # "train", and either "test" or both "query" and "gallery"
    recipe: Recipe

    def __len__(self) -> int:
        return len(self.paths)

    def subset(self, rows: Array) -> "Dataset":
        return Dataset(self.paths[rows], self.labels[rows], self.splits[rows], self.recipe)


Row = tuple[StrPath, object, str]


def load_dataset(data: StrPath, label: str | None = None, seed: int = 0) -> Dataset:
    """List labelled images, and divide them into those for training and those for testing.

    Args:
        data: A folder with a subfolder for each class, a benchmark's folder, or a table of paths and labels.
        label: The table's column of labels, if it is not `label`, `class` or `category`.
        seed: Chooses what is held out, where the data has no split of its own.

    Raises:
        InputError: The data is missing or incomplete, or has no labelled image.
    """
    root = Path(absolute(require_file(data)))
    if not root.is_dir():
        return _dataset(_table(root, label), Recipe(), seed)
    for folder in (root, root / "CUB_200_2011", root / "Stanford_Online_Products"):
        for marker, read, recipe in _BENCHMARKS:
            if (folder / marker).exists():
                try:
                    return _dataset(read(folder / marker), recipe, seed)
                except (OSError, ValueError, KeyError, IndexError) as error:
                    raise InputError(f"{folder} is not a whole {recipe.name}: {first_line(error)}") from error
    return _dataset(_class_folders(root), Recipe(), seed)


def _dataset(rows: Iterable[Row], recipe: Recipe, seed: int) -> Dataset:
    table = [(os.fspath(path), str(label), split) for path, label, split in rows]
    if not table:
        raise InputError(
            "No labelled images were found. Give a folder with a subfolder for each class, or a CSV."
        )
    paths, labels, splits = (np.array(column, dtype=object) for column in zip(*table, strict=True))
    if (splits == "train").all():
        splits[hold_out(labels, seed)] = "test"
    return Dataset(paths, labels, splits, recipe)


def _class_folders(root: Path) -> Iterable[Row]:
    """ROOT/CLASS/…, or ROOT/SPLIT/CLASS/…"""
    for file in Scan([root]):
        folders = Path(file.path).relative_to(root).parts[:-1]
        if len(folders) > 1 and folders[0].lower() in _SPLITS:
            yield file.path, folders[1], _SPLITS[folders[0].lower()]
        elif folders:
            yield file.path, folders[0], "train"


def _table(file: Path, label: str | None) -> Iterable[Row]:
    label_columns = [label] if label else _LABEL_COLUMNS
    table = read_table(file, [*PATH_COLUMNS, *label_columns])
    paths = table.paths(table.require(PATH_COLUMNS))
    labels = table.values(table.require(label_columns))
    splits = table.values("split") if "split" in table.columns else ["train"] * len(paths)
    incomplete_lines = []
    for line, path, name, split in zip(table.lines, paths, labels, splits, strict=True):
        if not (path and name):
            incomplete_lines.append(line)
        elif split.lower() in _SPLITS:
            yield path, name, _SPLITS[split.lower()]
        else:
            raise InputError(
                f"{file}, line {line}: the split is {split!r}. Use train, test, query or gallery."
            )
    if incomplete_lines:
        log.warning(
            "%s: rows without a path or a label are left out: %d, from line %d on.",
            file,
            len(incomplete_lines),
            incomplete_lines[0],
        )


def _words(file: Path, skip: int = 0) -> list[list[str]]:
    return [line.split() for line in file.read_text("utf-8-sig").splitlines()[skip:] if line.strip()]


def _cub(marker: Path) -> Iterable[Row]:
    classes = {image: int(number) for image, number in _words(marker)}
    for image, path in _words(marker.with_name("images.txt")):
        yield marker.parent / "images" / path, classes[image], "train" if classes[image] <= 100 else "test"


def _cars_annotations(file: Path, images: Path, path_field: str) -> Iterable[Row]:
    from scipy.io import loadmat

    for each in loadmat(file, squeeze_me=True)["annotations"]:
        yield images / str(each[path_field]), int(each["class"]), "train" if each["class"] <= 98 else "test"


def _cars(marker: Path) -> Iterable[Row]:
    return _cars_annotations(marker, marker.parent, "relative_im_path")


def _cars_devkit(marker: Path) -> Iterable[Row]:
    root = marker.parent.parent
    yield from _cars_annotations(marker, root / "cars_train", "fname")
    yield from _cars_annotations(root / "cars_test_annos_withlabels.mat", root / "cars_test", "fname")


def _online_products(marker: Path) -> Iterable[Row]:
    for split in ("train", "test"):
        for _, label, _, path in _words(marker.with_name(f"Ebay_{split}.txt"), skip=1):
            yield marker.parent / path, label, split


def _in_shop(marker: Path) -> Iterable[Row]:
    root = marker.parent.parent if marker.parent.name == "Eval" else marker.parent
    images = root / "Img" if (root / "Img" / "img").is_dir() else root
    for path, label, split in _words(marker, skip=2):
        yield images / path, label, _SPLITS[split]


_BENCHMARKS = (
    ("image_class_labels.txt", _cub, Recipe("CUB-200-2011", 200, 9, 256 / 224)),
    ("cars_annos.mat", _cars, Recipe("Cars196", 600, 9)),
    ("devkit/cars_train_annos.mat", _cars_devkit, Recipe("Cars196", 600, 9)),
    ("Ebay_train.txt", _online_products, Recipe("Stanford Online Products", 25_000, 2)),
    ("list_eval_partition.txt", _in_shop, Recipe("In-Shop", 2200, 2)),
    ("Eval/list_eval_partition.txt", _in_shop, Recipe("In-Shop", 2200, 2)),
)
