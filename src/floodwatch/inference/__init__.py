"""Run a saved detector: its folder, the encoder, the tree vote and ONNX Runtime."""
