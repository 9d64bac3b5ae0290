import json
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from threading import Event, Semaphore
from urllib.request import ProxyHandler, build_opener

import jsonschema
import pytest

import rolecast
from rolecast.server import app, batching


class BlockingLabeler:
    """Marks each sentence's first character, and blocks while `released` is clear."""

    frames = ("First",)

    def __init__(self):
        self.batch_sizes = []
        self.started = Event()
        self.released = Event()
        self.released.set()

    def predict(self, sentences, given):
        self.batch_sizes.append(len(sentences))
        self.started.set()
        assert self.released.wait(30)
        if any(sentence.text == "Fail." for sentence in sentences):
            raise rolecast.RolecastError("Cannot label this.")
        return [
            replace(sentence, annotations=[rolecast.Annotation("First", ((0, 1),))])
            for sentence in sentences
        ]


@pytest.fixture
def labeler():
    return BlockingLabeler()


@pytest.fixture
def batcher(labeler):
    with batching.Batcher(rolecast.Model("mock", labeler)) as batcher:
        yield batcher


@pytest.fixture
def client(batcher):
    return app.create_app("mock", batcher).test_client()


def post_behind_blocked_request(client, batcher, labeler, texts, while_queued=lambda: None):
    """Queue one request per text while the model is busy, and return their responses."""
    queued, put = Semaphore(0), batcher._queue.put

    class NotifyingQueue:
        get, empty = batcher._queue.get, batcher._queue.empty

        def put(self, request):
            put(request)
            queued.release()

    batcher._queue = NotifyingQueue()
    labeler.released.clear()
    with ThreadPoolExecutor(len(texts) + 1) as executor:
        futures = []
        for text in ["Busy.", *texts]:
            post = client.application.test_client().post
            futures.append(executor.submit(post, "/label", json={"texts": [text]}))
            assert queued.acquire(timeout=30) and labeler.started.wait(30)
        while_queued()
        labeler.released.set()
    return [future.result() for future in futures[1:]]


def test_concurrent_requests_share_batch_and_get_own_results(client, batcher, labeler):
    texts = ["One.", "Two. Three.", "Four."]
    responses = post_behind_blocked_request(client, batcher, labeler, texts)
    assert labeler.batch_sizes == [1, 4]
    assert [response.json[0]["text"] for response in responses] == texts
    assert [item["target"] for item in responses[1].json[0]["annotations"]] == [[[0, 1]], [[5, 6]]]


def test_error_in_batch_fails_only_its_request(client, batcher, labeler):
    responses = post_behind_blocked_request(client, batcher, labeler, ["One.", "Fail.", "Two."])
    assert [response.status_code for response in responses] == [200, 400, 200]


def test_full_queue_refuses_request_and_recovers(client, batcher, labeler, monkeypatch):
    monkeypatch.setattr(batching, "MAX_PENDING_REQUESTS", 2)

    def assert_refused():
        response = client.post("/label", json={"texts": ["More."]})
        assert (response.status_code, response.headers["Retry-After"]) == (503, "1")
        assert client.get("/health").json == {"model": "mock", "frames": ["First"]}

    post_behind_blocked_request(client, batcher, labeler, ["One."], assert_refused)
    assert client.post("/label", json={"texts": ["More."]}).status_code == 200


@pytest.mark.parametrize(
    ("path", "body", "status"),
    [
        ("/label", b"{", 400),
        ("/label", b"\xff", 400),
        ("/label", b"[" * 100_000, 400),
        ("/label", b'["text"]', 400),
        ("/label", b'{"texts": "text"}', 400),
        ("/label", b'{"texts": [null]}', 400),
        ("/label", b'{"texts": ["\\ud800"]}', 400),
        ("/predict", b'{"sentence": 1}', 400),
        ("/label", json.dumps({"texts": [""] * 10_001}), 413),
        ("/label", json.dumps({"texts": ["a" * 500_001] * 2}), 413),
        ("/predict", json.dumps({"sentence": "a" * 10_001}), 413),
    ],
    ids=range(11),
)
def test_invalid_request_is_refused_before_labeling(client, labeler, path, body, status):
    response = client.post(path, data=body)
    assert (response.status_code, list(response.json)) == (status, ["error"])
    assert labeler.batch_sizes == []


def test_guards_reject_other_hosts_and_origins(client, batcher):
    host, origin = {"Host": "example.test"}, {"Origin": "http://example.test"}
    assert [client.get("/health", headers=headers).status_code for headers in (host, origin)] == [
        403,
        403,
    ]
    public = app.create_app("mock", batcher, loopback_only=False).test_client()
    assert [public.get("/health", headers=headers).status_code for headers in (host, origin)] == [
        200,
        403,
    ]


@pytest.mark.slow
def test_serve_command_matches_library_and_openapi_description():
    command = [sys.executable, "-m", "rolecast", "serve", "propbank:fast", "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            url = re.search(r"http://127\.0\.0\.1:\d+", process.stderr.readline())[0]

            def fetch_json(path, body=None):
                data = body and json.dumps(body).encode()
                with build_opener(ProxyHandler({})).open(url + path, data, timeout=60) as response:
                    return json.load(response)

            texts = ["Zoë Park rang. She didn't sell the van 🙂 in 1999.", "", "README.md"]
            responses = {
                "/label": fetch_json("/label", {"texts": texts}),
                "/predict": fetch_json("/predict", {"sentence": "Ann sold the van."}),
                "/health": fetch_json("/health"),
            }
            openapi = fetch_json("/openapi.json")
        finally:
            process.kill()
    model = rolecast.load("propbank:fast")
    assert responses["/label"] == [model(text).to_dict() for text in texts]
    assert responses["/predict"]["verbs"][0]["tags"] == ["B-ARG0", "B-V", "B-ARG1", "I-ARG1", "O"]
    assert "sell.01" in responses["/health"]["frames"]
    assert openapi["paths"].keys() == responses.keys()
    for path, operations in openapi["paths"].items():
        [operation] = operations.values()
        schema = operation["responses"]["200"]["content"]["application/json"]["schema"]
        jsonschema.validate(responses[path], {**schema, "components": openapi["components"]})
