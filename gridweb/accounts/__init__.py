"""Credentials, and who is calling."""
