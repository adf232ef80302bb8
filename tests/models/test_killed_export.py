"""An export that is cut short."""

from helpers import random_clip
from killing import run_until


def test_a_killed_export_is_never_used(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("HVDB_CACHE", str(tmp_path / "cache"))
    model = random_clip(tmp_path / "model", layers=1)
    run_until("run", 1, "model", "export", model, owner=("hvdb_onnx.session", "Session"))
    assert not any(each["bundle"] for each in cli("model", "list", "--json").json)
    cli("model", "export", model)
    assert not list((tmp_path / "cache/models").glob(".*.partial"))
