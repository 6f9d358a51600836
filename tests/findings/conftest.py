import time

import pytest


@pytest.fixture(scope="package", autouse=True)
def _utc():
    """The simulated days begin at midnight UTC, and weekends go by local time."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "UTC")
        time.tzset()
        yield
    time.tzset()
