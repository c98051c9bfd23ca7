"""`gridweb servers`. It asks the database, so it needs no server and no data directory."""

import psycopg

from gridweb.database.postgresql.presence import peers
from gridweb.server.sockets import give_up


def show(url: str) -> None:
    try:
        with psycopg.connect(url, connect_timeout=5) as connection:
            found = peers(connection)
    except psycopg.OperationalError as error:
        give_up(f"cannot use the database in DATABASE_URL: {' '.join(str(error).split())}")
    except psycopg.ProgrammingError:  # its message may quote the password
        give_up("DATABASE_URL is not a PostgreSQL URL")
    print(f"{'HOST':<32} {'PID':>8}  {'REQUESTS':<9} SCHEDULER")
    for peer in found:
        print(f"{peer.host:<32} {peer.pid:>8}  {'yes' if peer.serves else 'no':<9} {peer.role}")
