"""The daemon on each execution host. Imports neither Django nor gridweb."""
