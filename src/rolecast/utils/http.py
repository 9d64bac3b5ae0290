"""The listener and the request guards that the review page and `serve` share. Requires Flask."""

import ipaddress
import os
import re
import socket

from flask import Flask, Response, abort, request
from flask.typing import ResponseReturnValue
from werkzeug.exceptions import HTTPException

from rolecast.errors import RolecastError

_MAX_PORT = 65_535
# On loopback, any other host name indicates DNS rebinding. Any port is allowed, for SSH tunnels.
_LOOPBACK_HOST_PATTERN = re.compile(r"(127(\.\d+){3}|localhost|\[::1\])(:\d+)?")
_SECURITY_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; style-src 'self' 'unsafe-inline'; base-uri 'none'; "
        "frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def create_listener(port: int, host: str = "127.0.0.1") -> socket.socket:
    """Bind a listening socket.

    Args:
        port: The TCP port. 0 selects a free one.
        host: The address or name of a local interface.

    Returns:
        The socket.

    Raises:
        RolecastError: If `port` is out of range or unavailable, or `host` is not local.
    """
    if not 0 <= port <= _MAX_PORT:
        raise RolecastError(f"port must be in [0, {_MAX_PORT}], got {port}.")
    if not host:
        raise RolecastError(f"host must be an address such as 127.0.0.1, got {host!r}.")
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "unknown host"
        raise RolecastError(
            f"Cannot serve on port {port} of {host}: {cause}. Pass port= to choose another; 0 "
            "selects a free one."
        ) from error


def is_loopback(listener: socket.socket) -> bool:
    """Return whether only this machine can connect to a socket.

    Args:
        listener: A bound socket.
    """
    return ipaddress.ip_address(listener.getsockname()[0]).is_loopback


def register_guards(app: Flask, *, loopback_only: bool = True) -> None:
    """Reject cross-origin requests, add security headers, and report errors as JSON.

    Args:
        app: The application.
        loopback_only: Also reject requests whose `Host` header is not a loopback address.
    """

    @app.before_request
    def validate_origin() -> None:
        host = request.headers.get("Host", "")
        if loopback_only and not _LOOPBACK_HOST_PATTERN.fullmatch(host):
            abort(403, "Only requests to 127.0.0.1 or localhost are allowed.")
        if request.headers.get("Origin", f"http://{host}") != f"http://{host}":
            abort(403, "Requests from pages of another origin are not allowed.")

    @app.after_request
    def add_security_headers(response: Response) -> Response:
        response.headers.update(_SECURITY_HEADERS)
        response.headers.setdefault("Cache-Control", "no-store")
        return response

    @app.errorhandler(RolecastError)
    def handle_user_error(error: RolecastError) -> ResponseReturnValue:
        return {"error": str(error)}, 400

    @app.errorhandler(HTTPException)
    def handle_http_error(error: HTTPException) -> ResponseReturnValue:
        headers = [header for header in error.get_headers() if header[0] != "Content-Type"]
        return {"error": error.description}, error.code or 500, headers
