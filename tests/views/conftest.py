import csv
import random

import pytest

from gateway.config import Config
from gateway.local.offline import Offline
from gateway.queries import warm
from tests.views.names import AWKWARD


@pytest.fixture(scope="session")
def recording(tmp_path_factory):
    """Four days of 20 switches. The first two move together; so do the next two, until the last day."""
    chance = random.Random(1)
    names = [*AWKWARD, *(f"spare{number:02}" for number in range(20 - len(AWKWARD)))]
    path = tmp_path_factory.mktemp("views") / "house.csv"
    states = [False] * len(names)
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(["time", *names])
        for minute in range(4 * 1440):
            states = [state ^ (chance.random() < 0.1) for state in states]
            states[1] = states[0] if chance.random() < 0.97 else not states[0]
            if minute < 3 * 1440:
                states[3] = states[2]
            writer.writerow([1_700_000_000 + 60 * minute, *("on" if state else "off" for state in states)])
    return path


@pytest.fixture(scope="session")
def offline(recording):
    warm()
    return Offline(recording, Config(), {"block_size": 60})
