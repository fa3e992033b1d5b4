"""The tint of a score for each class: served logits = logits + strength · Wᵀφ(x)."""
