"""wandb, offline and against a mock on localhost."""

import gzip
import json
import signal
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import wandb
from support import info, only, train
from test_runs import on_iteration

RUN = ["stage=1", "stage.iterations=6", "save_interval_s=0", "sweep_name=mine"]


@pytest.fixture(autouse=True)
def private_home(tmp_path, monkeypatch):
    for name in ("HOME", "WANDB_CONFIG_DIR", "WANDB_CACHE_DIR", "WANDB_DATA_DIR"):
        monkeypatch.setenv(name, str(tmp_path))
    for name in ("WANDB_MODE", "WANDB_API_KEY", "NETRC"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture(autouse=True)
def server(monkeypatch):
    """Records what it is sent, and answers just enough for a run."""
    received = []

    class Mock(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            request = json.loads(gzip.decompress(body) if body[:2] == b"\x1f\x8b" else body)
            received.append(request)
            project = {"name": "blind", "entity": {"name": "lab"}}
            data = {"viewer": {"id": "1", "entity": "lab", "username": "lab"}, "model": {"bucket": None}}
            data["upsertBucket"] = {
                "bucket": {"id": "1", "name": request.get("variables", {}).get("name"), "project": project}
            }
            data["createRunFiles"] = {"runID": "1", "uploadHeaders": [], "files": []}
            answer = json.dumps({"data": data} if self.path.endswith("graphql") else {}).encode()
            self.send_response(200)
            self.send_header("Content-Length", str(len(answer)))
            self.end_headers()
            self.wfile.write(answer)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Mock) as mock:
        monkeypatch.setenv("WANDB_BASE_URL", f"http://127.0.0.1:{mock.server_port}")
        threading.Thread(target=mock.serve_forever, daemon=True).start()
        yield received
        mock.shutdown()


def test_offline_by_default_with_one_whole_run_after_a_stop(tmp_path, monkeypatch, server):
    on_iteration(monkeypatch, 3, lambda _: signal.raise_signal(signal.SIGTERM))
    assert train(tmp_path, *RUN) == 143
    assert train(tmp_path, *RUN) == 0
    assert train(tmp_path, *RUN, "eval.conditions=[radar]") == 0
    run = only(tmp_path)
    (record,) = run.glob("wandb/offline-run-*/*.wandb")
    content = record.read_bytes()
    assert info(run)["wandb_id"] in record.name and not server
    assert content.count(b"reward_upright") == 2 * 6  # each row goes into the history and the summary
    assert all(
        part.encode() in content
        for part in (run.name, "mine", "num_envs", "native/calm/fall_rate", "native/radar/return")
    )


def test_online_is_the_same_run_after_a_stop(tmp_path, monkeypatch, server):
    monkeypatch.setenv("WANDB_API_KEY", "a" * 40)
    monkeypatch.setenv("WANDB_MODE", "online")
    monkeypatch.setenv("WANDB_PROJECT", "theirs")
    on_iteration(monkeypatch, 3, lambda _: signal.raise_signal(signal.SIGTERM))
    assert train(tmp_path, *RUN) == 143
    assert train(tmp_path, *RUN) == 0
    run = only(tmp_path)
    created = [request["variables"] for request in server if request.get("variables", {}).get("groupName")]
    assert {(made["name"], made["displayName"], made["groupName"], made["project"]) for made in created} == {
        (info(run)["wandb_id"], run.name, "mine", "theirs")
    }
    history = [
        row for request in server for row in request.get("files", {}).get("wandb-history.jsonl", {}).get("content", [])
    ]
    assert {json.loads(row)["iteration"] for row in history} == {1, 2, 3, 4, 5, 6}
    assert "eval/native/calm/fall_rate" in json.dumps(server)


def test_online_with_no_key_neither_prompts_nor_costs_the_run(tmp_path, capsys):
    assert train(tmp_path, *RUN, "wandb.mode=online") == 0
    assert "not logged in" in capsys.readouterr().out and info(only(tmp_path))["status"] == "finished"


def test_a_crash_in_wandb_does_not_cost_the_run(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(wandb, "init", lambda **_: 1 / 0)
    assert train(tmp_path, *RUN) == 0
    assert "not mirrored" in capsys.readouterr().out and info(only(tmp_path))["status"] == "finished"
