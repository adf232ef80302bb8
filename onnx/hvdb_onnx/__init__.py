"""hvdb's encoder and exporter on ONNX Runtime."""
