"""The mirror of a run in wandb. It works on a thread of its own, so that no error or hang in it reaches training."""

import os
import queue
import shutil
import threading
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from blind.experiment import progress
from blind.experiment.identity import plain
from blind.experiment.plan import Job


class Mirror:
    """Online, rows are sent as they are saved. Offline wandb cannot resume, so the run is written afresh at the end."""

    def __init__(self, job: Job) -> None:
        self._job, self._exit_code = job, 0
        self._rows: queue.Queue[dict[str, float] | None] = queue.Queue()
        self._thread = threading.Thread(target=self._guarded, daemon=True)
        self._id = job.run.info().get("wandb_id") or uuid.uuid4().hex[:12]
        job.run.update(wandb_id=self._id)
        if job.wandb.mode == "online":
            self._thread.start()

    def log(self, rows: list[dict[str, float]]) -> None:
        for row in rows:
            self._rows.put(row)

    def close(self, failed: bool, hurry: bool = False) -> None:
        """In a hurry, a kill is on its way; whatever is not sent now, the next attempt sends."""
        self._exit_code = int(failed)
        self._rows.put(None)
        if self._job.wandb.mode == "offline" and not hurry:
            self._thread.start()
        patience_s = 10 if hurry else 60
        if self._thread.is_alive():
            self._thread.join(patience_s)
        if self._thread.is_alive():
            self._warn(f"no answer in {patience_s} s")

    def _warn(self, cause: object) -> None:
        text = f"{self._job.name}: not mirrored to wandb ({cause}); the run's own files are complete"
        progress.say(text)
        progress.append(self._job.run.log, text)

    def _guarded(self) -> None:
        try:
            self._mirror()
        except (Exception, SystemExit) as error:  # wandb exits if its helper process has crashed
            self._warn(" ".join(str(error).split()))

    def _mirror(self) -> None:
        os.environ.setdefault("WANDB_ERROR_REPORTING", "false")  # offline mode alone leaves it on
        import wandb

        job = self._job
        folder = Path(os.environ.get("WANDB_DIR") or job.run.folder)
        superseded = list(folder.glob(f"wandb/offline-run-*-{self._id}")) if job.wandb.mode == "offline" else []
        for old in superseded:
            shutil.rmtree(old)
        quiet: dict[str, Any] = {
            "silent": True,
            "console": "off",
            "disable_git": True,
            "save_code": False,
            "symlink": False,
        }
        try:
            if job.wandb.mode == "online" and not wandb.login(prompt=False):
                raise PermissionError("not logged in: run wandb login, or set WANDB_API_KEY")
            run = wandb.init(
                id=self._id,
                name=job.name,
                group=os.environ.get("WANDB_RUN_GROUP") or job.group,
                job_type=f"stage{job.spec.stage}",
                project=job.wandb.project,
                config=plain(job.spec),
                dir=folder,
                mode=job.wandb.mode,
                resume="allow" if job.wandb.mode == "online" else None,
                reinit="create_new",
                settings=wandb.Settings(x_disable_stats=job.wandb.mode == "offline", **quiet),
            )
            run.define_metric("*", step_metric="iteration")
            already = run.step
            for row in iter(self._rows.get, None):
                if row["iteration"] >= already:
                    run.log(row, step=int(row["iteration"]), commit=True)
            run.summary.update(dict(self._evaluation()))
            run.finish(self._exit_code)
        finally:
            wandb.teardown()

    def _evaluation(self) -> Iterator[tuple[str, float]]:
        """This job's trials last, so that they are the ones that stand."""
        results = self._job.run.evaluations
        for trial_id in sorted(results.ids(), key=lambda found: found in self._job.trials):
            record = results.record(trial_id)
            for name, value in record["summary"].items():
                yield f"eval/{record['trial']['sim']['name']}/{record['trial']['condition']}/{name}", value
