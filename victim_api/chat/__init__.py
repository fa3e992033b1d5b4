"""The owner's side of the tint for chat models. What needs PyTorch is in `dawn_judge.chat`."""
