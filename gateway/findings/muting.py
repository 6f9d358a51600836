"""The ids of findings, and which findings the owner does not want to see."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

_ID_BYTES = 4


def finding_id(prefix: str, parts: Iterable[str]) -> str:
    """A short id that stays the same for as long as the finding says the same thing."""
    text = "\0".join(parts).encode(errors="surrogatepass")
    return f"{prefix}-{hashlib.blake2s(text, digest_size=_ID_BYTES).hexdigest()}"


@dataclass(frozen=True)
class Muted:
    """The ids and sensor globs that are muted at one moment."""

    targets: frozenset[str] = frozenset()

    def hides(self, finding: str, sensors: Sequence[str]) -> bool:
        return finding in self.targets or any(map(self.hides_sensor, sensors))

    def hides_sensor(self, sensor: str) -> bool:
        return sensor in self.targets or any(fnmatchcase(sensor, target) for target in self.targets)
