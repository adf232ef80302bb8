"""hvdb, rclip and fastembed in turn: whole processes, the same ViT-B-32-256 weights, the same distinct files.

The peers need an environment of their own, as they install the other build of ONNX Runtime:

    python -m venv PEERS && PEERS/bin/pip install rclip fastembed
    python benchmarks/peers.py --data DATA --work W --peers PEERS
"""

import json
import os
import shutil
import sqlite3
import timeit
from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np
from common import (
    HVDB,
    distinct_jpegs,
    large_collection,
    measure,
    medians,
    parser,
    random_clip,
    row,
    run_parts,
    synthetic_vectors,
)

FASTEMBED = """
import sys
from pathlib import Path
from fastembed import ImageEmbedding

if __name__ == "__main__":
    model, folder, parallel = sys.argv[1:]
    files = sorted(map(str, Path(folder).iterdir()))
    embedder = ImageEmbedding("Qdrant/clip-ViT-B-32-vision", specific_model_path=model)
    assert sum(1 for _ in embedder.embed(files, parallel=int(parallel) or None)) == len(files)
"""


def export_for_peers(options):
    """open_clip's own graphs, laid out as each peer expects them."""
    home = options.work / "peer-models"
    graphs = home / "ViT-B-32-256-datacomp_s34b_b86k"
    if not (home / "preprocessor_config.json").exists():
        import open_clip
        import torch

        model = open_clip.create_model(f"local-dir:{random_clip(options.work)}").eval()
        graphs.mkdir(parents=True, exist_ok=True)
        model.forward = model.encode_text
        for name, module, example, key in [
            ("visual.onnx", model.visual, torch.zeros(2, 3, 256, 256), "input"),
            ("textual.onnx", model, open_clip.tokenize(["a", "b"]), "input"),
        ]:
            shapes = ({0: torch.export.Dim.DYNAMIC},)
            torch.onnx.export(
                module,
                (example,),
                graphs / name,
                input_names=[key],
                dynamic_shapes=shapes,
                external_data=False,
                verbose=False,
            )
            fold_constants(graphs / name)
        rename_input(graphs / "visual.onnx", home / "model.onnx", "pixel_values")
        (home / "tokenizer").mkdir(exist_ok=True)
        shutil.copy(open_clip.tokenizer.default_bpe(), home / "tokenizer")
        (home / "fastembed_run.py").write_text(FASTEMBED)
        (home / "config.json").write_text("{}")
        steps = dict.fromkeys(
            ("do_resize", "do_center_crop", "do_rescale", "do_normalize", "do_convert_rgb"), True
        )
        colours = {"image_mean": open_clip.OPENAI_DATASET_MEAN, "image_std": open_clip.OPENAI_DATASET_STD}
        sizes = {"size": {"shortest_edge": 256}, "crop_size": {"height": 256, "width": 256}, "resample": 3}
        (home / "preprocessor_config.json").write_text(
            json.dumps({"image_processor_type": "CLIPImageProcessor", **steps, **colours, **sizes})
        )
    return home


def fold_constants(graph):
    """open_clip's graph splits its attention weights at run time, which would slow the peers' start."""
    import onnxruntime

    settings = onnxruntime.SessionOptions()
    settings.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    settings.optimized_model_filepath = str(graph)
    onnxruntime.InferenceSession(graph.read_bytes(), settings, providers=["CPUExecutionProvider"])


def rename_input(source, target, name):
    import onnx

    model = onnx.load(source)
    for node in model.graph.node:
        node.input[:] = [name if each == "input" else each for each in node.input]
    model.graph.input[0].name = name
    onnx.save(model, target)


def rclip(options, folder, *arguments):
    environment = os.environ | {"RCLIP_DATADIR": str(export_for_peers(options)), "HF_HUB_OFFLINE": "1"}
    run = measure(options.peers / "bin/rclip", *arguments, cwd=folder, env=environment)
    assert run.out.count(".jpg") == 10, run.out
    return run.seconds


def rclip_ingest(options, folder):
    """rclip cannot index without searching, so a search's time is taken off."""
    (export_for_peers(options) / "db.sqlite3").unlink(missing_ok=True)
    return rclip(options, folder, "cat") - rclip(options, folder, "-n", "cat")


