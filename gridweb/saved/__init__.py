"""What users keep for later."""
