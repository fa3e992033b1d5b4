"""The HTTP side of the gateway and of `dawn serve`."""
