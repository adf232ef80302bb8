"""Every public Python name of 0.1.0 is still there, and takes every call that it took."""

import inspect
from inspect import Parameter
from pathlib import Path
from pkgutil import resolve_name

import pytest

import hvdb
from hvdb import errors, ports

LINES = Path(__file__).with_name("signatures.txt").read_text().splitlines()
SIGNATURES = dict(line.removesuffix(")").split("(", 1) for line in LINES if not line.startswith("#"))
OTHER_NAMES = {
    "hvdb": "Collection HvdbError __version__",
    "hvdb.arrays": "Array",
    "hvdb.filters": "Condition FieldPath Filter",
    "hvdb.ports": "Device FieldKind Geometry Payload PointId Precision Quantization SEARCH_BREADTH",
}
ERROR_BASES = {
    "HvdbError": Exception,
    "InputError": errors.HvdbError,
    "NotFoundError": errors.InputError,
    "ConflictError": errors.InputError,
    "ImageError": errors.InputError,
    "ModelError": errors.HvdbError,
    "StoreError": errors.HvdbError,
    "FormatError": errors.HvdbError,
    "TrainingError": errors.HvdbError,
}


def positional(parameters):
    return [name for name, each in parameters.items() if each.kind <= Parameter.POSITIONAL_OR_KEYWORD]


@pytest.mark.parametrize("name", SIGNATURES)
def test_signature(name):
    released = inspect.signature(eval(f"lambda {SIGNATURES[name]}: None")).parameters
    now = inspect.signature(resolve_name(name)).parameters
    for old in released.values():
        if old.kind == Parameter.VAR_POSITIONAL:  # no caller can use its name
            assert any(each.kind == old.kind for each in now.values()), old
            continue
        assert old.name in now
        assert now[old.name].kind in (old.kind, Parameter.POSITIONAL_OR_KEYWORD), old
        if old.default is ...:
            assert now[old.name].default is not Parameter.empty, old
        elif old.default is not Parameter.empty:
            assert now[old.name].default == old.default, old
    assert positional(now)[: len(positional(released))] == positional(released)
    for new in (now[added] for added in now.keys() - released.keys()):
        is_variadic = new.kind in (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)
        assert is_variadic or new.default is not Parameter.empty, new


@pytest.mark.parametrize("module", OTHER_NAMES)
def test_other_names(module):
    assert [name for name in OTHER_NAMES[module].split() if not hasattr(resolve_name(module), name)] == []


@pytest.mark.parametrize("name", ERROR_BASES)
def test_a_plugin_can_raise_each_error_with_a_message(name):
    error = getattr(errors, name)("A {message}.")
    assert isinstance(error, ERROR_BASES[name])
    assert str(error) == "A {message}."


def test_a_name_with_two_homes_is_one_thing():
    assert (hvdb.HvdbError, hvdb.Connection, hvdb.Layout) == (
        errors.HvdbError,
        ports.Connection,
        ports.Layout,
    )
