"""The whole configuration, how it is read from a file, and how its mistakes are worded."""

import difflib
import os
import tomllib
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Self, get_args

from pydantic import BaseModel, Field, ValidationError, model_validator
from pydantic_core import ErrorDetails
from pydantic_settings import BaseSettings, PydanticBaseSettingsSource, SettingsConfigDict, SettingsError

from gateway.config.alerts import AlertSettings
from gateway.config.ingest import Items, Recordings, SensorRule, TopicSource, Transactions
from gateway.config.service import (
    NOTIFY_URLS_NAME,
    PASSWORD_NAME,
    TOKEN_NAME,
    HistorySettings,
    HomeAssistant,
    Mqtt,
    Publish,
    Server,
    Storage,
    WatchSettings,
    WindowSettings,
)
from gateway.core.errors import GatewayError


class Config(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="GATEWAY_",
        env_nested_delimiter="__",
        extra="forbid",
        frozen=True,
        hide_input_in_errors=True,
    )

    mqtt: Mqtt = Field(default_factory=Mqtt)
    home_assistant: HomeAssistant = Field(default_factory=HomeAssistant)
    sources: list[TopicSource] = Field(default_factory=lambda: [TopicSource(topic="#")], min_length=1)
    transactions: Transactions = Field(default_factory=Transactions)
    window: WindowSettings = Field(default_factory=WindowSettings)
    history: HistorySettings = Field(default_factory=HistorySettings)
    alerts: AlertSettings = Field(default_factory=AlertSettings)
    sensors: list[SensorRule] = Field(default_factory=list)
    items: Items = Field(default_factory=Items)
    recordings: Recordings = Field(default_factory=Recordings)
    watches: list[WatchSettings] = Field(default_factory=list)
    publish: Publish = Field(default_factory=Publish)
    server: Server = Field(default_factory=Server)
    storage: Storage = Field(default_factory=Storage)

    @property
    def needs_a_broker(self) -> bool:
        """With Home Assistant as a source, a broker is optional unless some setting speaks of one."""
        speaks_of_one = (
            self.mqtt.model_fields_set or "sources" in self.model_fields_set or self.publish.enabled
        )
        return bool(speaks_of_one) or not self.home_assistant.url

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        # The file's contents arrive as arguments, and the environment comes before them.
        return env_settings, init_settings

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        for name, uses in Counter(watch.name for watch in self.watches).items():
            if uses > 1:
                raise ValueError(f"{uses} watches are named {name!r}. Give each its own name")
        return self


_PLAIN_WORDS = {
    "model_type": "should be a table: a [heading] with keys under it",
    "list_type": "should be a list. A list of tables is written with [[double brackets]]",
    "missing": "is needed",
}


def load_config(path: Path | None) -> Config:
    """The defaults, overridden by the file if there is one, overridden by the environment."""
    document = _read(path) if path else {}
    origin = f"{path}: " if path else ""
    # BaseSettings takes keywords of its own, such as _env_file, which a file must not reach.
    if unknown := [key for key in document if key not in Config.model_fields]:
        raise GatewayError("bad_input", "\n".join(origin + _unknown_key([key]) for key in unknown))
    try:
        config = Config(**document)
    except ValidationError as error:
        raise GatewayError("bad_input", "\n".join(origin + _word(one) for one in error.errors())) from None
    except SettingsError as error:
        raise GatewayError("bad_input", f"A GATEWAY_ environment variable is not JSON: {error}") from None
    if path and "CREDENTIALS_DIRECTORY" not in os.environ:
        return _with_secrets_in(path.absolute().parent, config)
    return config


def _with_secrets_in(folder: Path, config: Config) -> Config:
    """Commands that run outside the unit get no credentials, so they read the files that those come from."""
    mqtt, alerts, home = config.mqtt, config.alerts, config.home_assistant
    if mqtt.username and not (mqtt.password or mqtt.password_file) and _has_text(folder / PASSWORD_NAME):
        mqtt = mqtt.model_copy(update={"password_file": folder / PASSWORD_NAME})
    if not alerts.notify_file and _has_text(folder / NOTIFY_URLS_NAME):
        alerts = alerts.model_copy(update={"notify_file": folder / NOTIFY_URLS_NAME})
    if home.url and not (home.token or home.token_file) and _has_text(folder / TOKEN_NAME):
        home = home.model_copy(update={"token_file": folder / TOKEN_NAME})
    return config.model_copy(update={"mqtt": mqtt, "alerts": alerts, "home_assistant": home})


def _has_text(file: Path) -> bool:
    return file.is_file() and file.stat().st_size > 0


def _read(path: Path) -> dict[str, Any]:
    try:
        document = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise GatewayError("bad_input", f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise GatewayError("bad_input", f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise GatewayError("bad_input", f"{path} is not valid TOML: {error}.") from None
    return {
        key: _anchor(value, _section(Config, key), path.absolute().parent) for key, value in document.items()
    }


def _anchor(value: Any, kind: Any, directory: Path) -> Any:
    """Make the paths in a value relative to the file, so that it means the same from any directory."""
    if isinstance(value, list):
        return [_anchor(each, kind, directory) for each in value]
    if isinstance(value, dict):
        return {key: _anchor(each, _section(kind, key), directory) for key, each in value.items()}
    return str(directory / Path(value).expanduser()) if kind is Path and isinstance(value, str) else value


def _section(model: Any, key: str) -> Any:
    """The model or Path that a key holds, looking through lists and unions; else None."""
    field = getattr(model, "model_fields", {}).get(key)
    pending = [field.annotation] if field else []
    for kind in pending:
        if kind is Path or hasattr(kind, "model_fields"):
            return kind
        pending.extend(get_args(kind))
    return None


def _settings(model: type[BaseModel], prefix: str = "") -> Iterator[str]:
    for key in model.model_fields:
        yield prefix + key
        if (inner := _section(model, key)) not in (None, Path):
            yield from _settings(inner, f"{prefix}{key}.")


def _dotted(location: Sequence[int | str]) -> str:
    return "".join(f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in location).lstrip(".")


def _unknown_key(location: Sequence[int | str]) -> str:
    *section, key = (part.lower() for part in location if isinstance(part, str))

    def likeness(setting: str) -> float:
        *its_section, its_key = setting.split(".")
        # An exact key under another heading beats a poor match under this one.
        return difflib.SequenceMatcher(None, key, its_key).ratio() + 0.3 * (its_section == section)

    return f"{_dotted(location)} is not a setting. Did you mean {max(_settings(Config), key=likeness)}?"


def _word(error: ErrorDetails) -> str:
    if error["type"] == "extra_forbidden":
        return _unknown_key(error["loc"])
    cause = _PLAIN_WORDS.get(error["type"], error["msg"].removeprefix("Value error, ").removeprefix("Input "))
    where = _dotted(error["loc"])
    return f"{where}: {cause.rstrip('.')}." if where else f"{cause.rstrip('.')}."
