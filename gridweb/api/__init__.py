"""The REST door, for scripts and for agents."""
