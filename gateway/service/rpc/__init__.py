"""The Unix socket, and the workers that answer on it."""
