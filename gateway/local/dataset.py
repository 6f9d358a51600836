"""`gateway.load`: the client's queries on a file, a data frame or baskets, with no daemon."""

import os
from datetime import date
from functools import lru_cache
from os import PathLike
from pathlib import Path
from typing import Any, cast

import numpy as np
from pydantic import BaseModel, ValidationError

from gateway.api.declaration import OnProgress
from gateway.api.mining import ALL, MINE
from gateway.client.pages import LazyList, PackedItemsets, Streamed
from gateway.config import Config, load_config
from gateway.config.ingest import Recordings
from gateway.config.service import WindowSettings
from gateway.core.errors import GatewayError
from gateway.local.frames import Library, to_frame
from gateway.local.offline import Offline


class Dataset(Offline):
    """Loaded data. It has the query methods of `Client`, and gives the same replies."""

    def __repr__(self) -> str:
        return f"<Dataset of {self.status()['window']['transactions']:,} transactions>"

    def call(self, method: str, /, *, on_progress: OnProgress | None = None, **params: Any) -> Any:
        reply = super().call(
            method, on_progress=on_progress, **{name: plain(value) for name, value in params.items()}
        )
        if method == MINE.name and params.get("packed") and isinstance(reply["itemsets"], Streamed):
            return {**reply, "itemsets": PackedItemsets.joined(cast(Any, reply["itemsets"].pages))}
        return {
            key: list(value) if isinstance(value, LazyList | Streamed) else value
            for key, value in reply.items()
        }

    def frequent_itemsets(self, *, library: Library = "pandas", **params: Any) -> Any:
        """Every itemset that `mine` finds with these parameters, as a frame."""
        return to_frame(self.mine(**{"limit": ALL, **params, "packed": True}), library)


def plain(value: object) -> object:
    """A parameter as it would arrive on the socket."""
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    return list(map(plain, value)) if isinstance(value, list | tuple | set | frozenset) else value


def load(
    source: object,
    *,
    config: str | PathLike[str] | None = None,
    attributes: str | PathLike[str] | None = None,
    **settings: Any,
) -> Dataset:
    """Read a file or folder, a pandas, Polars or Arrow frame, or an iterable of baskets.

    `config` is a configuration file, and `attributes` a CSV file of item attributes. Any key of the
    `[recordings]` or `[window]` section may follow, such as `layout="one-hot"` or `block_size=1000`.
    """
    known = [*Recordings.model_fields, *WindowSettings.model_fields]
    if unknown := [name for name in settings if name not in known]:
        takes = ", ".join(["config", "attributes", *known])
        raise GatewayError("bad_request", f"load has no parameter {unknown[0]!r}. It takes {takes}.")
    loaded = configured(config, attributes)
    recordings = loaded.recordings.model_copy(update=_checked(Recordings, settings))
    if isinstance(source, str | PathLike):
        source = Path(source).expanduser()
    return Dataset(
        source, loaded.model_copy(update={"recordings": recordings}), _checked(WindowSettings, settings)
    )


def configured(config: str | PathLike[str] | None, attributes: str | PathLike[str] | None) -> Config:
    """The settings of a configuration file, or the defaults, with another file of attributes if given."""
    overrides = tuple((name, os.environ[name]) for name in os.environ if name.upper().startswith("GATEWAY_"))
    loaded = load_config(Path(config)) if config else _defaults(overrides)
    if not attributes:
        return loaded
    items = loaded.items.model_copy(update={"attributes_file": Path(attributes)})
    return loaded.model_copy(update={"items": items})


@lru_cache(maxsize=1)
def _defaults(overrides: tuple[tuple[str, str], ...]) -> Config:
    """Made again only when the environment changes: it takes longer than mining a small frame does."""
    return load_config(None)


def _checked(section: type[BaseModel], settings: dict[str, Any]) -> dict[str, Any]:
    """Those of the settings that belong to the section."""
    given = {
        name: value for name, value in settings.items() if name in section.model_fields and value is not None
    }
    try:
        return section(**given).model_dump(include=set(given))
    except ValidationError as error:
        problem = error.errors()[0]
        subject = "".join(f"{name}: " for name in problem["loc"][:1])
        cause = problem["msg"].removeprefix("Value error, ").removeprefix("Input ")
        raise GatewayError("bad_request", f"load: {subject}{cause}.") from None
