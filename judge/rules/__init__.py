"""How a claim and a contest are decided. Nothing here touches a socket, a file or a database."""
