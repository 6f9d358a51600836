import json
import os
import pty
import shlex
import subprocess
import sys
from contextlib import suppress

import click
import pytest

from gateway.cli.main import SUMMARIES, gateway
from tests.harness import ROOT, clean_environment

GATEWAY = [sys.executable, "-m", "gateway"]


@pytest.fixture
def baskets(tmp_path):
    path = tmp_path / "baskets.dat"
    path.write_text("1 2 3 5\n1 4 5\n1 2 3 4\n1 2 4 5\n")
    return path


@pytest.mark.parametrize("name", SUMMARIES)
def test_every_command_has_examples_that_use_its_real_flags(run, name):
    _, command, _ = gateway.resolve_command(click.Context(gateway), [name])
    flags = {flag for parameter in command.params for flag in (*parameter.opts, *parameter.secondary_opts)}
    examples = [
        line for line in run(f"{name} --help").stdout.splitlines() if line.startswith(f"    gateway {name}")
    ]
    assert examples
    assert {word for line in examples for word in shlex.split(line) if word.startswith("--")} <= flags


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ("mien", "mine"),
        ("mine --min-support 5", "Did you mean 5%?"),
        ("mine --last yesterday", "not a duration"),
        ("mine --blocks 3", "--blocks needs --file"),
        ("mine --file a --socket b", "not both"),
        ("top", "needs a terminal"),
    ],
)
def test_bad_usage(run, line, advice):
    assert advice in run(line, status=2).stderr


def test_failures(run, tmp_path):
    assert "No gateway is listening" in run("rules --socket", tmp_path / "none", status=1).stderr
    assert "none.csv" in run("rules --file", tmp_path / "none.csv", status=1).stderr


def test_an_incomplete_answer_is_printed_and_exits_3(run, tmp_path):
    path = tmp_path / "dense.dat"
    path.write_text("".join(" ".join(str(n) for n in range(60) if n != row) + "\n" for row in range(60)))
    result = run("mine --min-count 1 --limit 1 --kind closed --timeout 0.2 --file", path, status=3)
    assert "deadline" in result.stdout


def test_window_flags_and_attributes_apply_to_a_file(run, baskets, tmp_path):
    prices = tmp_path / "prices.csv"
    prices.write_text("item,price\n1,11\n2,5\n3,12\n4,13\n5,7\n")
    line = "mine --min-count 3 --where 'max(price) > 10' --format json --file"
    found = json.loads(run(line, baskets, "--attributes", prices).stdout)["itemsets"]
    assert ["".join(itemset["items"]) for itemset in found] == ["1", "4", "12", "14", "15"]
    narrowed = run("items --format json --block-size 1 --blocks 2 --file", baskets)
    assert json.loads(narrowed.stdout)["window"] == {"first": 3, "last": 4, "transactions": 2}


@pytest.mark.parametrize(
    ("line", "package", "extra"),
    [("top", "textual", "top"), ("demo", "amqtt", "broker")],
)
def test_a_missing_extra_says_what_to_install(line, package, extra):
    program = f"import sys; sys.modules[{package!r}] = None; from gateway.cli.main import main; main()"
    done = subprocess.run([sys.executable, "-c", program, line], cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 1
    assert f'pip install ".[{extra}]"' in done.stderr


@pytest.mark.parametrize("name", ["status", "sensors", "mine", "rules", "changes", "export"])
def test_socket_commands_import_nothing_heavy(shop, name):
    command = [sys.executable, "-X", "importtime", "-m", "gateway", name, "--socket", shop.socket]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "msgpack" in imported
    assert not imported & {"numpy", "numba", "pydantic", "asyncio", "rich"}


@pytest.mark.parametrize(
    ("typed", "offered"), [("gateway ru", ["rules", "run"]), ("gateway mine --kind m", ["maximal"])]
)
def test_completion(run, typed, offered):
    words = {"COMP_WORDS": typed, "COMP_CWORD": str(len(typed.split()) - 1)}
    result = run("", env={"_GATEWAY_COMPLETE": "bash_complete", **words})
    assert [line.removeprefix("plain,") for line in result.stdout.split()] == offered


def test_a_closed_pipe_ends_quietly(shop):
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run(
        [*GATEWAY, "export", "--socket", shop.socket], cwd=ROOT, stdout=writer, stderr=subprocess.PIPE
    )
    os.close(writer)
    assert done.stderr == b""


def test_a_terminal_gets_names_as_text_and_no_colour_when_asked(shop):
    ours, theirs = pty.openpty()
    command = [*GATEWAY, "items", "--socket", shop.socket]
    environment = clean_environment(NO_COLOR="1", TERM="xterm", COLUMNS="80")
    with subprocess.Popen(command, cwd=ROOT, stdout=theirs, env=environment):
        os.close(theirs)
        shown = b""
        with suppress(OSError):  # how a terminal says that its program has ended
            while data := os.read(ours, 4096):
                shown += data
    os.close(ours)
    assert rb"x\x1b[2J\n" in shown
    assert b"\x1b" not in shown
