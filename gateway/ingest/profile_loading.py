"""Reads profile files, and chooses those that a source uses."""

import re
import tomllib
from functools import cache
from pathlib import Path

from pydantic import ValidationError

from gateway.config.ingest import TopicSource
from gateway.core.errors import GatewayError
from gateway.ingest.profile import Profile, TopicLayout

_BUILT_IN = Path(__file__).with_name("profiles")
GENERIC = "generic"


def load_profile(path: Path) -> Profile:
    try:
        return Profile.model_validate({"name": path.stem, **tomllib.loads(path.read_text("utf-8-sig"))})
    except ValidationError as error:
        first = error.errors()[0]
        cause = f"{'.'.join(map(str, first['loc']))}: {first['msg']}".removeprefix(": ")
    except OSError as error:
        cause = error.strerror or str(error)
    except ValueError as error:
        cause = str(error)
    raise GatewayError("bad_input", f"{path}: not a usable device profile. {cause}.")


@cache
def built_in() -> dict[str, Profile]:
    profiles = sorted(map(load_profile, _BUILT_IN.glob("*.toml")), key=lambda each: (each.order, each.name))
    return {profile.name: profile for profile in profiles}


def layouts_for(source: TopicSource) -> list[tuple[re.Pattern[str], TopicLayout, Profile]]:
    """The topic patterns to try, in order. A chosen profile also fits the source's own prefix."""
    known = built_in()
    chosen = [load_profile(source.profile_file)] if source.profile_file else []
    if source.profile in known:
        chosen.append(known[source.profile])
    elif source.profile != "auto":
        choices = ", ".join(["auto", "items", *sorted(known)])
        raise GatewayError(
            "bad_input", f'sources: no profile is named "{source.profile}". Use one of: {choices}.'
        )
    prefix = re.escape(re.split(r"/?[+#]", source.topic)[0])
    bases = [(each, "|".join(filter(None, [each.base, prefix]))) for each in chosen]
    others = known.values() if source.profile == "auto" else [known[GENERIC]]
    return [
        (pattern, layout, profile)
        for profile, base in [*bases, *((each, each.base) for each in others)]
        for pattern, layout in profile.patterns(base)
    ]
