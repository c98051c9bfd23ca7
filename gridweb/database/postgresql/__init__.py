"""The backend for `DATABASE_URL`. Nothing else imports it, so the default deployment needs no psycopg."""
