"""The cluster's configuration: its kinds, their validation and their history."""
