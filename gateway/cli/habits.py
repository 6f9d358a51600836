from typing import Any

import click

from gateway.cli import options
from gateway.cli.output import Column, Listing, print_answer
from gateway.cli.source import Source, with_source
from gateway.wording.sentences import counted

COLUMNS = [Column("Id", lambda habit: habit["id"]), Column("Habit", lambda habit: habit["sentence"])]
FIELDS = ["id", "kind", "sensors", "sentence", "occasions", "held", "automated"]
FIELDS += ["within", "delay", "chance", "p_value", "condition", "at", "days", "usual", "longest"]
FIELDS += ["rest", "per_day"]


@click.command("habits")
@click.option("--kind", type=click.Choice(["follows", "routine", "duration"]), help="Only one kind of habit.")
@click.option("--then", metavar="GLOB", help="Only habits that end with a matching sensor or item.")
@options.where
@click.option("--id", metavar="ID", help="Only this habit. As JSON, it lists every occasion.")
@options.period
@options.limit("Most habits to print.  [default: 20]")
@options.timeout
@options.output_format()
@with_source
def command(source: Source, form: str, **params: Any) -> None:
    """Find what follows what, what happens at the same time each day, and how long things last.

    What people and appliances do comes first, then what automations do. What would happen as often at the
    same times on other days is left out.

    \b
    Examples:
      gateway habits
      gateway habits --kind routine
      gateway habits --then "*light*" --since "14d ago"
      gateway habits --file history.csv
    """
    reply = source.call("habits", **params)
    shown, total = len(reply["habits"]), reply["total"]
    summary = [f"{counted(total, 'habit')} in all. --limit all lists them."] if shown < total else []
    print_answer(form, reply, Listing(reply["habits"], COLUMNS, FIELDS), summary)
