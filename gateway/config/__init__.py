"""The configuration: a TOML file, overridden by the environment."""

from gateway.config.model import Config, load_config

__all__ = ["Config", "load_config"]
