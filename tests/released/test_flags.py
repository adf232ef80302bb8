"""Every command, argument, flag and environment variable of 0.1.0 is still there."""

import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
import released_store
import typer
from released.shop import MODEL

import hvdb
from hvdb_cli.main import COMMANDS, build

RELEASED = tomllib.loads(Path(__file__).with_name("commands.toml").read_text())


@pytest.fixture(scope="module")
def application():
    return typer.main.get_command(build(list(COMMANDS)))


def parameters(application, name, kind):
    command = application
    for word in name.split()[1:]:
        command = command.commands[word]
    return [each for each in command.params if each.param_type_name == kind]


@pytest.mark.parametrize("name", RELEASED)
def test_flags(application, name):
    options = parameters(application, name, "option")
    by_spelling = {spelling: each for each in options for spelling in each.opts + each.secondary_opts}
    required = set()
    for spellings, flag in RELEASED[name].items():
        if spellings == "arguments":
            continue
        assert set(spellings.split()) <= by_spelling.keys()
        (option,) = {by_spelling[spelling] for spelling in spellings.split()}
        assert option.is_flag == flag.get("switch", False), spellings
        assert option.multiple or not flag.get("repeatable"), spellings
        if "variable" in flag:
            variables = [option.envvar] if isinstance(option.envvar, str) else option.envvar or []
            assert flag["variable"] in variables, spellings
        if choices := getattr(option.type, "choices", None):
            assert "choices" in flag and set(flag["choices"]) <= set(choices), spellings
        if flag.get("required"):
            required.add(option)
    assert {option for option in options if option.required} <= required


@pytest.mark.parametrize("name", RELEASED)
def test_arguments(application, name):
    now, released = parameters(application, name, "argument"), RELEASED[name]["arguments"]
    for argument, usage in zip(now[: len(released)], released, strict=True):
        assert not (usage.startswith("[") and argument.required), usage
        assert argument.nargs == -1 or "..." not in usage, usage
    assert not any(argument.required for argument in now[len(released) :])


@pytest.mark.parametrize("name", RELEASED)
def test_help(cli, name):
    assert name in cli(*name.split()[1:], "--help").out


def test_short_help(cli):
    assert cli("search", "-h").out == cli("search", "--help").out


def test_the_module_runs_as_the_command():
    done = subprocess.run([sys.executable, "-m", "hvdb_cli", "--version"], capture_output=True, text=True)
    assert (done.returncode, done.stdout.split()) == (0, ["hvdb", hvdb.__version__])


def test_variables_choose_the_database_collection_and_model(cli, in_memory, shop_files, monkeypatch):
    for name, value in {"HVDB_DB": in_memory, "HVDB_COLLECTION": "mine", "HVDB_MODEL": MODEL}.items():
        monkeypatch.setenv(name, value)
    cli("ingest", shop_files / "photos")
    with hvdb.open(in_memory, "mine") as photos:
        assert (photos.info().model, photos.info().points) == (MODEL, 25)


def test_variables_set_the_connection(cli, in_memory, monkeypatch):
    variables = {"HVDB_GRPC_PORT": 6334, "HVDB_TIMEOUT": 7, "HVDB_BATCH_SIZE": 9, "HVDB_CA_FILE": "ca.pem"}
    for name, value in variables.items():
        monkeypatch.setenv(name, str(value))
    cli("collection", "list", "--db", in_memory)
    given = released_store.CONNECTIONS[in_memory]
    assert [given.grpc_port, given.timeout, given.batch_size, given.ca_file] == list(variables.values())
