"""Data sets, models, training and the demo."""
