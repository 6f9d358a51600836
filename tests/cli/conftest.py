import shlex
import tempfile

import pytest
from click.testing import CliRunner

from gateway.cli.main import gateway
from tests.cli.shop import BASKETS, SETTINGS
from tests.harness import ITEMS, Broker, Gateway


@pytest.fixture
def run():
    """Runs a command line in this process, and checks its exit status."""

    def invoke(line, *more, status=0, **options):
        result = CliRunner().invoke(gateway, [*shlex.split(line), *map(str, more)], **options)
        assert result.exit_code == status, (result.output, result.exception)
        return result

    return invoke


@pytest.fixture(scope="package")
def shop():
    """A daemon that holds BASKETS, and has rejected one message."""
    with (
        tempfile.TemporaryDirectory(prefix="gw") as folder,
        Broker(folder) as broker,
        Gateway(folder, broker.port, ITEMS, SETTINGS) as daemon,
    ):
        daemon.start()
        broker.publish([("lab/broken", '["cut'), *(("lab/till", basket) for basket in BASKETS)])
        daemon.wait_for(transactions=len(BASKETS))
        yield daemon


@pytest.fixture
def ask(run, shop):
    return lambda line, **options: run(line, "--socket", shop.socket, **options)
