"""Speed and memory, measured against targets. Each module here but `kit` is a topic with a `run(bench)`."""
