"""The q-commands' door: arguments in, Grid Engine's text out."""
