"""A fitted model as an ONNX graph. docs/reference/export.md has its inputs and outputs."""
