"""The parts of `wide`."""
