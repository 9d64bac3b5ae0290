"""The HTTP routes of the review page. This module requires the `review` extra."""

import socket
import sqlite3
import tempfile
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from types import UnionType
from typing import Any

from flask import Flask, Response, abort, request, send_from_directory
from flask.typing import ResponseReturnValue
from waitress.server import create_server

from rolecast.data.names import normalize_name
from rolecast.formats.jsonl import loads
from rolecast.formats.sources import MalformedRecordError
from rolecast.review_app.editing import ItemState, TargetEdit
from rolecast.review_app.export import describe_drafts, export_decisions
from rolecast.review_app.index import Filters
from rolecast.review_app.journal import ConflictError
from rolecast.review_app.renaming import Rename
from rolecast.review_app.repository import InputLoader
from rolecast.review_app.service import BrowserTab, ReviewService
from rolecast.review_app.trainer import BackgroundTrainer
from rolecast.utils.http import register_guards

Handler = Callable[..., ResponseReturnValue]

_MAX_REQUEST_BYTES = 2**20
_THREAD_COUNT = 12  # a browser opens six connections, and waitress warns when a request is queued
_ICON_MAX_AGE_SECONDS = 86_400  # Chromium requests an uncached icon whenever the URL changes
# On Windows, `mimetypes` reads the registry, which can map scripts to text/plain.
_MIME_TYPES = {
    ".html": "text/html",
    ".js": "text/javascript",
    ".css": "text/css",
    ".svg": "image/svg+xml",
}


def run_server(app: Flask, listener: socket.socket) -> None:
    """Serve until interrupted.

    Args:
        app: The application.
        listener: The socket from `create_listener`.
    """
    create_server(app, sockets=[listener], threads=_THREAD_COUNT).run()


def create_app(
    input_name: str,
    service: ReviewService,
    loader: InputLoader,
    trainer: BackgroundTrainer | None = None,
) -> Flask:
    """Create the application that serves the page and its JSON API.

    Args:
        input_name: The name of the file under review.
        service: The review's operations.
        loader: The input's loader.
        trainer: The background trainer, if a labeler is being trained.

    Returns:
        The application.
    """
    app = Flask(__name__, static_folder=None)
    app.config["MAX_CONTENT_LENGTH"] = _MAX_REQUEST_BYTES
    _register_middleware(app)
    repository, index = service.repository, service.repository.index

    def api_route(method: str, path: str) -> Callable[[Handler], object]:
        """Register a handler that runs under the repository's lock."""

        def register_handler(handler: Handler) -> object:
            @wraps(handler)
            def run_locked(**path_parameters: str) -> ResponseReturnValue:
                with repository.lock:
                    return handler(**path_parameters)

            return app.route(f"/api/{path}", methods=[method])(run_locked)

        return register_handler

    @app.get("/", defaults={"filename": "index.html"})
    @app.get("/static/<filename>")
    def get_static_file(filename: str) -> Response:
        mime_type = _MIME_TYPES.get(Path(filename).suffix) or abort(404)
        max_age = _ICON_MAX_AGE_SECONDS if filename == "icon.svg" else None
        return send_from_directory("static", filename, mimetype=mime_type, max_age=max_age)

    @api_route("GET", "state")
    def get_state() -> ResponseReturnValue:
        repository.refresh()
        return {
            "inputName": input_name,
            "loadedCount": index.sentence_count if loader.is_loading else None,
            "loadError": loader.error,
            "trainer": trainer and trainer.get_state(),
            "orderVersion": repository.order_version,
            **service.get_progress(),
        }

    @api_route("GET", "filter-options")
    def get_filter_options() -> ResponseReturnValue:
        frames = {frame for frame, _ in +index.label_counts}
        return {"frames": sorted(frames), "lemmas": sorted(set(+index.lemma_counts) - {""})}

    @api_route("GET", "frames")
    def complete_frame() -> ResponseReturnValue:
        query, word, lemma = (request.args.get(name, "") for name in ("query", "word", "lemma"))
        return service.catalog.complete_frame(query, word, lemma, index)

    @api_route("GET", "frame")
    def describe_frame() -> ResponseReturnValue:
        return service.catalog.describe_frame(normalize_name(request.args["name"]))

    @api_route("GET", "view")
    def get_view() -> ResponseReturnValue:
        key, target_id = request.args.get("key", ""), request.args.get("targetId", "")
        return service.get_view(_parse_tab(), key, target_id, request.args.get("step", 0, int))

    @api_route("GET", "decisions")
    def list_decisions() -> ResponseReturnValue:
        limit = max(0, request.args.get("limit", 0, int))
        return service.list_decisions(request.args.get("query", ""), limit)

    @api_route("PUT", "drafts/<key>")
    def save_draft(key: str) -> ResponseReturnValue:
        return service.save_draft(key, _parse_edit())

    @api_route("PUT", "decisions/<key>")
    def save_decision(key: str) -> ResponseReturnValue:
        decision, marks_all_targets = _parse_body(decision=str, marksAllTargets=bool)
        return service.save_decision(_parse_tab(), key, _parse_edit(), decision, marks_all_targets)

    @api_route("POST", "revert")
    def revert_action() -> ResponseReturnValue:
        return service.revert_action(*_parse_body(actionId=int))

    @api_route("POST", "rename")
    def save_rename() -> ResponseReturnValue:
        return service.save_rename(Rename(*_parse_body(frame=str, role=str, newName=str)))

    @api_route("POST", "model")
    def save_model() -> ResponseReturnValue:
        (trainer or abort(404)).request_save()
        return {}

    @api_route("GET", "drafts")
    def list_drafts() -> ResponseReturnValue:
        repository.refresh()
        return describe_drafts(repository.journal.entries)

    @api_route("GET", "export")
    def download_export() -> Response:
        repository.refresh()
        with tempfile.TemporaryDirectory() as directory:
            path = Path(directory, "reviewed.jsonl")
            export_decisions(repository.journal, path)
            return Response(
                path.read_bytes(),
                headers={"Content-Disposition": f"attachment; filename={path.name}"},
                mimetype="application/jsonl",
            )

    @app.get("/api/alignments/<key>/<target_id>")
    def render_alignment(key: str, target_id: str) -> Response:
        from rolecast.expansion.visualization import draw_svg  # slow to import, and rarely needed

        with repository.lock:
            item = repository.get_item(key)
        target = item.targets.get(target_id) or abort(404)
        svg = draw_svg(item.sentence, target.suggestion or abort(404))
        return Response(svg, mimetype=_MIME_TYPES[".svg"])

    return app


