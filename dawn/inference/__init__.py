"""ONNX models and the wire formats of prediction APIs."""
