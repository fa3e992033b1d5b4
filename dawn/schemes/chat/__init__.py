"""The tint for chat models: a drawn sign shifts the logit of each token, and of each pair of tokens.

A model that is trained on the answers learns those shifts, and shows them in its own text.
"""

NAME, NUMBER = "chat", 3
