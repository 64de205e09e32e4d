"""What the server keeps for one browser alone. Unlike a session, it outlasts a reload or a closed tab."""

import secrets
import time
from typing import Any

import streamlit as st
from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.types import ASGIApp, Message, Receive, Scope, Send

COOKIE = "bridge_browser"
DAYS_KEPT = 7  # after the browser's last visit
_COOKIE_SECONDS = 365 * 24 * 3600
_states: dict[str, tuple[float, dict[str, Any]]] = {}  # by cookie, with the time of the last visit


def browser_state() -> dict[str, Any]:
    """As `st.session_state`, for all the tabs of a browser. One that takes no cookie has only its session."""
    cookie = st.context.cookies.get(COOKIE)
    if not isinstance(cookie, str) or not cookie:
        state: dict[str, Any] = st.session_state.setdefault("browser_state", {})
        return state
    now = time.time()
    for other, (last_visit, _) in _states.copy().items():
        if now - last_visit > DAYS_KEPT * 24 * 3600:
            _states.pop(other, None)
    _, state = _states.setdefault(cookie, (now, {}))
    _states[cookie] = now, state
    return state


class BrowserCookie:
    """Give each new browser a random cookie, along with the first page that it opens."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_cookie(message: Message) -> None:
            if message["type"] == "http.response.start":
                cookie = f"{COOKIE}={secrets.token_hex()}; Max-Age={_COOKIE_SECONDS}; Path=/; HttpOnly; SameSite=Lax"
                secure = "; Secure" if scope["scheme"] == "https" else ""
                MutableHeaders(scope=message).append("set-cookie", cookie + secure)
            await send(message)

        await self.app(scope, receive, send_with_cookie if _is_first_page(scope) else send)


def _is_first_page(scope: Scope) -> bool:
    """Scripts and images get no cookie, since a proxy may cache them for everyone."""
    if scope["type"] != "http":
        return False
    request = HTTPConnection(scope)
    return COOKIE not in request.cookies and "text/html" in request.headers.get("accept", "")