def _register_middleware(app: Flask) -> None:
    """Reject cross-origin requests, and convert errors to JSON that the page can display."""
    register_guards(app)

    @app.errorhandler(ConflictError)
    def handle_conflict(error: ConflictError) -> ResponseReturnValue:
        return {"error": str(error)}, 409

    @app.errorhandler(OSError)
    @app.errorhandler(sqlite3.OperationalError)
    def handle_storage_error(error: Exception) -> ResponseReturnValue:
        message = f"A temporary file cannot be written ({error}). Free disk space, or set TMPDIR."
        return {"error": message}, 500


def _parse_tab() -> BrowserTab:
    """Parse the query string. The filters' parameter names also appear in users' bookmarks."""
    query = request.args
    string_names = ("order", "status", "frame", "lemma", "text")
    strings: dict[str, Any] = {name: query[name].strip() for name in string_names if name in query}
    filters = Filters(
        **strings,
        whole_words="whole_words" in query,
        min_percent=query.get("lowest", 0.0, float),
        max_percent=query.get("highest", 100.0, float),
    )
    return BrowserTab(query.get("tabId", ""), filters, query.get("orderVersion", 0, int))


def _parse_edit() -> TargetEdit:
    target_id, base_version, draft_names, form, item_state = _parse_body(
        targetId=str, baseVersion=str, draftNames=list, form=dict | None, itemState=str
    )
    return TargetEdit(target_id, base_version, draft_names, form, ItemState.from_json(item_state))


def _parse_body(**field_types: type | UnionType) -> list[Any]:
    """Validate and return the named fields of the request's JSON."""
    try:
        body = loads(request.get_data(as_text=True))  # rejects what an export could not contain
    except MalformedRecordError as error:
        abort(400, f"In the request, {error}")
    for name, field_type in field_types.items():
        if not isinstance(body, dict) or not isinstance(body.get(name), field_type):
            abort(400, f"The request's field '{name}' is missing or has the wrong type.")
    return [body.get(name) for name in field_types]
