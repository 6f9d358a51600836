"""The daemon as a process: systemd, logs, memory and compiled kernels."""
