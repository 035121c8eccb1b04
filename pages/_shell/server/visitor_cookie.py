"""The cookie that identifies a browser across sessions."""

import re
import secrets

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.types import ASGIApp, Message, Receive, Scope, Send

COOKIE_NAME = "knn_lab_visitor"
_MAX_AGE_SECONDS = 400 * 86_400  # The maximum that browsers accept.
_VISITOR_ID_BYTES = 32
_VISITOR_ID_PATTERN = re.compile(r"[\w-]{43}", re.ASCII)  # 32 bytes in URL-safe Base64.


class VisitorCookieMiddleware:
    """Assigns each browser a random visitor ID in an HttpOnly, SameSite cookie.

    A missing or malformed ID is replaced. The expiry of a valid ID is renewed on HTML requests.
    """

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self.app(scope, receive, send)
            return

        request = HTTPConnection(scope)
        visitor_id = request.cookies.get(COOKIE_NAME, "")
        if not _VISITOR_ID_PATTERN.fullmatch(visitor_id):
            visitor_id = secrets.token_urlsafe(_VISITOR_ID_BYTES)
        elif "text/html" not in request.headers.get("accept", ""):
            await self.app(scope, receive, send)
            return

        async def send_with_cookie(message: Message) -> None:
            if message["type"] == "http.response.start":
                cookie = _format_cookie(visitor_id, is_secure=scope["scheme"] == "https")
                MutableHeaders(scope=message).append("set-cookie", cookie)
            await send(message)

        await self.app(scope, receive, send_with_cookie)


def _format_cookie(visitor_id: str, is_secure: bool) -> str:
    cookie = (
        f"{COOKIE_NAME}={visitor_id}; Max-Age={_MAX_AGE_SECONDS}; Path=/; HttpOnly; SameSite=Lax"
    )
    return f"{cookie}; Secure" if is_secure else cookie
