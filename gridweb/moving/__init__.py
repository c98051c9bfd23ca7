"""Moving in from Grid Engine, and the files that this reads: a configuration and a history."""
