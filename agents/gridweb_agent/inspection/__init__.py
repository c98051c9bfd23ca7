"""Looks inside a running job, with its owner's rights, and changes nothing there."""
