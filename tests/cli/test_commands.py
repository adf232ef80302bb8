"""The command line's output, mistakes and housekeeping."""

import json
import sys

import pytest
import typer
from helpers import save_pictures

import hvdb
from hvdb_cli.main import COMMANDS, build


def test_several_queries_give_one_line_each(cli, demo, demo_photos):
    out = cli(
        "search",
        demo_photos / "cat-red.jpg",
        "--text",
        "coins",
        "--id",
        demo_photos / "cat-red.jpg",
        "--json",
    ).out
    assert [len(json.loads(line)["hits"]) for line in out.splitlines()] == [10, 10, 10]


@pytest.fixture(scope="module")
def unchanging(demo_database, tmp_path_factory):
    """One copy of the demo database for all the mistakes."""
    with hvdb.open(tmp_path_factory.mktemp("mistakes")) as photos:
        with hvdb.open(demo_database) as source:
            source.copy_to(photos)
        yield photos


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("search PHOTOS/cat-rde.jpg", 1, "Did you mean 'cat-red.jpg'"),
        ("search PHOTOS/cat-red.jpg --notion colrs", 1, "Did you mean 'colors'"),
        ("search --id nothing", 1, "No asset has the id"),
        ("search --text x -c defautl", 1, "Did you mean 'default'"),
        ("search --text x --where colour=red", 1, "Known fields: camera, favourite, folder"),
        ("search PHOTOS/cat-red.jpg --sheet PHOTOS/cat-blue.jpg", 1, "hvdb did not draw it"),
        ("notion export colors PHOTOS/cat-blue.jpg", 1, "is not a notion"),
        ("search", 2, "give an image"),
        ("ingest PHOTOS --model clip", 1, "was made with lite"),
        ("ingest PHOTOS --model lit", 1, "Did you mean 'lite'"),
        ("ingest nowhere", 1, "does not exist"),
        ("ingest PHOTOS --shard 0/2", 2, "1 ≤ I ≤ N"),
        ("notion create --preset colors", 1, "already a notion"),
        ("notion create x --template {} --values red,Red", 1, "two distinct prompts"),
        ("notion create a:b --preset colors", 1, "cannot name a notion"),
        ("collection delete default", 1, "--yes"),
    ],
)
def test_mistakes_get_a_message_and_change_nothing(
    cli, unchanging, demo_photos, monkeypatch, arguments, status, message
):
    monkeypatch.setenv("HVDB_DB", unchanging.location)
    before = unchanging.info()
    assert message in cli(*arguments.replace("PHOTOS", str(demo_photos)).split(), status=status).err
    assert unchanging.info() == before


def test_managing_notions_and_collections(cli, demo):
    long = cli(
        "notion", "create", "long", "--template", "a {} " + "very " * 300, "--values", "cat,dog", "--no-index"
    )
    assert "too long for the model" in long.err
    assert [(each["name"], each["indexed"]) for each in cli("notion", "list", "--json").json] == [
        ("colors", True),
        ("long", False),
    ]
    assert "a red object" in cli("notion", "show", "colors").out
    cli("notion", "delete", "long")
    cli("notion", "export", "colors")
    cli("notion", "import", "colors.notion", "--name", "again")
    assert demo.info().notions == ["again", "colors"]
    assert cli("collection", "list", "--json").json == ["default"]
    cli("collection", "delete", "default", "--yes")
    assert cli("collection", "list", "--json").json == []


def test_doctor(cli, demo, tmp_path, monkeypatch):
    healthy = cli("doctor", "--json").json
    assert healthy["provider"].endswith("ExecutionProvider")
    assert "lite" in healthy["models"]
    assert "default" in healthy["database"]
    for name in ("onnxruntime", "onnxruntime_gpu"):
        (tmp_path / f"{name}-1.0.dist-info").mkdir()
        (tmp_path / f"{name}-1.0.dist-info/METADATA").write_text(f"Name: {name}\nVersion: 1.0\n")
    monkeypatch.syspath_prepend(tmp_path)
    assert "both installed" in cli("doctor", status=1).err


def commands_under(group, words=()):
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from commands_under(command, (*words, name))
        else:
            yield (*words, name), command


def test_no_option_of_any_command_drops_a_value(capsys):
    application = typer.main.get_command(build(list(COMMANDS)))
    refused = set()
    for words, command in commands_under(application):
        for option in command.params:
            if option.param_type_name != "option" or option.multiple:
                continue
            if option.secondary_opts:
                twice = [option.opts[0], option.secondary_opts[0]]
            elif not option.is_flag:
                twice = [option.opts[0], "1", option.opts[-1], "2"]
            else:
                continue
            with pytest.raises(SystemExit, match="2"):
                application.main([*words, *twice])
            assert "only once" in capsys.readouterr().err, (words, twice)
            refused.add((*words, option.opts[0]))
    assert {("export", "--vectors"), ("notion", "create", "--index"), ("search", "-k")} <= refused


def test_repeatable_options_and_switches_may_be_repeated(cli, quick, tmp_path):
    files = save_pictures(tmp_path / "photos", 3)
    quick.ingest(files)
    listed = cli("list", "--where", "name!=0", "--where", "name!=2", "--paths", "--paths").out
    assert listed.splitlines() == [str(files[1])]
    assert "either FILE or --out" in cli("notion", "export", "color", "a", "--out", "b", status=2).err


@pytest.mark.skipif(sys.platform == "win32", reason="Windows refuses the name")
def test_a_path_is_never_printed_as_two(cli, quick, tmp_path):
    (file,) = save_pictures(tmp_path / "two\nlines", 1)
    quick.ingest(file)
    assert not cli("list", "--paths", status=1).out
    assert cli("list", "-0").out == f"{file}\0"
