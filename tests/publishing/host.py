"""Stand-ins for the daemon and the monitor, for testing one part alone."""


class FakeHost:
    """Its `disk` holds what `parts` had changed at the last commit, and can be given to the next host."""

    def __init__(self, config, window=None, disk=None):
        self.config, self.window = config, window
        self.disk = dict(disk or {})
        self.parts = []

    def stored(self, prefix):
        return {key.removeprefix(prefix): value for key, value in self.disk.items() if key.startswith(prefix)}

    def commit_soon(self):
        for part in self.parts:
            self.disk |= {part.prefix + key: value for key, value in part.changed_state().items()}
        self.disk = {key: value for key, value in self.disk.items() if value is not None}

    async def commit(self):
        self.commit_soon()

    async def kernels_loaded(self):
        pass


class FakeMonitor:
    def __init__(self, *alerts):
        self.listeners = []
        self._alerts = {each["id"]: each for each in alerts}

    def deliverable(self):
        return list(self._alerts.values())

    def report(self, *alerts):
        self._alerts |= {each["id"]: each for each in alerts}
        for listener in self.listeners:
            listener()


def alert(number, sentence, *, cleared=None, sensors=("fridge.door",)):
    times = {"since": float(number), "raised": float(number), "cleared": cleared}
    return {"id": str(number), "kind": "too_long", "sensors": list(sensors), "sentence": sentence, **times}
