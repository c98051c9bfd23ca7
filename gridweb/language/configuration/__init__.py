"""Configuration values and files, as qconf writes them."""
