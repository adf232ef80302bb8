"""Runs in a process that has the stand-ins loaded. At its end it prints the CUDA sessions that it made."""

import atexit
import ctypes
import json
import logging
import sys
from collections import Counter

import numpy as np
import onnxruntime

from hvdb import registry
from hvdb.ports import Runtime

CUDA = "CUDAExecutionProvider"
sessions = []


class Watched(onnxruntime.InferenceSession):
    def __init__(self, graph, options, providers, **more):
        options.add_session_config_entry("session.record_ep_graph_assignment_info", "1")
        super().__init__(graph, options, providers, **more)
        self.seen = {"graph": str(graph), "operators": {}, "batches": []}
        if CUDA in self.get_providers():
            sessions.append(self.seen)
            for part in self.get_provider_graph_assignment_info():
                operators = self.seen["operators"].setdefault(part.ep_name, Counter())
                operators.update(node.op_type for node in part.get_nodes())

    def run(self, outputs, inputs):
        results = super().run(outputs, inputs)
        self.seen["batches"].append(len(results[0]))
        return results


def overfill(model):
    """In each precision, let the card's memory run out once the model is on it, and then embed many."""
    is_full = ctypes.c_int.in_dll(ctypes.CDLL("libcudart.so.13"), "stand_in_is_full")
    logging.basicConfig(level="INFO")
    for precision in ("fp32", "fp16"):
        is_full.value = False
        encoder = registry.open_encoder(model, Runtime("cuda", precision, bulk=True))
        if encoder.info.reads_text and precision == "fp32":
            encoder.embed_texts(["a red car"])
        pixels = np.zeros((1, encoder.side, encoder.side, 3), np.uint8)
        encoder.embed_images(pixels)
        is_full.value = True
        assert len(encoder.embed_images(pixels.repeat(64, axis=0))) == 64


if __name__ == "__main__":
    onnxruntime.InferenceSession = Watched
    atexit.register(lambda: print(json.dumps(sessions)))
    if sys.argv[1] == "overfill":
        overfill(sys.argv[2])
    else:
        from hvdb_cli.main import main

        main()
