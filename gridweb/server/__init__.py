"""The `gridweb` command, and the one process that serves a cluster."""
