from collections.abc import Mapping
from typing import Any

import click

from gateway.cli import options
from gateway.cli.output import Column, Listing, columns, print_answer
from gateway.cli.source import Source, with_source
from gateway.wording.sentences import counted, reading, span

# The table leaves these out, since an item's name already says them.
_IN_THE_NAME = {"device", "field", "label", "sensor", "moment"}


@click.command("items")
@options.span
@options.output_format()
@with_source
def command(source: Source, form: str, **params: Any) -> None:
    """List the items in the window, with their counts and the attributes that --where can use.

    An item is a sensor with a label, such as hall/light.state=on.

    \b
    Examples:
      gateway items
      gateway items --last 6h --format csv
    """
    reply = source.call("items", **params)
    items = reply["items"]
    attributes = sorted({name for item in items for name in item["attributes"]})
    # An attribute called "name" or "count" must not take the place of the item's own.
    headings = {name: f"attributes.{name}" if name in ("name", "count") else name for name in attributes}
    records = (item | {headings[name]: value for name, value in item["attributes"].items()} for item in items)
    shown = [*columns.frequency(reply["window"]), columns.text("Item", "name")]
    if set(attributes) - _IN_THE_NAME:
        shown.append(Column("Attributes", _other_attributes))
    summary = [f"{counted(len(items), 'item')} in {span(reply['window'])}."]
    print_answer(form, reply, Listing(records, shown, ["name", "count", *headings.values()]), summary)


def _other_attributes(item: Mapping[str, Any]) -> str:
    others = ((name, value) for name, value in item["attributes"].items() if name not in _IN_THE_NAME)
    return " ".join(f"{name}={reading(value)}" for name, value in others)
