"""A taught notion names its classes as the labels do."""

import numpy as np


def test_labels_overrule_prompts_that_the_model_misreads(catalogue, factors):
    misread = np.roll(factors.prompts["color"], 1, axis=0)
    catalogue.create_notion("taught", factors.names("color"), embeddings=misread, label="color")
    right = {f"p{row}": f"color{label}" for row, label in enumerate(factors.labels["color"])}
    assert np.mean([tag.prompt == right[tag.id] for tag in catalogue.tags("taught")]) > 0.9
    hits = catalogue.search(id="p0", notion="taught", k=100)
    assert np.mean([hit.prompt == right[hit.id] for hit in hits]) > 0.9
