"""ONNX models, and the wire formats of prediction APIs."""

import os

# ONNX Runtime reads this when it is imported; without it, it reports to its maker from a thread.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
