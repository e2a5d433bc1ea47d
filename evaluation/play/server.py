"""The web server: one page and one WebSocket, and what guards them."""

import asyncio
import base64
import hashlib
import ipaddress
import json
import secrets
import time
import traceback
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any
from urllib.parse import quote

from aiohttp import WSCloseCode, WSMsgType, web

from environment import UserError
from environment.common.errors import cannot
from environment.common.output import warn
from evaluation.play import messages
from evaluation.play.messages import Refused
from evaluation.play.table import Send
from evaluation.play.visits import Visit

MOST_CONNECTIONS = 200
LONGEST_MESSAGE = 2**17
"""In bytes. The longest answers to the most questions fit."""
MESSAGES_A_SECOND, BURST = 100, 300
_COST_OF_A_START = 30
"""In messages, since it builds a game."""
_ASSETS = Path(__file__).with_name("assets")

NewVisit = Callable[[Send, asyncio.TaskGroup], Visit]


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


class Server:
    """With a `token`, each request must carry it. Without one it serves this machine alone."""

    def __init__(self, new_visit: NewVisit, token: str | None = None) -> None:
        self._new_visit, self._token = new_visit, token
        self._sockets: set[web.WebSocketResponse] = set()
        self._page, self._headers = _page()

    @asynccontextmanager
    async def listening(self, host: str, port: int) -> AsyncIterator[int]:
        """Serve meanwhile, and give the port."""
        if not (self._token or is_loopback(host)):
            raise UserError(f"Listening on {host} needs a token.")
        app = web.Application(client_max_size=1024)
        app.add_routes([web.get("/", self._show_page), web.get("/socket", self._connect)])
        app.on_shutdown.append(self._close_sockets)
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
        await runner.setup()
        try:
            with cannot("listen on", f"--host {host} --port {port}"):
                await web.TCPSite(runner, host, port).start()
            yield runner.addresses[0][1]
        finally:
            await runner.cleanup()

    def link(self, host: str, port: int) -> str:
        query = f"?token={quote(self._token, safe='')}" if self._token else ""
        return f"http://{f'[{host}]' if ':' in host else host}:{port}/{query}"

    def _require_access(self, request: web.Request) -> None:
        if self._token:
            given = request.query.get("token", "").encode(errors="replace")
            if not secrets.compare_digest(given, self._token.encode()):
                raise web.HTTPForbidden(text="Use the whole link, with its token.")
            return
        # Any site that the user has open can send their browser here, also under its own name.
        name, own = request.host.lower(), f"http://{request.host}"
        name = name[1:].partition("]")[0] if name.startswith("[") else name.partition(":")[0]
        if not is_loopback(name) or request.headers.get("Origin", own) != own:
            raise web.HTTPForbidden(text="Without --token, only this machine's own page may play.")

    async def _show_page(self, request: web.Request) -> web.Response:
        self._require_access(request)
        return web.Response(text=self._page, content_type="text/html", headers=self._headers)

    async def _connect(self, request: web.Request) -> web.WebSocketResponse:
        self._require_access(request)
        if len(self._sockets) >= MOST_CONNECTIONS:
            raise web.HTTPServiceUnavailable(text="The server is full.")
        # Pings are answered below, so that they count towards a flood.
        socket = web.WebSocketResponse(
            timeout=1, heartbeat=30, autoping=False, compress=False, max_msg_size=LONGEST_MESSAGE
        )
        self._sockets.add(socket)
        try:
            await socket.prepare(request)
            code, reason = await self._converse(socket)
            await socket.close(code=code, message=reason.encode(), drain=False)
        finally:
            self._sockets.discard(socket)
        return socket

    async def _converse(self, socket: web.WebSocketResponse) -> tuple[WSCloseCode, str]:
        """Until the visit ends, and then say why."""

        async def send(message: dict[str, Any]) -> None:
            await socket.send_str(json.dumps(message, separators=(",", ":")))

        ending = WSCloseCode.OK, ""
        try:
            async with asyncio.TaskGroup() as tasks:
                visit = self._new_visit(send, tasks)
                try:
                    await _listen(socket, visit)
                finally:
                    visit.leave()
        except* Refused as refusals:
            ending = WSCloseCode.POLICY_VIOLATION, str(refusals.exceptions[0])
        except* ConnectionError:
            pass
        except* Exception as errors:
            error = errors.exceptions[0]
            is_known = isinstance(error, UserError)
            warn(str(error) if is_known else "".join(traceback.format_exception(error)))
            ending = WSCloseCode.INTERNAL_ERROR, "The server could not go on with this game."
        return ending

    async def _close_sockets(self, _: web.Application) -> None:
        reason = b"The server has stopped."
        await asyncio.gather(
            *(
                socket.close(code=WSCloseCode.GOING_AWAY, message=reason, drain=False)
                for socket in self._sockets
                if socket.prepared
            )
        )


class _Allowance:
    """A token bucket."""

    def __init__(self) -> None:
        self._left, self._time = float(BURST), time.monotonic()

    def spend(self, cost: float) -> None:
        before, self._time = self._time, time.monotonic()
        self._left = min(self._left + (self._time - before) * MESSAGES_A_SECOND, BURST) - cost
        if self._left < 0:
            raise Refused("Too many messages came at once.")


async def _listen(socket: web.WebSocketResponse, visit: Visit) -> None:
    allowance = _Allowance()
    async for received in socket:
        allowance.spend(1)
        if received.type is WSMsgType.TEXT:
            message = messages.read_message(received.data)
            allowance.spend(_COST_OF_A_START * isinstance(message, messages.Start))
            await visit.receive(message)
        elif received.type is WSMsgType.PING:
            await socket.pong(received.data)
        elif received.type is not WSMsgType.PONG:
            raise Refused("The message is malformed.")
        await asyncio.sleep(0)  # Buffered messages would otherwise keep everyone else waiting.


def _page() -> tuple[str, dict[str, str]]:
    """The page in one piece, and headers that let it run only its own script and style."""
    page, rules = (_ASSETS / "play.html").read_text(encoding="utf-8"), []
    for tag, name in (("style", "play.css"), ("script", "play.js")):
        text = (_ASSETS / name).read_text(encoding="utf-8")
        page = page.replace(f"<{tag}></{tag}>", f"<{tag}>{text}</{tag}>")
        digest = base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()
        rules.append(f"{tag}-src 'sha256-{digest}'")
    rules += ["default-src 'none'", "connect-src 'self'", "img-src data:", "frame-ancestors 'none'"]
    policy = "; ".join(rules)
    return page, {"Content-Security-Policy": policy, "Referrer-Policy": "no-referrer"}
