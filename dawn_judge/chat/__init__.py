"""The tint for chat models, in the servers that people use. Each module needs its server's package."""
