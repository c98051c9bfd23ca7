"""Use over time, sampled as it happens, so that no chart reads the whole history."""
