"""The daemon: everything that touches the network, the clock or systemd."""
