"""The accounting, reporting and JSON lines files, written from the event log."""
