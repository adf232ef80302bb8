"""int8, fp16, and the choice between them."""

import json

import numpy as np
import onnx
import onnx_ir as ir
import pytest
from helpers import picture, save_pictures
from models.references import embed_files

import hvdb
from hvdb import registry
from hvdb.errors import ModelError
from hvdb.files import cache_root
from hvdb.ports import Runtime
from hvdb_onnx.int8 import write_int8
from hvdb_onnx.int8.merging import merge_tokens
from hvdb_onnx.int8.products import round_weights
from hvdb_onnx.precision import Verdict
from hvdb_onnx.presets import Int8Tuning
from hvdb_onnx.session import read_values


def pictures(count):
    return [picture(seed) for seed in range(count)]


def never_read():
    pytest.fail("the images were read again")
    yield


def choose(model, images):
    return registry.open_encoder(model, Runtime("cpu")).best_precision(images)


@pytest.fixture
def ruinous_int8(monkeypatch):
    """Weights of two bits, which no model survives."""
    monkeypatch.setattr("hvdb_onnx.int8.products._SIGNED_BYTE", 1)


@pytest.mark.parametrize("precision", ["int8", "fp16"])
def test_lower_precision_is_checked_on_first_use(cli, small_model, tmp_path, precision):
    paths = save_pictures(tmp_path / "a", 5)
    arguments = ["ingest", "a", "--model", small_model, "--precision", precision]
    assert f"{precision} passed on 5 of your images" in cli(*arguments).err
    assert "passed" not in cli(*arguments, "-c", "second").err
    exact, reduced = (
        embed_files(registry.open_encoder(small_model, Runtime("cpu", each)), paths)
        for each in ("fp32", precision)
    )
    assert 0 < np.abs(exact - reduced).max() < 0.05


def test_a_verdict_on_a_few_images_gives_way_to_one_on_more(small_model, caplog):
    caplog.set_level("INFO", "hvdb")
    assert choose(small_model, []) == "fp32"
    for images in (pictures(1), pictures(1), pictures(9), never_read()):
        assert choose(small_model, images) == "int8"
    assert [message.split()[3] for message in caplog.messages] == ["1", "9"]


def test_auto_falls_back_and_remembers(small_model, ruinous_int8, caplog):
    assert choose(small_model, pictures(8)) == choose(small_model, never_read()) == "fp32"
    (warning,) = caplog.messages
    assert "int8 is too inexact" in warning
    with pytest.raises(ModelError, match=r'too inexact.*precision="fp32"'):
        registry.open_encoder(small_model, Runtime("cpu", "int8")).try_out(pictures(8))


def test_asking_for_int8_overrules_a_failure_on_other_images(small_model):
    choose(small_model, pictures(8))
    (file,) = cache_root().glob("models/*/verdict.json")
    file.write_text(json.dumps({"images": 24, "mean_cosine": 0.5, "least_cosine": 0.1}))
    assert choose(small_model, never_read()) == "fp32"
    registry.open_encoder(small_model, Runtime("cpu", "int8")).try_out(pictures(8))
    assert choose(small_model, never_read()) == "int8"


def test_auto_goes_on_when_the_disk_is_full(small_model, monkeypatch, caplog):
    def refuse(*arguments, **options):
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr("onnx_ir.save", refuse)
        assert choose(small_model, pictures(8)) == "fp32"
    assert "No space left" in caplog.text
    assert choose(small_model, pictures(8)) == "int8"


def test_a_verdict_sees_directions_lengths_and_nan():
    exact = np.eye(4)
    assert Verdict.compare(exact, exact + 0.01).passed
    for reduced in (exact + 0.3, 2 * exact, np.full((4, 4), np.nan)):
        assert not Verdict.compare(exact, reduced).passed


def test_int8_reaches_every_product_after_the_patches(small_model, tmp_path):
    bundle = registry.open_encoder(small_model, Runtime()).bundle
    write_int8(bundle / "image.onnx", tmp_path / "int8.onnx", 64, False, Int8Tuning())
    operators = [node.op_type for node in onnx.load(tmp_path / "int8.onnx").graph.node]
    assert operators.count("MatMul") + operators.count("Gemm") == 1
    assert operators.count("MatMulIntegerToFloat") == 2 * 6 + 1


@pytest.mark.parametrize("seed", range(3))
def test_no_pair_of_weights_can_overflow_16_bits(seed):
    weights = np.random.default_rng(seed).standard_t(5, (385, 200)).astype(np.float32)
    rounded, scales = round_weights(weights, sums_overflow=True)
    for sign in (1, -1):  # the worst input is 255 where a weight has this sign, and 0 elsewhere
        products = 255 * np.maximum(sign * rounded.astype(int), 0)
        assert (products[:-1:2] + products[1::2]).max() < 1 << 15
    seven_bits = np.abs(weights).max(axis=0) / 63
    assert (scales <= seven_bits).all()
    assert np.median(scales / seven_bits) < 0.7


def test_a_query_runs_in_the_precision_of_its_collection(small_model, db, tmp_path):
    save_pictures(tmp_path / "a", 8)
    pixels = hvdb.read_image(tmp_path / "a/3.jpg", 64)  # a file would be known by its hash
    for name, precision in (("quick", "auto"), ("exact", "fp32")):
        with hvdb.open(db, name, model=small_model, device="cpu") as photos:
            photos.ingest("a", precision=precision)
            stored = photos.vector(str(tmp_path / "a/3.jpg"))
            by_pixels, by_vector = (photos.search(each, k=8) for each in (pixels, stored))
        assert [hit.score for hit in by_pixels] == pytest.approx([hit.score for hit in by_vector], abs=2e-4)


@pytest.mark.parametrize("seed", range(3))
def test_merging_tokens_that_are_equal_changes_nothing(tmp_path, seed):
    """It holds only if the right tokens are paired, and their sizes reach every later attention."""
    blocks = "".join(
        f"""
        attended{n} = Attention <q_num_heads = 2, kv_num_heads = 2> (x{n}, x{n}, x{n})
        stream{n} = Add(x{n}, attended{n})
        x{n + 1} = LayerNormalization(stream{n}, gain)"""
        for n in range(3)
    )
    text = f"""
        <ir_version: 10, opset_import: ["": 23]>
        blocks (float[1, 12, 4] x0, float[1, 1, 4] probe) => (float[1, 1, 4] pooled, float[1, ?, 4] x3)
        <float[4] gain = {{1, 1, 1, 1}}> {{
            {blocks}
            pooled = Attention <q_num_heads = 2, kv_num_heads = 2> (probe, x3, x3)
        }}"""
    random = np.random.default_rng(seed)
    tokens = random.standard_normal((1, 12, 4), np.float32)
    tokens[0, [0, 4, 10]] = tokens[0, [3, 3, 7]]
    probe = random.standard_normal((1, 1, 4), np.float32)

    def pooled(blocks, limit):
        model = ir.from_proto(onnx.parser.parse_model(text))
        merge_tokens(model.graph, blocks, limit)
        model.graph.sort()
        result, last_tokens = read_values(
            ir.to_proto(model).SerializeToString(), tmp_path, x0=tokens, probe=probe
        )
        return result, last_tokens.shape[1]

    exact, all_tokens = pooled([], 0)
    lossless, merged_tokens = pooled([0, 1], 1e-7)
    assert (all_tokens, merged_tokens) == (12, 9)
    np.testing.assert_allclose(lossless, exact, atol=1e-5)
    assert np.abs(pooled([0], 1)[0] - exact).max() > 1e-4  # now those without a twin go too
