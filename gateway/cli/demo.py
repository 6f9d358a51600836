import asyncio
import logging
import os
import shlex
import shutil
import signal
import sys
from contextlib import AsyncExitStack, suppress
from pathlib import Path

import click
import uvloop

from gateway.cli import changes, habits, rules
from gateway.cli.output import columns, print_lines, print_table
from gateway.cli.web import LOOPBACK
from gateway.client import AsyncClient
from gateway.demo.house import COFFEE, FAULTS, HABITS, RULES
from gateway.findings.verdict import gravest_first
from gateway.wording.sentences import counted

ALERT_COLUMNS = [
    columns.text("Id", "id"),
    columns.text("Priority", "priority"),
    columns.text("Alert", "sentence"),
]
HABITS_SHOWN = 7
TO_TRY = (
    "top",
    "alerts",
    "digest",
    "why hall/light.state=on",
    "habits --kind routine",
    "history bathroom/air.humidity --since '1h ago'",
    "report --output house.html",
    'rules --then "hall/light*"',
    "count garden/tank.level=low,garden/pump.state=on --by-block",
    "mine --top 10 --where 'has(\"study/heater*=on\")'",
    "sensors",
)


@click.command("demo")
@click.option("--stay/--no-stay", default=None, help="Keep running until Ctrl-C.  [default: in a terminal]")
def command(stay: bool | None) -> None:
    """Run a broker, a simulated house and the real daemon, print the first answers, and serve the page.

    It uses a free loopback port and a temporary folder, so it cannot disturb a gateway in service.

    \b
    Example:
      gateway demo
    """
    click.echo("Starting a simulated house. A first run takes longer, to compile the miner.", err=True)
    logging.getLogger("gateway.service.alerts").setLevel(logging.ERROR)  # the alerts are printed below
    uvloop.run(_run(stay=sys.stdout.isatty() if stay is None else stay))


async def _run(*, stay: bool) -> None:
    from gateway.demo.running import running_house, until_alerted

    # Being cancelled unwinds everything, which removes the temporary folder.
    task = asyncio.current_task()
    assert task
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        asyncio.get_running_loop().add_signal_handler(number, task.cancel)
    with suppress(asyncio.CancelledError):
        async with running_house() as client:
            await until_alerted(client, len(FAULTS))
            await _print_answers(client)
            if stay:
                await _stay(client.path)


async def _stay(socket: Path) -> None:
    _print_suggestions(socket)
    async with AsyncExitStack() as stack:
        _heading(f"Or open the page: {await _serve_page(socket, stack)}")
        await asyncio.Event().wait()


async def _serve_page(socket: Path, stack: AsyncExitStack) -> str:
    from gateway.web.access import new_token
    from gateway.web.server import address, serving_page

    token = new_token()
    port = await stack.enter_async_context(serving_page(socket, LOOPBACK, 0, token, "The simulated house"))
    return address(LOOPBACK, port, token)


async def _print_answers(client: AsyncClient) -> None:
    status = await client.status()
    sensors, broker = counted(status["sensors"], "sensor"), status["mqtt"]["broker"]
    print_lines(
        ["", f"The simulated house publishes {sensors} to {broker}. Its last two weeks were imported."]
    )

    _heading("$ gateway alerts --open")
    print_table(gravest_first((await client.alerts(open=True))["alerts"]), ALERT_COLUMNS)
    _heading("$ gateway changes --last 1d")
    print_table((await client.changes(last="1d"))["changes"], changes.COLUMNS)
    _heading(f"$ gateway habits --limit {HABITS_SHOWN}")
    found = (await client.habits())["habits"]
    print_table(found[:HABITS_SHOWN], habits.COLUMNS)
    for habit in found:
        if habit["kind"] == "routine" and set(habit["sensors"]) == COFFEE.sensors:
            _heading(f"$ gateway automation {habit['id']}")
            print_lines((await client.automation(id=habit["id"]))["yaml"].splitlines())
    _heading("$ gateway rules")
    print_table((await client.rules())["rules"], rules.COLUMNS)
    _heading("What the simulation planted, and the gateway was not told")
    print_lines(f"  {planted.story}" for planted in (*RULES, *HABITS, *FAULTS))


def _print_suggestions(socket: Path) -> None:
    _heading("The house keeps running until Ctrl-C. Try these in another terminal")
    print_lines(f"  {_program()} {words} --socket {shlex.quote(str(socket))}" for words in TO_TRY)


def _program() -> str:
    """How to run this same installation from another terminal, where its environment is not active."""
    script = Path(sys.argv[0]).absolute()
    if script.suffix == ".py":
        return f"{shlex.quote(sys.executable)} -m gateway"
    on_path = shutil.which(script.name) == str(script) and "VIRTUAL_ENV" not in os.environ
    return script.name if on_path else shlex.quote(str(script))


def _heading(text: str) -> None:
    click.secho(f"\n{text}", bold=True, color=False if os.environ.get("NO_COLOR") else None)
