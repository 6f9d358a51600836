"""What a topic is given."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Bench:
    data: Path  # the public data sets, which may be absent
    results: Path  # for plots and tables
    scratch: Path  # empty, and removed after the topic
    only: str = ""  # a topic of many cases runs those whose names have this text

    def public(self, name: str) -> Path | None:
        """A public file or folder, such as "fimi/chess.dat", or None when it is absent."""
        path = self.data / name
        if path.exists():
            return path
        print(f"  skipped: there is no {path}", flush=True)
        return None
