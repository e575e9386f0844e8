"""The web server of `annotate`, and the guards that keep other sites and people out of it."""

import ipaddress
import secrets
import socket
from collections.abc import Callable
from contextlib import suppress
from importlib.resources import files
from pathlib import PurePath
from urllib.parse import urlsplit

import orjson
import uvicorn
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route

from vermeil.errors import VermeilError
from vermeil.settings.flags import with_flags
from vermeil.workflows.annotation.actions import PageActions
from vermeil.workflows.annotation.session import AnswerConflict
from vermeil.workflows.annotation.store import StoreError

DEFAULT_PORT = 8737

_MAX_REQUEST_BYTES = 1 << 20
_PAGE, _WIDGET = (
    files("vermeil.workflows.annotation") / "static",
    files("vermeil.workflows.tasks") / "templates",
)
_FILES = {
    **dict.fromkeys(("index.html", "page.css", "page.js", "panels.js"), _PAGE),
    **dict.fromkeys(("marking.css", "marking.js"), _WIDGET),
}
_MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; base-uri 'none'; "
    "form-action 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}
_ALL_INTERFACES = ("0.0.0.0", "::")


def is_own_host(header: str, listening_on: str) -> bool:
    """Return whether a `Host` header names this server.

    Another site can point its own name at this computer (DNS rebinding), so of names only this
    computer's are accepted. The port is free, because an SSH tunnel changes it.
    """
    try:
        name = urlsplit(f"//{header}").hostname or ""
    except ValueError:
        return False
    is_shared = listening_on in _ALL_INTERFACES
    with suppress(ValueError):
        return ipaddress.ip_address(name).is_loopback or is_shared or name == listening_on
    machine = socket.gethostname().lower()
    return name in ("localhost", listening_on.lower()) or (
        is_shared and name in (machine, f"{machine}.local")
    )


class PageServer:
    """Listens as soon as it is made, so that a port in use is reported before any text is read.

    Attributes:
        url: The address of the page, with a token that is new in each run.
    """

    def __init__(self, host: str, port: int | None):
        self._host, self._token = host, secrets.token_urlsafe(24)
        self._socket = _listen(host, port)
        name = socket.gethostname() if host in _ALL_INTERFACES else host
        name = f"[{name}]" if ":" in name else name
        self.url = f"http://{name}:{self._socket.getsockname()[1]}/{self._token}/"
        self.is_local = ipaddress.ip_address(self._socket.getsockname()[0]).is_loopback
        self._server: uvicorn.Server | None = None

    def run(self, actions: PageActions) -> None:
        """Serve the page until the process is interrupted, or `stop` is called."""

        async def respond(request: Request) -> Response:
            response = self._refusal(request) or await _reply(request, actions)
            response.headers.update(_HEADERS)
            return response

        app = Starlette(routes=[Route("/{path:path}", respond, methods=["GET", "POST"])])
        config = uvicorn.Config(
            app, log_config=None, log_level="error", lifespan="off", ws="none", proxy_headers=False
        )
        self._server = uvicorn.Server(config)
        self._server.run([self._socket])

    def stop(self) -> None:
        if self._server is not None:
            self._server.should_exit = True

    def close(self) -> None:
        self._socket.close()

    def _refusal(self, request: Request) -> Response | None:
        host, token = request.headers.get("host", ""), request.path_params["path"].split("/")[0]
        if not is_own_host(host, self._host):
            return _error(403, "This server does not answer to that name. Use its IP address.")
        if request.headers.get("origin", f"http://{host}") != f"http://{host}":
            return _error(403, "Requests from other sites are refused.")
        if not secrets.compare_digest(token.encode(), self._token.encode()):
            return _error(
                403, "This address is wrong or out of date. Open the one that the terminal shows."
            )
        return None


def _listen(host: str, port: int | None) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    if port is None:
        with suppress(VermeilError):
            return _listen(host, DEFAULT_PORT)
    try:
        listener = socket.create_server((host, port or 0), family=family)
    except OSError as error:
        raise VermeilError(
            f"Cannot listen on {host}, port {port or 'any'}: {error.strerror}. "
            "Give another `port=...` or `host=...`."
        ) from error
    # Connections inherit this. Without it, each reply waits 40 ms between its head and its body.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _error(status: int, message: str) -> Response:
    return Response(with_flags(message), status, media_type="text/plain")


async def _reply(request: Request, actions: PageActions) -> Response:
    token, slash, name = request.path_params["path"].partition("/")
    if not slash:
        return Response(status_code=307, headers={"Location": f"/{token}/"})
    if request.method == "POST" and (action := actions.by_path.get(name)):
        return await _run_action(request, action)
    if request.method == "POST" or (name := name or "index.html") not in _FILES:
        return _error(404, "There is no such page.")
    return Response(
        (_FILES[name] / name).read_bytes(), 200, None, _MEDIA_TYPES[PurePath(name).suffix]
    )


async def _run_action(request: Request, action: Callable[..., object]) -> Response:
    # A form on another site cannot send this type.
    if request.headers.get("content-type", "").partition(";")[0] != "application/json":
        return _error(415, "Send JSON.")
    body = b""
    try:
        async for chunk in request.stream():
            if len(body := body + chunk) > _MAX_REQUEST_BYTES:
                return _error(413, f"A request may have at most {_MAX_REQUEST_BYTES:,} bytes.")
        result = await run_in_threadpool(action, **orjson.loads(body))
    except AnswerConflict as error:
        return _error(409, str(error))
    except StoreError as error:
        return _error(507, str(error))
    except VermeilError as error:
        return _error(400, str(error))
    except (TypeError, ValueError, AttributeError, ClientDisconnect) as error:
        return _error(400, f"The request is malformed: {error}")
    return Response(orjson.dumps(result, default=list), media_type="application/json")
