"""SigLIP 2 on its real weights. These skip only if the hub refuses them."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import skimage.data
from helpers import ROOT
from models.references import assert_matches_transformers, cosines, embed_files, export_or_skip
from PIL import Image

import hvdb
from hvdb import registry
from hvdb.notions.embedding import group_means
from hvdb.notions.vocabulary.embedded import shipped_embeddings
from hvdb.notions.vocabulary.words import all_words
from hvdb.ports import Runtime
from hvdb.training import hub
from hvdb_onnx.presets import PRESETS

TEXTS = [
    "A Red Car",
    "",
    "Zwei Hunde spielen im Schnee, ÄÖÜ ß!",
    "Красная машина",
    "一只猫在睡觉 🐈",
    "قطة سوداء",
    "लाल गाड़ी",
    "  spaces,\ttabs and\nlines  ",
    "word " * 200,
]


@pytest.fixture(scope="module", autouse=True)
def bundle():
    return export_or_skip("siglip2")


@pytest.fixture(scope="module")
def photographs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("photographs")
    for name in ("astronaut", "camera", "chelsea", "coffee", "coins", "rocket"):
        Image.fromarray(getattr(skimage.data, name)()).save(folder / f"{name}.png")
    return sorted(folder.iterdir())


def test_files_and_strings_give_the_vectors_of_transformers(photographs):
    preset = PRESETS["siglip2"]
    folder = hub.fetch(preset.source.removeprefix("hf:"), revision=preset.revision)
    assert_matches_transformers("siglip2", folder, photographs, TEXTS)


def test_the_fingerprint_is_fixed():
    """Collections would be refused if it changed."""
    assert registry.open_encoder("siglip2", Runtime()).info.fingerprint == "8542fabca6ef20821e606e51c758f117"


def test_the_package_has_this_models_embedding_of_the_whole_vocabulary():
    encoder = registry.open_encoder("siglip2", Runtime("cpu"))
    groups = [group for word in all_words().values() for group in word.groups]
    shipped = shipped_embeddings(encoder.info.fingerprint, groups)
    assert len(shipped) == len(groups), "run `make vocabulary`"
    rows = range(0, len(groups), 997)
    fresh = group_means(encoder.embed_texts, [groups[row] for row in rows])
    np.testing.assert_allclose([shipped[row] for row in rows], fresh, atol=1e-3)
    assert shipped_embeddings("another model", groups) == {}


def test_the_bundle_is_half_of_the_checkpoint(bundle):
    assert sum(file.stat().st_size for file in bundle.iterdir()) < 760_000_000


def test_int8_stays_near_fp32(photographs, monkeypatch):
    monkeypatch.setattr("hvdb_onnx.precision.sums_overflow", lambda: True)  # the coarser kind, on any CPU
    exact, reduced = (registry.open_encoder("siglip2", Runtime("cpu", each)) for each in ("fp32", "int8"))
    together = embed_files(reduced, photographs)
    agreement = cosines(embed_files(exact, photographs), together)
    assert 0.99 < agreement.mean() < 0.9999
    assert agreement.min() > 0.98
    np.testing.assert_array_equal(embed_files(reduced, photographs[2:3]), together[2:3])


def test_the_three_commands_with_no_flag_and_no_torch(demo_photos, db):
    def run(*arguments):
        spy = "import sys, atexit; atexit.register(lambda: print('torch' in sys.modules)); "
        command = [sys.executable, "-c", spy + "from hvdb_cli.main import main; main()", *map(str, arguments)]
        *lines, has_torch = subprocess.run(
            command, stdout=subprocess.PIPE, text=True, check=True
        ).stdout.split("\n")[:-1]
        assert has_torch == "False"
        return [os.path.basename(line) for line in lines]

    run(
        "ingest",
        *demo_photos.glob("*-blue.jpg"),
        *demo_photos.glob("*-red.jpg"),
        *demo_photos.glob("*-green.jpg"),
    )
    run("notion", "create", "--prompts", ROOT / "examples/colors.txt")
    query = demo_photos / "cat-blue.jpg"
    assert sorted(run("search", query, "-k", 2, "--paths")) == ["cat-green.jpg", "cat-red.jpg"]
    by_colour = run("search", query, "--notion", "colors", "-k", 4, "--paths")
    assert [name.partition("-")[2] for name in by_colour] == ["blue.jpg"] * 4
    with hvdb.open(db) as photos:
        for words, subject in (("a rocket", "rocket"), ("eine Tasse Kaffee", "coffee"), ("一只猫", "cat")):
            assert os.path.basename(photos.search(text=words)[0].path).startswith(subject)
        quickest = registry.open_encoder("siglip2", Runtime()).best_precision([])
        assert quickest != "fp32"
        (expected,) = embed_files(
            registry.open_encoder("siglip2", Runtime("auto", quickest, bulk=True)), [query]
        )
        assert photos.search(expected, rerank="none")[0].score > 0.9998  # which fp32 would not reach


def test_vectors_of_clip_get_the_upgrade_step(cli, demo_photos):
    cli("ingest", demo_photos / "cat-red.jpg")
    np.save("clip.npy", np.ones((1, 512), np.float32))
    Path("rows.csv").write_text("id\nshoe\n")
    outcome = cli("ingest", "--vectors", "clip.npy", "--metadata", "rows.csv", "--id-column", "id", status=1)
    assert "HVDB_MODEL=clip" in outcome.err
