import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    """The folder of real records and logger files, which is not part of the repository."""
    folder = Path(__file__).parents[2] / "shared"
    if not (folder / "records").is_dir():
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop("needs the real bridge records in ../shared, which are not distributed")
    return folder
