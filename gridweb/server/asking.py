"""How the `gridweb` command asks its server. `api/gridweb_command.py` answers."""

import json
from typing import Any

from gridweb_client.connection import Connection


def post(name: str, **fields: object) -> Any:
    return Connection().call(f"gridweb/{name}", json.dumps(fields))
