"""Turn a PyTorch module or a Hugging Face folder into one ONNX file."""
