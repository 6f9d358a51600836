"""The configuration: a TOML file, overridden by the environment."""

from gateway.config.loading import load_config
from gateway.config.model import Config

__all__ = ["Config", "load_config"]
