"""The database backend, and the few statements too hot for the ORM."""
