"""DRMAA 1.0 over the REST API. `gridweb drmaa` builds the C library that calls into this."""
