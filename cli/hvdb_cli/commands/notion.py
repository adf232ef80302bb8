"""`hvdb notion`"""

from functools import partial
from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

import hvdb
from hvdb.errors import ConflictError
from hvdb_cli import completion, options, output
from hvdb_cli.options import open_collection

command = typer.Typer(rich_markup_mode=None)

_LISTED = 12

Name = Annotated[
    str, Argument(metavar="NAME", autocompletion=completion.stored_notions, help="The notion's name.")
]
Replace = Annotated[bool, Option("--replace", help="Replace a notion of the same name.")]
Index = Annotated[
    bool, Option("--index/--no-index", help="Also store a named vector, which makes search quick.")
]
Dim = Annotated[int, Option(min=1, max=1024, help="The most dimensions to keep.")]


@command.command()
def create(
    name: Annotated[
        str | None,
        Argument(
            metavar="[NAME]", help="Alone, a word such as mood. Default: the file's, preset's or column's."
        ),
    ] = None,
    prompts: Annotated[
        Path | None, Option(metavar="FILE", help="A text file with one prompt on each line.")
    ] = None,
    templates: Annotated[
        list[str] | None, Option("--template", metavar="TEXT", help='Like "a {} car". Several are averaged.')
    ] = None,
    values: Annotated[str | None, Option(metavar="A,B,C", help="What fills the templates.")] = None,
    values_from: Annotated[
        str | None,
        Option(
            metavar="COL[,COL...]",
            autocompletion=completion.columns,
            help="Take the values from a column. Several make a tree.",
        ),
    ] = None,
    tree: Annotated[
        Path | None,
        Option(metavar="FILE", help="Lines like Footwear > Shoes > Heels, or a word such as animal."),
    ] = None,
    label: Annotated[
        str | None,
        Option(
            metavar="COL",
            autocompletion=completion.columns,
            help="The rows that have a value in this column teach it too.",
        ),
    ] = None,
    preset: Annotated[
        str | None, Option(metavar="NAME", help="Ready-made prompts: see `hvdb notion presets`.")
    ] = None,
    subject: Annotated[
        str | None, Option(metavar="NOUN", help="What a word's or a preset's prompts speak of, such as car.")
    ] = None,
    complete: Annotated[
        bool, Option("--complete/--no-complete", help="Take in the values that the prompts leave out.")
    ] = True,
    where: Annotated[list[str] | None, Option(metavar="EXPR", help="Fit it to these assets only.")] = None,
    method: Annotated[
        Literal["balanced", "adaptive", "indirect", "svd"] | None,
        Option(help="How it is fitted. Default: balanced."),
    ] = None,
    dim: Dim = 128,
    center: Annotated[
        bool, Option("--center/--no-center", help="Subtract the collection's mean first.")
    ] = True,
    index: Index = True,
    seed: options.Seed = 0,
    replace: Replace = False,
    out: Annotated[
        Path | None, Option(metavar="FILE", help="Write a notion file, and store nothing.")
    ] = None,
    model: options.Model = None,
    vector: options.Vector = None,
    device: options.Device = "auto",
    db: options.Db = None,
    collection: options.CollectionName = "default",
    as_json: options.Json = False,
) -> None:
    """Learn a notion from one word, or from prompts that differ only in what you care about.

    \b
    hvdb notion create mood
    hvdb notion create --prompts colors.txt
    hvdb notion create --preset colors --subject car
    hvdb notion create size --template "a {} dog" --values tiny,small,large,huge
    hvdb notion create --values-from color --template "a {} product" --label color
    hvdb notion create --tree categories.txt
    """
    sources = (prompts, values, preset, values_from, tree)
    word = None if any(sources) else name
    has_stray_flag = (templates and (prompts or preset or word)) or (subject and not (preset or word))
    if sum(map(bool, (*sources, word))) != 1 or has_stray_flag or (values and not templates):
        raise typer.BadParameter(
            "give one of a word or --preset with any --subject, --prompts, --template with --values, "
            "or --values-from or --tree with any --template"
        )
    with open_collection(db, collection, model, device, vector) as photos:
        source: hvdb.Prompts | hvdb.Tree
        if word:
            source = hvdb.Prompts.from_word(word, subject)
        elif prompts:
            source = hvdb.Prompts.from_file(prompts)
        elif preset:
            source = hvdb.Prompts.from_preset(preset, subject)
        elif tree and not (tree.is_file() or tree.suffix or tree.parent.name or templates):
            source = photos.tree_from(str(tree), where=where)
        elif tree:
            source = hvdb.Tree.from_file(tree, templates or ())
        elif values_from:
            source = photos.prompts_from(*values_from.split(","), templates=templates or ())
        else:
            source = hvdb.Prompts.from_templates(templates or (), (values or "").split(","))
        if not (name := name or source.name):
            raise typer.BadParameter("a notion made from a template needs a NAME")
        falls_back = not out and photos.why_no_stored_notions()  # reading the collection warns of the reason
        if falls_back:
            out = _file_for(name, replace)
        make = photos.fit_notion if out else partial(photos.create_notion, index=index, replace=replace)
        notion = make(
            name,
            source,
            method=method,
            dim=dim,
            center=center,
            seed=seed,
            label=label,
            complete=complete,
            where=where,
        )
        if out:
            notion.save(out)
        review = photos.review_notion(notion)
    if as_json:
        output.print_json({**notion.summary(), "review": review})
    else:
        _report(f"Wrote {out}:" if out else "Created", notion, as_json)
        _print_review(review)
    if falls_back:
        output.say(f"The notion is in a file, and not in the collection. Search with --notion {out}.")
    if review.warning and out:  # storing a notion has said it already
        output.say(f"Warning: {review.warning}")


