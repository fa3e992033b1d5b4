"""The `dawn` command: parsing and printing only."""
