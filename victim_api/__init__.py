"""The owner's side: the gateway, its trigger store, and claims."""
