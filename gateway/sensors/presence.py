"""Which devices have said that they are online or offline."""

from typing import NamedTuple

# Far more devices than sensors are allowed; only made-up names reach it.
MAX_PATHS = 20_000


class Word(NamedTuple):
    online: bool
    since: float  # only a reading after this outweighs "offline"


class Presence:
    """Paths nest like topics: a bridge that goes offline takes the devices under it along."""

    def __init__(self) -> None:
        self.said: dict[str, Word] = {}
        self.version = 0

    def say(self, path: str, online: bool | None, since: float, retained: bool) -> None:
        """None withdraws the device's word, as when it goes to sleep."""
        before = self.said.get(path)
        no_news = (before and before.online) == online and (retained or online is not False)
        if no_news or (before is None and len(self.said) >= MAX_PATHS):
            return
        if online is None:
            del self.said[path]
        else:
            self.said[path] = Word(online, since)
        self.version += 1

    def online(self, path: str, heard: float) -> bool | None:
        """None when nobody vouches for the device."""
        own = self.said.get(path)
        while path:
            word = self.said.get(path)
            if word and not word.online:
                return False if word.since >= heard else None
            path = path.rpartition("/")[0]
        return True if own else None

    def keep(self, paths: set[str]) -> None:
        """Make room, once the table is half full, by forgetting the paths that no sensor is under."""
        if len(self.said) > MAX_PATHS // 2:
            self.said = {path: word for path, word in self.said.items() if path in paths or "/" not in path}
            self.version += 1
