"""Each model's graphs as its own library exports them, laid out as rclip and fastembed expect them."""

import json
import shutil

from common import random_clip

from hvdb.training import hub
from hvdb_onnx.presets import PRESETS


def siglip_for_fastembed(work):
    """The default model's real weights."""
    home = work / "peer-siglip"
    if not (home / "preprocessor_config.json").exists():
        import torch
        from transformers import AutoModel

        preset = PRESETS["siglip2"]
        name = preset.source.removeprefix("hf:")
        folder = hub.fetch(name, "preprocessor_config.json", revision=preset.revision)
        (home / "onnx").mkdir(parents=True, exist_ok=True)
        export(
            AutoModel.from_pretrained(folder).vision_model.eval(),
            torch.zeros(2, 3, 224, 224),
            home / "onnx/vision_model.onnx",
            input_names=["pixel_values"],
            output_names=["last_hidden_state", "pooler_output"],
        )
        for file in ("config.json", "preprocessor_config.json"):
            shutil.copyfile(folder / file, home / file)
    return home


def clip_for_peers(work):
    """ViT-B-32-256, which is rclip's model, with random weights."""
    home = work / "peer-clip"
    graphs = home / "ViT-B-32-256-datacomp_s34b_b86k"
    if not (home / "preprocessor_config.json").exists():
        import open_clip
        import torch

        model = open_clip.create_model(f"local-dir:{random_clip(work)}").eval()
        graphs.mkdir(parents=True, exist_ok=True)
        model.forward = model.encode_text
        export(model.visual, torch.zeros(2, 3, 256, 256), graphs / "visual.onnx", input_names=["input"])
        export(model, open_clip.tokenize(["a", "b"]), graphs / "textual.onnx", input_names=["input"])
        shutil.copyfile(graphs / "visual.onnx", home / "model.onnx")
        (home / "tokenizer").mkdir(exist_ok=True)
        shutil.copy(open_clip.tokenizer.default_bpe(), home / "tokenizer")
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


def export(module, example, graph, **names):
    """Constants are folded, since weights that are split at run time would slow the peers' start."""
    import onnxruntime
    import torch

    shapes = ({0: torch.export.Dim.DYNAMIC},)
    torch.onnx.export(
        module, (example,), graph, dynamic_shapes=shapes, external_data=False, verbose=False, **names
    )
    settings = onnxruntime.SessionOptions()
    settings.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    settings.optimized_model_filepath = str(graph)
    onnxruntime.InferenceSession(graph.read_bytes(), settings, providers=["CPUExecutionProvider"])
