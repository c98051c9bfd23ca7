"""Gridweb: a cluster batch scheduler that lives in the browser."""