def fastembed_ingest(options, folder, parallel):
    home = export_for_peers(options)
    return measure(options.peers / "bin/python", home / "fastembed_run.py", home, folder, parallel).seconds


def hvdb_ingest(options, folder, precision):
    db = options.work / "peer-db"
    shutil.rmtree(db, ignore_errors=True)
    run = measure(
        *HVDB,
        "ingest",
        folder,
        "--db",
        db,
        "--model",
        random_clip(options.work),
        "--precision",
        precision,
        "--device",
        "cpu",
        "--json",
    )
    assert json.loads(run.out)["added"] == len(os.listdir(folder))
    return run.seconds


def ingest(options):
    trial = distinct_jpegs(options, "web", 16)
    hvdb_ingest(options, trial, "int8")  # the one-off export and check
    for kind in ("camera", "web"):
        folder = distinct_jpegs(options, kind, options.images)
        peers = {
            "rclip": partial(rclip_ingest, options, folder),
            "fastembed": partial(fastembed_ingest, options, folder, 0),
            "fastembed, parallel": partial(fastembed_ingest, options, folder, os.cpu_count()),
        }
        commands = peers | {
            "hvdb fp32": partial(hvdb_ingest, options, folder, "fp32"),
            "hvdb int8": partial(hvdb_ingest, options, folder, "int8"),
        }
        seconds = medians(commands, options.repeats)
        for name, each in seconds.items():
            row(kind, name, f"{each:.1f} s", f"{min(map(seconds.get, peers)) / each:.2f}×")


def search(options):
    db, folder = large_collection(options, 100_000), distinct_jpegs(options, "web", 16)
    rclip_ingest(options, folder)
    with closing(sqlite3.connect(export_for_peers(options) / "db.sqlite3")) as index, index:
        rows = (
            (f"{folder}/{n}-x.jpg", each.astype(np.float32).tobytes())
            for n, each in enumerate(synthetic_vectors(options, 100_000))
        )
        index.executemany("INSERT INTO images(filepath, modified_at, size, vector) VALUES (?, 0, 0, ?)", rows)
    image = distinct_jpegs(options, "web", 96) / "50.jpg"  # in neither index, so both must embed it
    for kind, ours, theirs in [("image", [image], image), ("text", ["--text", "a red car"], "a red car")]:
        commands = {
            "rclip": partial(rclip, options, folder, "-n", theirs),
            "hvdb": lambda ours=ours: (
                measure(*HVDB, "search", *ours, "--notion", "things", "--db", db, "--device", "cpu").seconds
            ),
        }
        seconds = medians(commands, 7)
        row(
            kind,
            *(f"{name} {each:.2f} s" for name, each in seconds.items()),
            f"{seconds['rclip'] / seconds['hvdb']:.2f}×",
        )


def sgemm(options):
    """The machine's ceiling. Which library comes nearest depends on who made the processor."""
    import onnx
    import onnxruntime
    import torch

    square = np.random.default_rng(0).random((2048, 2048), np.float32)
    model = onnx.parser.parse_model("""
        <ir_version: 10, opset_import: ["": 21]>
        product (float[2048, 2048] left) => (float[2048, 2048] out) { out = MatMul(left, right) }
    """)
    model.graph.initializer.append(onnx.numpy_helper.from_array(square, "right"))
    session = onnxruntime.InferenceSession(model.SerializeToString(), providers=["CPUExecutionProvider"])
    tensor = torch.from_numpy(square)
    for name, multiply in {
        "ONNX Runtime": lambda: session.run(None, {"left": square}),
        "NumPy": lambda: square @ square,
        "PyTorch": lambda: tensor @ tensor,
    }.items():
        seconds = min(timeit.repeat(multiply, number=1, repeat=50))
        row(name, f"{2 * len(square) ** 3 / seconds / 1e9:.0f} GFLOP/s")


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("--peers", type=lambda text: Path(text).absolute(), required=True)
    arguments.add_argument("--images", type=int, default=500)
    arguments.add_argument("--repeats", type=int, default=5)
    run_parts(arguments, ingest, search, sgemm)
