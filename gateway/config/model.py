"""The whole configuration, and the rules that span its sections."""

from collections import Counter
from typing import Self

from pydantic import Field, model_validator
from pydantic_settings import BaseSettings, PydanticBaseSettingsSource, SettingsConfigDict

from gateway.config.alerts import AlertSettings
from gateway.config.history import HistorySettings
from gateway.config.ingest import Items, SensorRule, TopicSource, Transactions
from gateway.config.recordings import Recordings
from gateway.config.service import Mqtt, Server, Storage, WindowSettings
from gateway.config.watches import Publish, WatchSettings


class Config(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="GATEWAY_",
        env_nested_delimiter="__",
        extra="forbid",
        frozen=True,
        hide_input_in_errors=True,
    )

    mqtt: Mqtt = Field(default_factory=Mqtt)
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
