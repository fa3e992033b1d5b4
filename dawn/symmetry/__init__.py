"""Changes to a network's weights that keep its outputs, and what they say about where it came from."""
