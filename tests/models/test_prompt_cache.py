"""Many texts at once."""

from contextlib import contextmanager

import numpy as np
import onnxruntime
import pytest

from hvdb import progress, registry
from hvdb.files import cache_root
from hvdb.ports import Runtime

PROMPTS = [f"a photo of {'very ' * (number % 7)}many, {number}" for number in range(100)]


@pytest.fixture
def batches(monkeypatch):
    """The size of each batch that ONNX Runtime gets."""
    sizes, run = [], onnxruntime.InferenceSession.run

    def counting(self, outputs, inputs):
        sizes.append(len(inputs["ids"]))
        return run(self, outputs, inputs)

    monkeypatch.setattr(onnxruntime.InferenceSession, "run", counting)
    return sizes


def embed(model, texts):
    return registry.open_encoder(model, Runtime("cpu")).embed_texts(texts)


def test_an_edited_line_costs_one_line(small_model, batches):
    embed(small_model, PROMPTS)
    assert (sum(batches), max(batches)) == (100, 16)
    batches.clear()
    edited = [*PROMPTS[:0:-1], "something else", PROMPTS[5]]
    together = embed(small_model, edited)
    assert batches == [1]
    encoder = registry.open_encoder(small_model, Runtime("cpu"))
    np.testing.assert_allclose(together, [encoder.embed_texts([text])[0] for text in edited], atol=1e-5)


def test_progress_counts_what_is_new(small_model):
    steps = []

    @contextmanager
    def display(description, total):
        yield steps.append
        assert total == sum(steps)

    embed(small_model, PROMPTS[:30])
    progress.show_with(display)
    embed(small_model, PROMPTS)
    assert sum(steps) == 70


def test_each_model_has_its_own_cache(small_model, clips):
    assert np.abs(embed(small_model, PROMPTS[:3]) - embed(str(clips["quickgelu"]), PROMPTS[:3])).max() > 1e-4


def test_a_single_query_leaves_no_trace(small_model):
    embed(small_model, ["something private"])
    assert not (cache_root() / "prompts").exists()


@pytest.mark.parametrize("kept_share", [0, 0.5])
def test_a_damaged_cache_is_filled_again(small_model, batches, kept_share):
    expected = embed(small_model, PROMPTS)
    (file,) = cache_root().glob("prompts/*.sqlite")
    content = file.read_bytes()
    file.write_bytes(content[: int(kept_share * len(content))].ljust(len(content), b"\0"))
    np.testing.assert_allclose(embed(small_model, PROMPTS), expected, atol=1e-5)
    embed(small_model, PROMPTS)
    batches.clear()
    embed(small_model, PROMPTS)
    assert batches == []
