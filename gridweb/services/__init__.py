"""What a caller can do, one function each: permission first, then the work."""
