"""The `gateway` command. A module a command, imported only when that command runs."""
