"""What a server needs to be one of several. It is imported only when `DATABASE_URL` is set."""
