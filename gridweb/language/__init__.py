"""Grid Engine's notations: units, ranges, patterns, submit options, configuration text. No Django."""
