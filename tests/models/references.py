"""What the models' own libraries give, and small checkpoints as they save them."""

import numpy as np
import pytest
from PIL import Image

from hvdb import registry
from hvdb.arrays import unit
from hvdb.media import decode
from hvdb.ports import Runtime
from hvdb.training.hub import DownloadError
from hvdb_onnx import export_model

_TOWER = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 2, "num_attention_heads": 2}
_VISION = {**_TOWER, "image_size": 32, "patch_size": 8}


def export_or_skip(name):
    try:
        return export_model(name)
    except DownloadError as error:
        pytest.skip(error.cause.splitlines()[0])


def embed_files(encoder, paths):
    pixels = [encoder.prepare(decode(path, encoder.side).image) for path in paths]
    return encoder.embed_images(np.stack(pixels))


def cosines(first, second):
    return (unit(first) * unit(second)).sum(axis=1)


def assert_matches_transformers(name, folder, paths, texts):
    """From files and strings to vectors, against the checkpoint's own processor and model."""
    import torch
    from transformers import AutoModel, AutoProcessor

    model, processor = AutoModel.from_pretrained(folder).eval(), AutoProcessor.from_pretrained(folder)
    inputs = processor(
        images=[Image.open(path).convert("RGB") for path in paths],
        text=[text.lower() for text in texts],  # SigLIP 2 was trained so, and the others do it anyway
        padding="max_length",
        truncation=True,
        max_length=model.config.text_config.max_position_embeddings,
        return_tensors="pt",
    )
    if model.config.model_type == "siglip":
        inputs.pop("attention_mask", None)  # it was trained without one
    with torch.no_grad():
        expected = model(**inputs)
    images, sentences = expected.image_embeds.numpy(), expected.text_embeds.numpy()
    encoder = registry.open_encoder(name, Runtime("cpu"))
    assert cosines(embed_files(encoder, paths), images).min() >= 0.999
    assert cosines(encoder.embed_texts(texts), sentences).min() >= 0.9999
    assert cosines(encoder.embed_texts(texts[:1]), sentences[:1]).min() >= 0.9999
    assert images[0] @ images[-1] < 0.99  # or the bounds above would prove nothing
    assert sentences[0] @ sentences[-1] < 0.99


def random_hf_clip(folder):
    import torch
    from tokenizers.pre_tokenizers import ByteLevel
    from transformers import CLIPConfig, CLIPImageProcessor, CLIPModel, CLIPProcessor, CLIPTokenizer

    letters = sorted(ByteLevel.alphabet())
    words = [*letters, *(f"{letter}</w>" for letter in letters), "<|startoftext|>", "<|endoftext|>"]
    tokenizer = CLIPTokenizer({word: number for number, word in enumerate(words)}, [])
    images = CLIPImageProcessor(size={"shortest_edge": 32}, crop_size=32)
    text = {**_TOWER, "vocab_size": len(words), "bos_token_id": 512, "eos_token_id": 513}
    torch.manual_seed(0)
    CLIPModel(CLIPConfig(text_config=text, vision_config=_VISION, projection_dim=16)).save_pretrained(folder)
    CLIPProcessor(images, tokenizer).save_pretrained(folder)
    return folder


def random_siglip(folder):
    """Of the first generation, whose tokenizer drops punctuation."""
    import sentencepiece
    import torch
    from transformers import SiglipConfig, SiglipImageProcessor, SiglipModel, SiglipProcessor, SiglipTokenizer

    sentences = ["the quick brown fox jumps over a lazy dog", "a red car and 42 words in the café"]
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(sentences),
        model_prefix=folder.with_name("pieces"),
        vocab_size=36,
        hard_vocab_limit=False,
        pad_id=0,
        eos_id=1,
        unk_id=2,
        bos_id=-1,
        minloglevel=2,
    )
    tokenizer = SiglipTokenizer(str(folder.with_name("pieces.model")))
    torch.manual_seed(0)
    config = SiglipConfig(text_config={**_TOWER, "vocab_size": 40}, vision_config=_VISION)
    SiglipModel(config).save_pretrained(folder)
    SiglipProcessor(SiglipImageProcessor(size={"height": 32, "width": 32}), tokenizer).save_pretrained(folder)
    return folder
