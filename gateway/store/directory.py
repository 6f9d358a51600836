"""The state directory: its lock, and the files beside the database."""

import fcntl
import os
import stat
import tempfile
import time
import zlib
from contextlib import suppress
from pathlib import Path

from gateway.core.errors import GatewayError
from gateway.store.database import FILE_MODE, FILE_NAME, files_of

_NUMBER_BYTES = 8


class Directory:
    """Held by one daemon at a time."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.database = path / FILE_NAME
        self._mark = path / "durable"
        self._lock = self._claim()

    def claim_again(self) -> None:
        """If the directory was deleted or moved, make it again and lock that one."""
        if not (self.path.is_dir() and os.path.samestat(self.path.stat(), os.fstat(self._lock))):
            old, self._lock = self._lock, self._claim()
            os.close(old)

    def _claim(self) -> int:
        path = self.path
        path.mkdir(0o750, parents=True, exist_ok=True)
        # Locking the directory itself needs no write, so it works on a full or read-only disk.
        lock = os.open(path, os.O_RDONLY)
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(lock)
            message = f"Another gateway is using {path}. Stop it, or set storage.directory to another place."
            raise GatewayError("unavailable", message) from None
        if not any(path.iterdir()):  # a directory with other uses keeps its mode; our files are closed anyway
            with suppress(OSError):
                path.chmod(path.stat().st_mode & ~stat.S_IRWXO)
        return lock

    def close(self) -> None:
        os.close(self._lock)

    def database_files(self) -> list[Path]:
        return [file for file in files_of(self.database) if file.exists()]

    def size(self) -> int:
        """A file may go at any moment, and the disk may be failing."""
        total = 0
        for file in files_of(self.database):
            with suppress(OSError):
                total += file.stat().st_size
        return total

    def set_aside(self) -> None:
        if files := self.database_files():
            place = Path(tempfile.mkdtemp(prefix=time.strftime("damaged-%Y%m%d-%H%M%S-"), dir=self.path))
            for file in files:
                file.rename(place / file.name)

    def mark(self, transactions: int) -> None:
        """Note how far the database had got. SQLite takes a damaged log for a shorter one, and says nothing.

        The mark follows the commit and is never synced, so it can lag behind the database but not lead it.
        """
        with suppress(OSError):
            descriptor = os.open(self._mark, os.O_WRONLY | os.O_CREAT, FILE_MODE)
            try:
                os.write(descriptor, _checked(transactions.to_bytes(_NUMBER_BYTES)))
            finally:
                os.close(descriptor)

    def marked(self) -> int:
        with suppress(OSError):
            data = self._mark.read_bytes()
            if data == _checked(data[:_NUMBER_BYTES]):
                return int.from_bytes(data[:_NUMBER_BYTES])
        return 0


def _checked(data: bytes) -> bytes:
    return data + zlib.crc32(data).to_bytes(4)
