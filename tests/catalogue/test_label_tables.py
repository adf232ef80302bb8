"""Tables of labels for training."""

import os

from hvdb.training.datasets import load_dataset


def test_a_row_without_a_label_is_named(save, caplog):
    dataset = load_dataset(save(",path,label,split\n0,a.jpg,photo,train\n1,b.jpg,,train\n2,c.jpg,scan,Test"))
    assert list(map(os.path.basename, dataset.paths)) == ["a.jpg", "c.jpg"]
    assert (list(dataset.labels), list(dataset.splits)) == (["photo", "scan"], ["train", "test"])
    assert "left out: 1, from line 3" in caplog.text
