"""What the gateway and the judge both need in order to run: files, a database, a server."""