@command.command()
def train(
    name: Name,
    label: Annotated[
        str, Option(metavar="COL", autocompletion=completion.columns, help='A column, or "folder".')
    ],
    where: Annotated[
        list[str] | None, Option(metavar="EXPR", help="The rows to train on. The rest are held out.")
    ] = None,
    geometry: options.Geometry = "hyperbolic",
    curvature: options.Curvature = "0.1",
    dim: Dim = 128,
    batch: Annotated[int, Option(min=4, help="The most assets in a batch.")] = 128,
    steps: Annotated[int, Option(min=1, help="The most steps to try.")] = 300,
    lr: Annotated[float, Option(help="The highest learning rate to try.")] = 1e-3,
    seed: options.Seed = 0,
    replace: Replace = False,
    device: options.Device = "auto",
    db: options.Db = None,
    collection: options.CollectionName = "default",
    as_json: options.Json = False,
) -> None:
    """Learn a notion from labels, on the embeddings already stored.

    \b
    hvdb notion train models --label model --where split=train
    """
    settings = hvdb.HeadSettings(geometry, dim, options.parse_curvature(curvature), batch, steps, lr, seed)
    with open_collection(db, collection, device=device) as photos:
        result = photos.train_notion(name, label, where=where, settings=settings, replace=replace)
    if as_json:
        output.print_json({**vars(result), "notion": result.notion.summary()})
        return
    _report("Trained", result.notion, as_json)
    output.print_line(f"Chosen: {result.steps} steps at a rate of {result.lr:g}.")
    output.print_line(f"Held out: {result.held_out} ({result.plain.queries:,} queries).")
    rows = {"plain": result.plain, name: result.trained}.items()
    output.print_table(
        ("", "MAP@R", "R@1"), ((row, *map(output.percent, (s.map_at_r, s.precision_at_1))) for row, s in rows)
    )
    if result.on_radius is not None:
        output.print_line(f"{output.percent(result.on_radius)}% of the points lie on the clipping radius.")


@command.command("list")
def list_notions(
    db: options.Db = None,
    collection: options.CollectionName = "default",
    as_json: options.Json = False,
) -> None:
    """List the collection's notions.

    \b
    hvdb notion list
    """
    with open_collection(db, collection) as photos:
        notions = photos.notions()
    if as_json:
        output.print_json([notion.summary() for notion in notions])
    elif notions:
        rows = (
            (n.name, n.method, n.geometry, n.dim, len(n.prompts), "yes" if n.indexed else "no")
            for n in notions
        )
        output.print_table(("name", "method", "geometry", "dim", "prompts", "indexed"), rows)
    else:
        output.say("There are no notions yet. Try `hvdb notion create colour`.")


@command.command()
def show(
    name: Name,
    db: options.Db = None,
    collection: options.CollectionName = "default",
    as_json: options.Json = False,
) -> None:
    """Show a notion and its prompts.

    \b
    hvdb notion show colors
    """
    with open_collection(db, collection) as photos:
        notion = photos.notion(name)
    # What another application needs, besides the vector's name, to search the notion.
    summary = {**notion.summary(), "collection": collection, "has_head": notion.head is not None}
    if as_json:
        output.print_json(summary)
        return
    fields = {**summary, "prompts": len(notion.prompts)}
    fields["templates"] = "; ".join(notion.templates) or None
    fields |= {"added": ", ".join(notion.added) or None, "where": " and ".join(notion.where) or None}
    del fields["tree"]
    output.print_fields(fields)
    for prompt in [" > ".join(path) for path in notion.tree] or notion.prompts:
        output.print_line(f"  {prompt}")


@command.command()
def delete(
    name: Name,
    db: options.Db = None,
    collection: options.CollectionName = "default",
    as_json: options.Json = False,
) -> None:
    """Delete a notion and its named vector.

    \b
    hvdb notion delete colors
    """
    with open_collection(db, collection) as photos:
        photos.delete_notion(name)
    output.print_result(as_json, {"deleted": name}, f"Deleted the notion {name}.")


