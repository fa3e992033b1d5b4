"""The tint of an embedding: strength · Wᵀφ(x)/√width is added to its direction."""
