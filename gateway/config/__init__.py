"""The configuration: a TOML file, overridden by the environment."""
