"""An in-process review, with a client that calls its API as the page does."""

import threading
from contextlib import closing
from time import monotonic, sleep

from werkzeug.serving import make_server

from rolecast.review_app.export import collect_reviewed_sentences
from rolecast.review_app.journal import Journal
from rolecast.review_app.repository import InputLoader, ReviewRepository
from rolecast.review_app.server import create_app
from rolecast.review_app.service import ReviewService
from rolecast.review_app.trainer import BackgroundTrainer

_EMPTY_TARGET = {"targetId": "", "baseVersion": "", "draftNames": [], "form": {}}


def wait_until(condition, timeout=60):
    deadline = monotonic() + timeout
    while not (result := condition()):
        assert monotonic() < deadline, f"The condition was still false after {timeout} s."
        sleep(0.02)
    return result


def build_request_body(view, decision, marks_all_targets=False, **form_changes):
    """Return what the page sends to edit or decide the active target of `view`."""
    targets = {target["targetId"]: target for target in view["item"]["targets"]}
    target = targets.get(view["targetId"], _EMPTY_TARGET)
    form = target["form"] | form_changes or None
    body = {"form": form, "decision": decision, "marksAllTargets": marks_all_targets}
    return target | body | {"itemState": view["item"]["itemState"]}


class ReviewClient:
    def __init__(self, stack, path, sentences, inventory, config):
        self._stack = stack
        journal = stack.enter_context(closing(Journal(path)))
        self.repository = stack.enter_context(closing(ReviewRepository(journal)))
        self.loader = stack.enter_context(closing(InputLoader(self.repository, sentences)))
        trainer = config and stack.enter_context(
            closing(BackgroundTrainer(self.repository, config))
        )
        service = ReviewService(self.repository, inventory)
        self.app = create_app("new.jsonl", service, self.loader, trainer)
        self.http = self.app.test_client()
        self.latency_seconds = 0
        self.server_app = self.app  # replace it to simulate a restart

    def start_server(self):
        def handle_request(environ, start_response):
            sleep(self.latency_seconds)
            return self.server_app(environ, start_response)

        server = make_server("127.0.0.1", 0, handle_request, threaded=True)
        threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.01}).start()
        self._stack.callback(server.shutdown)
        return f"http://127.0.0.1:{server.port}/"

    def get(self, path, **query):
        return self.http.get(f"/api/{path}", query_string=query).json

    def post(self, path, **body):
        return self.http.post(f"/api/{path}", json=body).json

    def get_view(self, **query):
        return self.get("view", **{"order": "file", **query})

    def list_texts(self, **query):
        view, texts = self.get_view(**query), []
        for _ in range(view["matchCount"]):
            texts.append(view["item"]["text"])
            cursor = {
                "key": view["item"]["key"],
                "targetId": view["targetId"],
                "orderVersion": view["orderVersion"],
            }
            view = self.get_view(**query, **cursor, step=1)
        return texts

    def submit(self, decision, view=None, **options):
        """Decide the active target, or only edit it if `decision` is "draft"."""
        view = view or self.get_view()
        resource = "drafts" if decision == "draft" else "decisions"
        url = f"/api/{resource}/{view['item']['key']}?order=file"
        return self.http.put(url, json=build_request_body(view, decision, **options)).json

    def export_sentences(self):
        with self.repository.lock:
            self.repository.refresh()
            return collect_reviewed_sentences(self.repository.journal.entries)

    def count_statuses(self):
        counts = self.get("state")["statusCounts"]
        return {status: count for status, count in counts.items() if count}

    def wait_for_trainer(self, field, expected=None):
        """Wait until the trainer is idle and `field` is set, to `expected` if that is given."""

        def get_value():
            state = self.get("state")["trainer"]
            value = state["activity"] == "idle" and state.get(field)
            return value if expected in (None, value) else None

        return wait_until(get_value)
