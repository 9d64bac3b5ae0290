"""Serve a model over HTTP."""

from pathlib import Path

from rolecast.errors import import_extra
from rolecast.model import Model, load
from rolecast.utils.logging import logger


def serve(model: str | Path | Model, *, port: int = 8643, host: str = "127.0.0.1") -> None:
    """Serve a model until interrupted. `/openapi.json` describes the routes.

    Args:
        model: A loaded model, or a name for `rolecast.load`.
        port: The TCP port. 0 selects a free one.
        host: The interface to listen on. The server has no authentication, so with any address
            other than loopback, everyone who can reach it can use it.

    Raises:
        RolecastError: If the `serve` extra is missing, or the model or the port cannot be opened.
    """
    for package in ("flask", "waitress"):
        import_extra(package, "serve")
    from rolecast.server.app import create_app, create_server
    from rolecast.server.batching import Batcher
    from rolecast.utils.http import create_listener, is_loopback

    with create_listener(port, host) as listener:
        name = model.kind if isinstance(model, Model) else str(model)
        if not isinstance(model, Model):
            name = Path(name).resolve().name if Path(name).is_dir() else name
            model = load(model)
        model("She opened the door.")  # Loads the encoder before the first request.
        with Batcher(model) as batcher:
            app = create_app(name, batcher, loopback_only=is_loopback(listener))
            address = f"[{host}]" if ":" in host else host
            logger.info("Serving %s at http://%s:%d", name, address, listener.getsockname()[1])
            create_server(app, listener).run()
