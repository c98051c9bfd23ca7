"""Two samples of a job in, what it is doing out. No Django, I/O or clock."""