@command.command("index")
def index_notion(
    name: Name,
    yes: options.Yes = False,
    db: options.Db = None,
    collection: options.CollectionName = "default",
    as_json: options.Json = False,
) -> None:
    """Fit a notion to the collection as it is now, and index it.

    \b
    hvdb notion index colors
    """
    with open_collection(db, collection) as photos:
        notion = photos.index_notion(
            name, confirm=lambda effect: yes or output.confirm(f"{effect} Index anyway?")
        )
    _report("Refreshed", notion, as_json)


@command.command()
def export(
    name: Name,
    file: Annotated[Path | None, Argument(metavar="[FILE]", help="Default: NAME.notion")] = None,
    out: Annotated[Path | None, Option("-o", "--out", metavar="FILE", help="The same as FILE.")] = None,
    db: options.Db = None,
    collection: options.CollectionName = "default",
    as_json: options.Json = False,
) -> None:
    """Write a notion to one small file.

    \b
    hvdb notion export colors colors.notion
    """
    if file and out:
        raise typer.BadParameter("give either FILE or --out")
    file = file or out or Path(f"{name}.notion")
    with open_collection(db, collection) as photos:
        photos.export_notion(name, file)
    output.print_result(as_json, {"exported": name, "path": str(file)}, f"Wrote {file}.")


@command.command("import")
def import_notion(
    file: Annotated[Path, Argument(metavar="FILE", help="A file from `hvdb notion export`.")],
    name: Annotated[
        str | None, Option("--name", metavar="NAME", help="Default: the name in the file.")
    ] = None,
    index: Index = True,
    replace: Replace = False,
    db: options.Db = None,
    collection: options.CollectionName = "default",
    as_json: options.Json = False,
) -> None:
    """Add a notion from a file made for the same model.

    \b
    hvdb notion import colors.notion
    """
    with open_collection(db, collection) as photos:
        _report("Imported", photos.import_notion(file, name=name, index=index, replace=replace), as_json)


@command.command()
def presets(as_json: options.Json = False) -> None:
    """List the ready-made prompts.

    \b
    hvdb notion presets
    """
    prompts = {name: hvdb.Prompts.from_preset(name).labels for name in hvdb.presets()}
    if as_json:
        output.print_json(prompts)
    else:
        output.print_table(
            ("preset", "prompts", "such as"),
            ((name, len(each), "; ".join(each[:2])) for name, each in prompts.items()),
        )


@command.command()
def words(
    word: Annotated[str | None, Argument(metavar="[WORD]", help="List all of this word's values.")] = None,
    as_json: options.Json = False,
) -> None:
    """List the words that name a notion with no prompts.

    \b
    hvdb notion words
    hvdb notion words mood
    """
    known = hvdb.words()
    if word:
        prompts = hvdb.Prompts.from_word(word)
        output.print_result(as_json, {prompts.word: prompts.values}, ", ".join(prompts.values))
    elif as_json:
        output.print_json(known)
    else:
        rows = ((name, len(values), ", ".join(values[:4])) for name, values in known.items() if values[3:])
        output.print_table(("word", "values", "such as"), rows)


def _file_for(name: str, replace: bool) -> Path:
    file = Path(f"{name}.notion")
    if file.exists() and not replace:
        raise ConflictError(f"There is already a file {file}. Choose another name, or add --replace.")
    return file


def _print_review(review: "hvdb.NotionReview") -> None:
    used = sorted((each for each in review.pictures.items() if each[1]), key=lambda each: -each[1])
    rows = [(f"{count:,}", prompt) for prompt, count in used[:_LISTED]]
    if rest := used[_LISTED:]:
        rows.append((f"{sum(count for _, count in rest):,}", f"({len(rest):,} more; --json lists all)"))
    if added := sum(review.added.values()):
        rows.append((f"{added:,}", "(the added values)"))
    if review.unsuited:
        rows.append((f"{review.unsuited:,}", "(none, as they show other things)"))
    output.print_table((f"of {review.sampled:,}", "go to"), rows)
    if review.added:
        output.print_line(f"Added, as pictures have them: {_some(list(review.added))}")
    if review.alike:
        output.print_line(
            f"The model cannot tell apart: {_some([' = '.join(pair) for pair in review.alike])}"
        )
    if review.unmatched:
        output.print_line(f"These match nothing well: {_some(review.unmatched)}")


def _some(texts: list[str]) -> str:
    return "; ".join(texts[:_LISTED]) + (f"; and {len(texts) - _LISTED:,} more" if texts[_LISTED:] else "")


def _report(verb: str, notion: "hvdb.Notion", as_json: bool) -> None:
    facts = [
        f"{len(notion.prompts)} prompts" if notion.prompts else notion.geometry,
        f"{notion.dim} dimensions",
    ]
    facts.append("indexed" if notion.indexed else "not indexed")
    output.print_result(as_json, notion.summary(), f"{verb} the notion {notion.name} ({', '.join(facts)}).")
