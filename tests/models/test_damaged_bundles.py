"""What a crash, a full disk or a bad copy does to a bundle is noticed."""

import shutil

import numpy as np
import pytest
from helpers import ROOT, picture

from hvdb import registry
from hvdb.errors import ModelError
from hvdb.files import cache_root
from hvdb.ports import Runtime


def zero(file):
    file.write_bytes(bytes(file.stat().st_size))


def truncate(file):
    file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])


def flip_a_bit(file):
    content = bytearray(file.read_bytes())
    content[-5] ^= 64
    file.write_bytes(content)


def delete(file):
    file.unlink()


def embed(model, precision="fp32"):
    encoder = registry.open_encoder(str(model), Runtime("cpu", precision))
    images = encoder.embed_images(encoder.prepare(picture(0))[None])
    return np.vstack([images, encoder.embed_texts(["a red car"])]) if encoder.info.reads_text else images


def bundle_of(model):
    return registry.open_encoder(model, Runtime()).bundle


def test_a_released_bundle_is_sound_and_gives_the_same_embeddings():
    folder = ROOT / "tests/fixtures/bundle-2"
    expected = np.load(folder / "embeddings.npz")
    np.testing.assert_allclose(
        embed(folder / "bundle"), np.vstack([expected["image"], expected["text"]]), atol=1e-5
    )


def test_a_cached_bundle_is_exported_again(cli, small_model, caplog):
    expected, weights = embed(small_model), bundle_of(small_model) / "text.onnx.data"
    zero(weights)
    np.testing.assert_allclose(embed(small_model), expected, atol=1e-6)
    assert "text.onnx.data has changed since it was written. Exporting it again" in caplog.text
    flip_a_bit(weights)
    assert "is damaged" in cli("doctor", status=1).err


@pytest.mark.parametrize("harm", [zero, truncate, flip_a_bit, delete])
@pytest.mark.parametrize("name", ["image.onnx", "image.onnx.data", "text.onnx.data", "tokenizer.json"])
def test_a_users_own_bundle_is_refused_and_left_alone(small_model, tmp_path, name, harm):
    own = shutil.copytree(bundle_of(small_model), tmp_path / "own")
    embed(own)
    harm(own / name)
    with pytest.raises(ModelError, match=f"is damaged: {name} "):
        embed(own)
    assert (own / "manifest.json").exists()


@pytest.mark.parametrize("harm", [zero, truncate, delete])
@pytest.mark.parametrize("name", ["image.onnx.data", "text.onnx.data", "tokenizer.json"])
def test_damage_shows_without_checksums_too(small_model, tmp_path, name, harm):
    own = shutil.copytree(bundle_of(small_model), tmp_path / "own")
    (own / "checksums.json").unlink()
    embed(own)
    harm(own / name)
    with pytest.raises(ModelError, match=r"is damaged|Cannot load the tokenizer"):
        embed(own)


def test_a_damaged_int8_graph_is_made_again(small_model, caplog):
    expected = embed(small_model, "int8")
    (weights,) = cache_root().glob("models/*-int8-*/image.onnx.data")
    zero(weights)
    np.testing.assert_array_equal(embed(small_model, "int8"), expected)
    assert "The int8 model is damaged" in caplog.text
