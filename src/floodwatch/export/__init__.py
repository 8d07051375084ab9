"""A model in the forms that small devices run: ONNX and C, with its preprocessing inside."""
