"""Who may use the live page: whoever has its token, and no other site on their behalf."""

import hashlib
import os
import secrets
from pathlib import Path

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from gateway.core.calendar import DAY

_TOKEN_BYTES = 24
_COOKIE_AGE = 400 * DAY  # the longest that browsers allow
_NO_TOKEN = "This page needs its token. Open the whole address that `gateway web` printed."
_OTHER_SITE = "This page cannot be used from another site."


def new_token() -> str:
    return secrets.token_urlsafe(_TOKEN_BYTES)


def kept_token(directory: Path) -> str:
    """The same from one start to the next, so that a bookmark keeps working."""
    path = directory / "web-token"
    if not path.exists() or len(path.read_text().strip()) < _TOKEN_BYTES:
        directory.mkdir(parents=True, exist_ok=True, mode=0o750)
        path.unlink(missing_ok=True)
        with open(path, "x", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(f"{new_token()}\n")
    return path.read_text().strip()


def guard(token: str) -> Middleware:
    # Cookies know no ports, so two gateways on one machine need different names.
    cookie = f"gateway-{hashlib.sha256(token.encode()).hexdigest()[:8]}"

    def is_token(given: str) -> bool:
        return secrets.compare_digest(given.encode(errors="replace"), token.encode())

    @web.middleware
    async def check(request: web.Request, handler: Handler) -> web.StreamResponse:
        if _from_another_site(request):
            raise web.HTTPForbidden(text=_OTHER_SITE)
        in_address = is_token(request.query.get("token", ""))
        if not (in_address or is_token(request.cookies.get(cookie, ""))):
            raise web.HTTPForbidden(text=_NO_TOKEN)
        response = await handler(request)
        if in_address:
            response.set_cookie(cookie, token, max_age=_COOKIE_AGE, httponly=True, samesite="Strict")
        return response

    return check


def _from_another_site(request: web.Request) -> bool:
    """A link from elsewhere may open the page itself, which holds no data, and nothing more."""
    origin = request.headers.get("Origin")
    if origin is not None and origin.partition("://")[2] != request.host:
        return True
    own = request.headers.get("Sec-Fetch-Site", "none") in ("same-origin", "none")
    opens_the_page = request.path == "/" and request.headers.get("Sec-Fetch-Dest") == "document"
    return not (own or opens_the_page)
