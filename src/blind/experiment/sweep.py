"""`blind-run`: check a plan against the machine, show it, run it in waves and sum it up."""

import collections
import os
import shutil
from collections.abc import Callable

from blind import files
from blind.errors import BlindError
from blind.experiment import hardware, local
from blind.experiment.plan import Job, Plan
from blind.experiment.progress import say
from blind.experiment.settings import Local
from blind.learning import checkpoint

PRINTED_ROWS = 100


def _launcher(plan: Plan) -> Callable[[list[Job]], local.Results]:
    """Refuses what cannot work here, before anything is written."""
    config, settings = plan.config, plan.slurm
    root = plan.folder.parents[1]
    nearest = next(path for path in (root, *root.parents) if path.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise BlindError(f"root={config.root}: {nearest} is not a directory that you can write to")
    jobs, at_once = plan.jobs.values(), 1
    if settings:
        if not config.dry_run and not (shutil.which("sbatch") and shutil.which("squeue")):
            raise BlindError("cluster=slurm: sbatch is not on PATH here; choose from none, local")
        if "%" in str(root):
            raise BlindError(
                f"root={config.root}: Slurm reads % in a log's path as a pattern; choose a path without one"
            )
        has_gpu = any(settings[key] for key in ("gpus_per_node", "gpus_per_task", "gres"))
        if config.device.startswith("cuda") and not has_gpu:
            raise BlindError(f"device={config.device}: the jobs ask Slurm for no GPU; set cluster.gpus=1")
        available = settings["mem_gb"] * hardware.GB if settings["mem_gb"] and not has_gpu else float("inf")
    else:
        for sim in {job.spec.sim for job in jobs if not job.is_done()}:
            sim.check_installed()
        devices = [hardware.choose_device(config.device, sim) for sim in {job.spec.sim.name for job in jobs}]
        if isinstance(config.cluster, Local):
            devices = local.slots(config.cluster.jobs, config.device, config.sim.name)
            at_once = min(devices.count(devices[0]), max(collections.Counter(job.wave for job in jobs).values()))
        available = hardware.memory(devices[0])
    for job in jobs:
        hardware.check_fits(job.spec, "num_envs", job.spec.num_envs, available, at_once)
        if job.trials:
            hardware.check_fits(
                job.spec, "eval.episodes", max(t.episodes for t in job.trials.values()), available, at_once
            )

    def launch(wave: list[Job]) -> local.Results:
        if settings:
            from blind.experiment.slurm import on_slurm

            return on_slurm(wave, settings, plan.folder / "slurm")
        return local.in_parallel(wave, devices) if isinstance(config.cluster, Local) else local.in_process(wave)

    return launch


def _todo(job: Job) -> str:
    if job.is_done():
        return "done"
    if job.is_trained():
        return "evaluate"
    info, total = job.run.info(), job.spec.schedule.iterations
    again = " (failed before)" if info.get("status") == "failed" else ""
    resumes = info.get("iteration") and job.run.checkpoint.exists()
    return (f"resume at {info['iteration']}/{total}" if resumes else f"train {total} iterations") + again


def _check_parents(jobs: list[Job]) -> None:
    for path in {job.parent_checkpoint for job in jobs if not job.run.checkpoint.exists()}:
        try:
            if path and path.exists():
                checkpoint.read_header(path)
        except BlindError as error:
            raise BlindError(f"{error}; restore it, or delete it to train that run again") from None


def run_plan(plan: Plan) -> None:
    """Raises if any job failed, once all that could run have."""
    launch = _launcher(plan)
    jobs = sorted(plan.jobs.values(), key=lambda job: job.wave)
    todo = {job.name: _todo(job) for job in jobs}
    pending = [job for job in jobs if todo[job.name] != "done"]
    _check_parents(pending)
    width = max(map(len, todo))
    say(f"Plan: {len(jobs)} runs in {jobs[0].run.folder.parent}, {len(jobs) - len(pending)} already done")
    say("\n".join(f"  wave {job.wave + 1}  {job.name:{width}}  {todo[job.name]}" for job in jobs))
    if len(plan.requests) == 1 and plan.config.intensity != plan.requests[0].job.spec.intensity:
        say("With no background blinks for it to scale, every intensity names this same run.")
    if plan.config.dry_run:
        return

    if plan.is_sweep and pending:
        _write_results(plan)  # now too, so that a report can name what is missing if this launch dies
        (plan.folder / "report.html").unlink(missing_ok=True)
    failures: dict[str, str] = {}
    for wave in sorted({job.wave for job in pending}):
        ready = []
        for job in (job for job in pending if job.wave == wave):
            parent = plan.jobs.get(job.spec.parent or "")
            if parent and not parent.is_trained() and not job.run.checkpoint.exists():
                failures[job.name] = f"not started, because {parent.name} did not finish"
            else:
                ready.append(job)
        for job, cause in launch(ready) if ready else ():
            say(f"{job.name}: {'FAILED' if cause else 'finished'}")
            if cause:
                failures[job.name] = cause
    try:
        _sum_up(plan)
    finally:
        for name, cause in failures.items():
            say(f"FAILED {name}: {cause}")
    if failures:
        first = next(iter(failures))
        raise BlindError(
            f"{len(failures)} of {len(jobs)} runs did not finish; {first}: {failures[first]} (see its run.log)"
        )


def _write_results(plan: Plan) -> bool:
    """Returns whether they changed."""
    from blind.analysis.tables import to_csv
    from blind.experiment.results import sweep_table

    plan.folder.mkdir(parents=True, exist_ok=True)
    path, text = plan.folder / "results.csv", to_csv(sweep_table(plan))
    changed = not path.exists() or path.read_text("utf-8") != text
    if changed:
        files.write(path, text)
    return changed


def _sum_up(plan: Plan) -> None:
    from blind.experiment import results

    if 0 < sum(len(job.trials) for job in plan.jobs.values()) <= PRINTED_ROWS:
        table = results.sweep_table(plan)
        if "evaluation" in table:
            say(results.printed(table))
    if not plan.is_sweep:
        say(f"Run: {plan.requests[0].job.run.folder}")
        return
    page = plan.folder / "report.html"
    if _write_results(plan):
        page.unlink(missing_ok=True)  # so that a stale one never outlives an interruption here
    if not page.exists():
        from blind.experiment.collect import write_report

        asked = {trial for job in plan.jobs.values() for trial in job.trials}
        write_report([job.run for job in plan.jobs.values()], plan.folder, plan.folder.name, asked)
    say(f"Results: {plan.folder / 'results.csv'}\nReport: {page}")
