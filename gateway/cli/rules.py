from typing import Any

import click

from gateway.cli import options
from gateway.cli.output import Column, Listing, print_answer
from gateway.cli.output.columns import summary
from gateway.cli.source import Source, with_source
from gateway.wording.sentences import percent, rule_sentence

RAW_COLUMNS = [
    Column("Support", lambda rule: percent(rule["support"]), right=True),
    Column("Lift", lambda rule: f"{rule['lift']:,.1f}", right=True),
    Column("Rule", rule_sentence),
]
COLUMNS = [Column("Id", lambda rule: rule["id"]), *RAW_COLUMNS]
RAW_FIELDS = ["if", "then", "count", "support", "confidence", "lift", "leverage", "conviction", "p_value"]
FIELDS = [*RAW_FIELDS, "id", "occasions", "held", "rooms", "sentence"]


@click.command("rules")
@click.option("--then", metavar="GLOB", help="Only rules that predict a matching item.")
@click.option("--min-confidence", type=options.share, help="Least share of the time that a rule holds.")
@options.flag("--raw", "Every rule over the thresholds, with no test of significance or redundancy.")
@click.option("--id", metavar="ID", help="Only this rule. As JSON, it has the time of each occasion.")
@options.search
@options.limit("Most rules to print.")
@options.output_format()
@with_source
def command(source: Source, form: str, **params: Any) -> None:
    """Find what predicts what: a short list of rules that chance does not explain, strongest first.

    Support is how often both sides are true. Lift is how many times likelier the condition makes the outcome.
    An occasion is one separate time that the conditions came about. --kind and --explain need --raw.

    \b
    Examples:
      gateway rules
      gateway rules --then "hall/light*"
      gateway rules --file history.csv
      gateway rules --raw --min-support 5% --min-confidence 90% --format csv
    """
    reply = source.call("rules", **params)
    listing = Listing(reply["rules"], *((RAW_COLUMNS, RAW_FIELDS) if params["raw"] else (COLUMNS, FIELDS)))
    print_answer(form, reply, listing, summary(reply, len(reply["rules"]), "rule"))
