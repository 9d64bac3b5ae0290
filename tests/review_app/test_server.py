"""Request validation, and the `review` command as a subprocess."""

import json
import mimetypes
import re
import subprocess
import sys
from http.client import HTTPConnection

import psutil
import pytest
from review_app.client import build_request_body, wait_until
from review_app.examples import (
    build_suggestions,
)

import rolecast
from rolecast import RolecastError, formats
from rolecast.utils.http import create_listener

NAMES = ("Ann", "The chef", "We", "Her brother")


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "127.0.0.1:8642"}, 200),
        ({"Host": "localhost:9000", "Origin": "http://localhost:9000"}, 200),
        ({"Host": "other.example"}, 403),
        ({"Host": "localhost.other.example:8642"}, 403),
        ({"Host": "other.example", "Origin": "http://other.example"}, 403),
        ({"Host": "localhost:8642", "Origin": "http://other.example"}, 403),
        ({"Host": "localhost:8642", "Origin": "http://localhost:3000"}, 403),
        ({"Host": "localhost:8642", "Origin": "null"}, 403),
    ],
)
def test_server_rejects_foreign_host_or_origin(open_review, headers, status):
    review = open_review()  # in process: the headers name no real peer
    view = review.get_view()
    item, body = view["item"], build_request_body(view, "accept")
    assert review.http.get("/api/state", headers=headers).status_code == status
    response = review.http.put(f"/api/decisions/{item['key']}", json=body, headers=headers)
    assert response.status_code == status
    assert bool(review.export_sentences()) == (status == 200)


@pytest.mark.parametrize("body", [[], {}, {"decision": "accept", "form": "x"}, ["\ud83c"]])
def test_server_explains_malformed_request(open_review, body):
    response = open_review().http.put("/api/decisions/0", json=body)
    assert response.status_code == 400
    assert "he request" in response.json["error"]


def test_static_files_ignore_system_mime_types(open_review, monkeypatch):
    monkeypatch.setattr(mimetypes, "guess_type", lambda *_, **__: ("text/plain", None))
    client = open_review().http
    for name, mime_type in (("main.js", "text/javascript"), ("page.css", "text/css")):
        with client.get(f"/static/{name}") as response:
            assert response.mimetype == mime_type


def test_listener_binds_loopback_and_explains_busy_port():
    with create_listener(0) as listener:
        host, port = listener.getsockname()
        assert host == "127.0.0.1"
        with pytest.raises(RolecastError, match="port="):
            create_listener(port)


@pytest.mark.slow
def test_killed_server_keeps_decisions_and_stops_worker(tmp_path):
    data, seeds = tmp_path / "corpus.txt", tmp_path / "seeds.txt"
    data.write_text("".join(f"Cook {index} fried an egg.\n" for index in range(30)))
    seeds.write_text("".join(f"[{name}]Cook [fried]*Frying [a fish]Food.\n" for name in NAMES))
    original = data.read_bytes()
    options = ["--port", "0", "--seeds", seeds, "--labeler", "shared"]
    command = [sys.executable, "-m", "rolecast", "review", data, *options]

    def fetch_json(path):
        connection.request("GET", f"/api/{path}")
        return json.load(connection.getresponse())

    acknowledged = []
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            addresses = (re.search(r"http://(127\.0\.0\.1:\d+)", line) for line in server.stderr)
            connection = HTTPConnection(next(filter(None, addresses))[1], timeout=30)
            # The worker has a low priority, so other tests can delay it.
            wait_until(
                lambda: any(map(fetch_json("state")["trainer"].get, ("exampleCount", "error"))), 500
            )
            children = psutil.Process(server.pid).children()  # with loky's resource trackers
            assert max(child.nice() for child in children) >= 10
            while True:
                view = fetch_json("view?frame=Frying")
                item, body = view["item"], json.dumps(build_request_body(view, "accept"))
                connection.request("PUT", f"/api/decisions/{item['key']}", body)
                if len(acknowledged) == 20:
                    break  # kills the server during a request
                assert json.load(connection.getresponse())["status"] == "accepted"
                acknowledged.append(item["text"])
        finally:
            server.kill()
    connection.close()
    wait_until(lambda: all(map(has_ended, children)))

    rolecast.review(data, export=tmp_path / "reviewed.jsonl")
    exported = [sentence.text for sentence in formats.read(tmp_path / "reviewed.jsonl")]
    assert exported[:20] == acknowledged
    assert data.read_bytes() == original


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_review_rejects_invalid_paths_without_modifying_files(tmp_path):
    data, other, decisions = (
        tmp_path / name for name in ("new.jsonl", "other.csv", "decisions.jsonl")
    )
    for path in (data, other, decisions):
        formats.write(build_suggestions(), path)
    original_files = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(RolecastError, match="no decisions here"):
        rolecast.review(data, export=tmp_path / "reviewed.jsonl")
    for export, options in (
        (data, {}),
        (other, {"frames": other}),
        (other, {"seeds": (other,)}),
        (decisions, {"decisions": decisions}),
    ):
        with pytest.raises(RolecastError, match="one of the inputs"):
            rolecast.review(data, export=export, **options)
    with pytest.raises(RolecastError, match="not a database"):
        rolecast.review(data, port=0, decisions=data)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == original_files
