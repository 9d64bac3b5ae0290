"""The routes of `serve`. This module requires the `serve` extra."""

import json
import socket
from collections.abc import Sequence
from importlib.resources import files
from typing import Any

import waitress.server
from flask import Flask, abort, request
from flask.typing import ResponseReturnValue

from rolecast import __version__
from rolecast.data.sentence import MAX_SENTENCE_CHARACTERS, Sentence
from rolecast.formats.jsonl import loads
from rolecast.formats.sources import MalformedRecordError
from rolecast.labelers.predictions import LabelledText
from rolecast.server.batching import MAX_PENDING_REQUESTS, Batcher, QueueFullError
from rolecast.utils.http import register_guards

MAX_REQUEST_BYTES = 8 * 2**20
MAX_REQUEST_CHARACTERS = 1_000_000
MAX_REQUEST_TEXTS = 10_000
_SPARE_THREADS = 8  # These answer /health and refuse requests while the queue is full.
_MAX_CONNECTIONS = 500


def create_app(name: str, batcher: Batcher, *, loopback_only: bool = True) -> Flask:
    """Create the application.

    Args:
        name: The model's name, for `/health`.
        batcher: A running batcher.
        loopback_only: Reject requests whose `Host` header is not a loopback address.

    Returns:
        The application.
    """
    app = Flask(__name__, static_folder=None)
    app.config["MAX_CONTENT_LENGTH"] = MAX_REQUEST_BYTES
    register_guards(app, loopback_only=loopback_only)

    def label_texts(texts: Sequence[str | Sentence]) -> list[LabelledText]:
        try:
            return batcher.label(texts)
        except QueueFullError:
            abort(503, "The queue is full. Retry later.", retry_after=1)

    @app.post("/label")
    def post_label() -> ResponseReturnValue:
        texts = _parse_field("texts")
        if not isinstance(texts, list) or not all(isinstance(text, str) for text in texts):
            abort(400, 'The body must be {"texts": [...]}, with a list of strings.')
        _validate_size("texts", len(texts), MAX_REQUEST_TEXTS)
        _validate_size("characters", sum(map(len, texts)), MAX_REQUEST_CHARACTERS)
        return [result.to_dict() for result in label_texts(texts)]

    @app.post("/predict")
    def post_predict() -> ResponseReturnValue:
        sentence = _parse_field("sentence")
        if not isinstance(sentence, str):
            abort(400, 'The body must be {"sentence": "..."}, with a string.')
        _validate_size("characters", len(sentence), MAX_SENTENCE_CHARACTERS)
        return label_texts([sentence])[0].to_allennlp()

    @app.get("/health")
    def get_health() -> ResponseReturnValue:
        return {"model": name, "frames": batcher.model.frames}

    @app.get("/openapi.json")
    def get_openapi() -> ResponseReturnValue:
        description: dict[str, Any] = json.loads((files(__package__) / "openapi.json").read_bytes())
        description["info"]["version"] = __version__
        return description

    return app


def create_server(app: Flask, listener: socket.socket) -> Any:
    """Create a server that has a thread for every request that may wait.

    Args:
        app: The application.
        listener: A listening socket.

    Returns:
        A waitress server, whose `run` method blocks.
    """
    return waitress.server.create_server(
        app,
        sockets=[listener],
        threads=MAX_PENDING_REQUESTS + _SPARE_THREADS,
        connection_limit=_MAX_CONNECTIONS,
        max_request_body_size=MAX_REQUEST_BYTES,
        inbuf_overflow=MAX_REQUEST_BYTES,  # Otherwise users' text is buffered in a temporary file.
    )


def _parse_field(name: str) -> object:
    try:
        body = loads(request.get_data().decode("utf-8-sig"))
    except (MalformedRecordError, UnicodeDecodeError) as error:
        abort(400, f"The body is not valid JSON in UTF-8: {error}")
    return body.get(name) if isinstance(body, dict) else None


def _validate_size(unit: str, count: int, limit: int) -> None:
    if count > limit:
        abort(413, f"The request has {count:,} {unit}, and the limit is {limit:,}.")
