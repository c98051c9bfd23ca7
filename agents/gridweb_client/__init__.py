# The q-commands import this package on every start, so it stays empty.
