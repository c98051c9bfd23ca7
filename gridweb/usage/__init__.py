"""Use over time, summed as it happens, so that no chart or total reads the whole history."""
