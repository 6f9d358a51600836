"""`systemctl reload`: asks the daemon with the given process id to reload, and fails if it does not.

A signal has no reply, so the daemon leaves the outcome in the service's runtime directory.
"""

import os
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path

_LOOK_EVERY = 0.05


def _outcome_file() -> Path | None:
    directory = os.environ.get("RUNTIME_DIRECTORY")
    return Path(directory, "reload-outcome") if directory else None


def tell_outcome(refusal: str) -> None:
    """Why the reload was refused, or nothing if it is done."""
    if file := _outcome_file():
        with suppress(OSError):
            unfinished = file.with_suffix(".new")
            unfinished.write_text(refusal, errors="replace")
            unfinished.replace(file)


def reload(process_id: int, outcome: Path) -> str:
    """Return why it was refused, or nothing. systemd sets the time limit."""
    outcome.unlink(missing_ok=True)
    try:
        os.kill(process_id, signal.SIGHUP)
        while not outcome.exists():
            time.sleep(_LOOK_EVERY)
            os.kill(process_id, 0)
    except ProcessLookupError:
        return "The daemon has stopped."
    return outcome.read_text()


if __name__ == "__main__":
    if not (outcome_file := _outcome_file()):
        sys.exit("This is for the systemd unit. Elsewhere, send the daemon SIGHUP.")
    if cause := reload(int(sys.argv[1]), outcome_file):
        sys.exit(f"The reload was refused. {cause}")
