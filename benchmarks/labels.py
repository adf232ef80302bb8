"""How good tags and audits are, and what scores a search gives. Figures are in percent."""

from dataclasses import dataclass

import numpy as np
from common import (
    clip_images,
    clip_texts,
    labelled_collection,
    parser,
    read_rows,
    row,
    run_parts,
    store_vectors,
)
from quality import car_make_task

import hvdb
from hvdb.arrays import unit

SEEDS = range(3)
CHANGED_SHARE = 0.05


@dataclass
class Task:
    photos: hvdb.Collection
    truth: dict[str, str]  # by key
    template: str

    def __post_init__(self):
        self.names = sorted(set(self.truth.values()))
        self.prompts = [self.template.format(name.lower()) for name in self.names]
        self.label_of = dict(zip(self.prompts, self.names, strict=True))
        self.notion = self.photos.fit_notion("notion", self.prompts, complete=False)

    def vectors(self, work):
        """In the order of `truth`."""
        (work / "task.csv").unlink(missing_ok=True)  # another task's, with other columns
        self.photos.export(vectors=work / "task.npy", metadata=work / "task.csv")
        rows = {each["id"]: number for number, each in enumerate(read_rows(work / "task.csv"))}
        return np.load(work / "task.npy")[[rows[key] for key in self.truth]]


def tasks(options):
    """No setting of tags or audits was chosen on these with `siglip2`."""
    for title, name, column, template in (
        ("car colour", "car-colors", "color", "a {} car"),
        ("car model", "cars196", "label", "a photo of a {}"),
        ("fashion type", "fashion", "type", "a photo of {}"),
        ("fashion colour", "fashion", "color", "a {} product"),
    ):
        if options.only and title not in options.only:
            continue
        folder = options.data / name
        labels = {str(folder / each["path"]): each[column] for each in read_rows(folder / "labels.csv")}
        if name == "cars196":  # every second image of its test half
            photos = car_make_task(options).photos
        else:
            photos = labelled_collection(options, name, options.model, options.precision)
        with photos:
            yield title, Task(photos, {hit.id: labels[hit.id] for hit in photos.assets()}, template)


def percent(shares):
    return f"{100 * np.mean(shares):.1f}"


def tags(options):
    row("task", "assets", "labels", "zero-shot", "tags", "confident (0.8)", "right among those")
    for title, task in tasks(options):
        nearest = (task.vectors(options.work) @ unit(task.notion.prompt_embeddings).T).argmax(axis=1)
        zero_shot = [
            task.names[best] == label for best, label in zip(nearest, task.truth.values(), strict=True)
        ]
        found = list(task.photos.tags(task.notion))
        is_right = np.array([task.label_of[tag.prompt] == task.truth[tag.id] for tag in found])
        is_sure = np.array([tag.confidence >= 0.8 for tag in found])
        row(
            title,
            len(found),
            len(task.names),
            *map(percent, (zero_shot, is_right, is_sure, is_right[is_sure])),
        )


def audits(options):
    row("task", "changed", "precision", "with a notion", "likely label right")
    for title, task in tasks(options):
        vectors, truth = task.vectors(options.work), list(task.truth.values())
        count = round(CHANGED_SHARE * len(truth))
        changed, columns = {}, {}
        for seed in SEEDS:
            random, labels = np.random.default_rng(seed), list(truth)
            changed[f"seed{seed}"] = rows = set(random.permutation(len(truth))[:count].tolist())
            for number in sorted(rows):
                labels[number] = str(random.choice([name for name in task.names if name != truth[number]]))
            columns[f"seed{seed}"] = labels
        found, is_mended = {None: [], "notion": []}, []
        with hvdb.open(options.work / "audits", f"{title} {options.model}") as photos:
            store_vectors(photos, vectors, **columns)
            photos.create_notion(
                "notion", task.prompts, embeddings=task.notion.prompt_embeddings, replace=True
            )
            for notion, precisions in found.items():
                for column, rows in changed.items():
                    caught = [
                        each for each in photos.audit(column, notion=notion)[:count] if int(each.id) in rows
                    ]
                    precisions.append(len(caught) / count)
                    is_mended += [each.likely == truth[int(each.id)] for each in caught]
        row(title, count, *map(percent, (*found.values(), is_mended)))


def scores(options):
    """The 5th, 50th and 95th percentiles of the scores of the ten best hits, and of one far down."""
    row("search", "ten best", "at rank 1,000")
    with labelled_collection(options, "car-colors", options.model, options.precision) as photos:
        prompts = (options.data / "car-colors/colors.txt").read_text().splitlines()
        photos.create_notion("colors", prompts, replace=True)
        keys, texts = [hvdb.Id(hit.id) for hit in photos.browse(limit=20)[0]], list(map(hvdb.Text, prompts))
        for title, queries, settings in (
            ("picture", keys, {"rerank": "none"}),
            ("picture, re-ranked", keys, {}),
            ("text", texts, {}),
            ("picture, by a notion", keys, {"notion": "colors", "rerank": "none"}),
            ("picture, by a notion, re-ranked", keys, {"notion": "colors"}),
        ):
            pages = photos.search_many(queries, k=1000, **settings)
            found = np.array([[hit.score for hit in hits] for hits in pages])
            row(title, *(np.percentile(each, [5, 50, 95]).round(2) for each in (found[:, :10], found[:, -1])))


def clip_scores(options):
    """The same for OpenAI's ViT-B/32, from its published embeddings of Caltech-101 and of LVIS's names."""
    images, texts = clip_images(options.data, "caltech101_test")[0], clip_texts(options.data, "lvis")[1]
    shown = np.unique((images @ texts.T).argmax(axis=1))  # the names that some picture is nearest to
    for title, queries, first in (("picture", images[::10], 1), ("text", texts[shown], 0)):
        found = -np.sort(-(queries @ images.T), axis=1)[:, first : first + 1000]
        row(title, *(np.percentile(each, [5, 50, 95]).round(2) for each in (found[:, :10], found[:, -1])))


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("--model", default="siglip2")
    arguments.add_argument("--precision", default="int8")
    arguments.add_argument("--only", action="append", metavar="TASK")
    run_parts(arguments, tags, audits, scores, clip_scores)
