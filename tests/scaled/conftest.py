import tempfile
from contextlib import closing

import pytest

from support.scaled import ScaledCluster


@pytest.fixture
def scaled(postgresql, redis):
    """No process runs yet, and the database has no tables."""
    with (
        tempfile.TemporaryDirectory(prefix="gridweb-") as directory,
        closing(ScaledCluster(directory, postgresql.create("scaled"), redis.url)) as cluster,
    ):
        yield cluster
