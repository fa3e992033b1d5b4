"""The tint of a regression, of tags and of a reranker."""
