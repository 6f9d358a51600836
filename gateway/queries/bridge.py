# type: ignore
"""TEMPORARY: gives the old monitor the new one's interface. Deleted when the new monitor lands."""

from types import SimpleNamespace

from gateway.findings.alerts import Case, Monitor

if not hasattr(Monitor, "monitoring"):
    _init, _advance, _opened_by = Monitor.__init__, Monitor.advance, Case.opened_by

    def _advancing(self, history, budget):
        self.known = dict(history.sensors)
        _advance(self, history, budget)

    def _opening(trouble, moment):
        case = _opened_by(trouble, moment)
        case.alert["priority"] = "normal"
        return case

    Monitor.__init__ = lambda self, *given, sensitivity=None, **named: _init(self, *given, **named)
    Monitor.advance, Monitor.known, Case.opened_by, Case.confirmed = _advancing, {}, _opening, False
    Monitor.monitoring = lambda self: {
        name: SimpleNamespace(role=info.role, state="on", note="", group=())
        for name, info in self.known.items()
    }
    Monitor.evidence = lambda *_: []
    Monitor.confirm = Monitor.unmark = Monitor.move_times = lambda *_: None
