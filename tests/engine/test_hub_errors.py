"""Plain messages from the real hub client, against a small hub on loopback."""

import http.server
import json
import sys
import threading
import time
from types import SimpleNamespace

import pytest
from doubles.orders import order_for

from benchtui.measuring import events
from benchtui.worker.sources import hub as hub_files

CONFIG = json.dumps(
    {"model_type": "gpt2", "n_layer": 1, "n_embd": 8, "n_head": 1, "vocab_size": 9}
).encode()
ERRORS = {
    "missing": (404, "RepoNotFound"),
    "gated": (403, "GatedRepo"),
    "empty": (404, "EntryNotFound"),
}


class Hub(http.server.BaseHTTPRequestHandler):
    def do_HEAD(self):
        status, error = ERRORS.get(self.path.split("/")[2], (200, ""))
        self.send_response(status)
        headers = {"X-Error-Code": error, "X-Repo-Commit": "0" * 40, "ETag": '"1"'}
        for name, value in {**headers, "Content-Length": str(len(CONFIG))}.items():
            self.send_header(name, value)
        self.end_headers()

    def do_GET(self):
        self.do_HEAD()
        time.sleep(3 if "slow" in self.path else 0)
        self.wfile.write(CONFIG)

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    """An interpreter whose hub is ours, with an empty cache."""
    folder = tmp_path_factory.mktemp("hub")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        variables = f'HF_HOME="{folder}" HF_ENDPOINT=http://127.0.0.1:{server.server_port}'
        wrapper = folder / "python"
        wrapper.write_text(
            f'#!/bin/sh\nunset HF_TOKEN HF_HUB_OFFLINE\n{variables} exec "{sys.executable}" "$@"\n'
        )
        wrapper.chmod(0o755)
        yield str(wrapper)
        server.shutdown()


@pytest.mark.parametrize(
    ("repo", "said"),
    [
        ("org/missing", "The hub has no model org/missing"),
        ("org/gated", "org/gated is gated"),
        ("org/empty", "has no config.json"),
        ("a/b/c", "not a valid hub id"),
    ],
)
def test_a_hub_problem_is_one_plain_sentence(measure, python, repo, said):
    case = measure(model=f"hf:{repo}", python=python)
    assert case.status == "failed"
    assert said in case.reason
    assert "Traceback" not in (case.log or "")


def test_a_download_shows_progress_and_is_not_held_to_the_timeout(run, python):
    seen = []
    (case,) = run(model="org/slow", python=python, timeout=2.5, on_event=seen.append).cases
    assert case.status == "ok", case.reason
    last = [event for event in seen if isinstance(event, events.DownloadProgress)][-1]
    assert (last.file, last.done_bytes, last.total_bytes) == (
        "config.json",
        len(CONFIG),
        len(CONFIG),
    )


def test_offline_mode_is_named_as_the_cause(monkeypatch):
    from benchtui.spec.protocol import Findings
    from benchtui.spec.refusal import Refusal
    from benchtui.worker.job import Job
    from benchtui.worker.sources import hub

    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    job = Job(order_for("hf:org/never-cached"), Findings(), lambda _: None)
    with pytest.raises(Refusal, match="set to offline"):
        hub.read_config(job)


def test_the_two_bars_of_a_xet_download_are_one_that_never_runs_backwards(monkeypatch):
    from huggingface_hub.utils._xet_progress_reporting import XetDownloadProgressReporter

    monkeypatch.setattr(hub_files, "_REPORT_EVERY_S", 0)
    seen = []
    bar = hub_files._progress_bar(SimpleNamespace(on_download=seen.append), "weights")
    rates = {"total_bytes_completion_rate": 1, "total_transfer_bytes_completion_rate": 1}
    with XetDownloadProgressReporter(
        reconstruction_desc="", total=100, log_level=0, tqdm_class=bar
    ) as progress:
        for fetched, written in ((30, 0), (60, 10), (70, 40), (70, 100)):
            done = {"total_transfer_bytes_completed": fetched, "total_bytes_completed": written}
            progress.update_progress(SimpleNamespace(total_bytes=100, **done, **rates))
    assert list(dict.fromkeys(one.done_bytes for one in seen)) == [30, 60, 70, 100]
    assert {one.total_bytes for one in seen} == {100}
