"""hvdb's encoder and exporter on ONNX Runtime. The names in __init__.pyi are imported on first use."""

import os

import lazy_loader

# ONNX Runtime's own builds report to Microsoft unless this is set before it loads.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
