"""An encoder written for 0.1.0 works, and is handed nothing that it does not know."""

import pytest
from released.shop import MODEL, PROMPTS, photo
from released_encoder import RUNTIMES

import hvdb
from hvdb.errors import ModelError


def test_the_example_plugin_runs_as_it_is(in_memory, demo_photos):
    with hvdb.open(in_memory, model="released-pixels:2") as photos:
        assert photos.ingest(demo_photos).added == len(list(demo_photos.glob("*.jpg")))
    with hvdb.open(in_memory) as photos:
        info = photos.info()
        assert (info.model, info.dim, info.reads_text) == ("released-pixels:2", 12, False)
        assert photos.search(demo_photos / "cat-green.jpg")[0].path.endswith("-green.jpg")
        with pytest.raises(ModelError):
            photos.search(text="a cat")


def test_the_defaults_of_python_reach_it_as_known_values(in_memory, shop_files):
    RUNTIMES.clear()
    with hvdb.open(in_memory, model=MODEL) as photos:
        assert photos.ingest(shop_files / "photos").added == 25
        photos.create_notion("look", PROMPTS)
        assert photos.search(photo(shop_files, 0).read_bytes(), like=["plain"])
    assert {runtime.precision for runtime in RUNTIMES} <= {"fp32", "fp16", "int8"}
    assert any(runtime.bulk for runtime in RUNTIMES)


def test_the_defaults_of_the_command_reach_it_as_known_values(cli, in_memory, shop_files):
    RUNTIMES.clear()
    assert cli("ingest", shop_files / "photos", "--model", MODEL, "--db", in_memory, "--json").json["added"]
    assert {runtime.precision for runtime in RUNTIMES} <= {"fp32", "fp16", "int8"}


@pytest.mark.parametrize("precision", ["fp32", "fp16", "int8"])
def test_a_chosen_precision_and_device_reach_it(cli, in_memory, shop_files, precision):
    RUNTIMES.clear()
    choices = ["--model", MODEL, "--precision", precision, "--device", "cpu"]
    cli("ingest", shop_files / "photos", *choices, "--db", in_memory)
    assert {(each.precision, each.device) for each in RUNTIMES if each.bulk} == {(precision, "cpu")}
