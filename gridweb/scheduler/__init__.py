"""A cluster and its waiting jobs in, placements and reasons out. No Django, no I/O, no clock."""
