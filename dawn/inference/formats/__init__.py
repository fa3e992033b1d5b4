"""Wire formats. Each module reads and writes both directions, for servers and for callers."""
