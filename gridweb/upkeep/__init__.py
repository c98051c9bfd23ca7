"""Pruning old history, and what makes a restored database safe to start from."""
