"""The confined processes in which evidence is opened and strangers' models run."""
