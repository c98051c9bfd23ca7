"""Jobs, their runs and their history."""
