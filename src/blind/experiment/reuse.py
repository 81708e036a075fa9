"""What `blind-eval`, `blind-play` and `blind-export` do with a stored run."""

import ctypes.util
import dataclasses
import itertools
import math
import os
import sys
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import Field

from blind import files
from blind.analysis.config import EvalConfig, Trial
from blind.errors import BlindError
from blind.experiment import conditions, effects, hardware, progress
from blind.experiment.compose import Composer, Overrides
from blind.experiment.identity import plain
from blind.experiment.job import evaluate_missing
from blind.experiment.overrides import parse
from blind.experiment.plan import load_settings
from blind.experiment.settings import Settings, Text, choices, validate
from blind.experiment.signals import StopFlag
from blind.experiment.store import PRETRAINED, Evaluations, Run, Source, load_weights
from blind.schema import Count, settings

T = TypeVar("T")
Pixels = Annotated[Count, Field(ge=64, le=4096, multiple_of=2)]
# Keys of `blind-run` that also apply to a stored run, and short names for those under `eval.`.
SHARED_KEYS = ("sim", "threads", "projectiles", "task")
SHORT_KEYS = {field.name: f"eval.{field.name}" for field in dataclasses.fields(EvalConfig)}


@settings
class EvalRequest:
    run: tuple[Text, ...] = (str(PRETRAINED),)
    out: Text | None = None


@settings
class PlayRequest:
    run: Text = str(PRETRAINED)
    versus: Text | None = None
    video: Text | None = None
    width: Pixels = 640
    height: Pixels = 480
    fps: Annotated[Count, Field(le=100)] = 25


@settings
class ExportRequest:
    run: Text = str(PRETRAINED)
    out: Text = "export"


def read_request(
    schema: type[T], arguments: list[str], shared: tuple[str, ...] = (), short: dict[str, str] | None = None
) -> tuple[T, Overrides]:
    """The command's own keys, and the overrides that it passes on to `conf/`."""
    own: dict[str, Any] = {}
    overrides, short = {}, short or {}
    names = [field.name for field in dataclasses.fields(schema)]  # type: ignore[arg-type]
    for axis in map(parse, arguments):
        key = short.get(axis.key, axis.key)
        is_list = key == "eval.conditions" or (key == "run" and schema is EvalRequest)
        if len(axis.values) > 1 and not is_list:
            raise BlindError(f"{axis.key} takes one value here")
        value = list(axis.values) if is_list and not isinstance(axis.values[0], list) else axis.values[0]
        if key in names:
            own[key] = value
        elif key.split(".")[0] in shared or axis.key in short:
            overrides[key] = value
        else:
            raise BlindError(f"unknown key {axis.key}: {choices(axis.key, [*names, *short, *shared])}")
    return validate(schema, own), overrides


def _trials(composer: Composer, overrides: Overrides, source: Source) -> tuple[Settings, list[Trial]]:
    """In the task that the run was trained in, unless overridden."""
    trained = {"task": plain(source.spec.task)}
    if source.spec.hazards.projectiles:
        trained["projectiles"] = plain(source.spec.hazards.projectiles)
    config, _ = load_settings(composer, overrides, trained)
    if config.task.observation.actor_frames != source.spec.task.observation.actor_frames:
        raise BlindError(f"task.observation.actor_frames: the policy takes {source.spec.task.observation.actor_frames}")
    if "task.episode.length_s" in overrides:
        raise BlindError("task.episode.length_s would have no effect here; set seconds")
    effects.check_keys(overrides, effects.features(config, source.spec.stage))
    return config, conditions.trials(composer, overrides, config)


def evaluate(composer: Composer, arguments: list[str]) -> None:
    request, overrides = read_request(
        EvalRequest, arguments, (*SHARED_KEYS, "eval", "device", "scale", "root"), SHORT_KEYS
    )
    if request.out and len(request.run) > 1:
        raise BlindError("out holds one run's results; evaluate the runs one at a time, or leave it out")
    work = []
    for source in [Source.open("run", run) for run in request.run]:
        config, trials = _trials(composer, overrides, source)
        if not trials:
            raise BlindError("conditions is empty, so there is nothing to evaluate")
        device = hardware.choose_device(config.device, config.sim.name)
        spec = dataclasses.replace(source.spec, sim=config.sim)
        hardware.check_fits(spec, "episodes", config.eval.episodes, hardware.memory(device))
        run = Run(source.path.parent)
        at_home = source.finished and source.path == run.checkpoint and run.info()
        elsewhere = Path(config.root) / "evaluations" / source.name
        results = Evaluations(Path(request.out or (run.folder if at_home else elsewhere)).expanduser())
        work.append((source, config, trials, results))

    from blind.experiment.results import printed, trial_rows

    for source, config, trials, results in work:
        device = hardware.prepare(config.device, config.threads, config.sim.name)
        with StopFlag() as stop:
            evaluate_missing(source.path, source.name, trials, results, device, stop, with_bar=True)
        progress.say(
            f"{source.name}\n{printed(trial_rows(results, [trial.id for trial in trials]))}\nEpisodes: {results.csv}"
        )


def _choose_video(video: str | None) -> Path | None:
    """Also picks MuJoCo's OpenGL, which must happen before it is imported."""
    if sys.platform == "linux" and not (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
        if os.environ.setdefault("MUJOCO_GL", "osmesa") == "osmesa" and not ctypes.util.find_library("OSMesa"):
            raise BlindError(
                "with no display, rendering needs OSMesa: install libosmesa6 (Debian, Ubuntu) or mesa-libOSMesa"
            )
        if not video:
            video = next(name for i in itertools.count(1) if not Path(name := f"play-{i}.mp4").exists())
            progress.say(f"There is no display, so this goes to {video}")
    if video and Path(video).suffix.lower() not in (".mp4", ".gif"):
        raise BlindError(f"video={video}: should end in .mp4 or .gif")
    return Path(video).expanduser().resolve() if video else None


def watch(composer: Composer, arguments: list[str]) -> None:
    short = {"condition": "eval.conditions"} | {
        key: SHORT_KEYS[key] for key in ("seconds", "intensity", "seed", "fault_start_s")
    }
    request, overrides = read_request(PlayRequest, arguments, SHARED_KEYS, short)
    overrides = {"eval.conditions": ["combined"], "eval.episodes": 1, "threads": 1} | overrides
    if (request.run, request.versus) == (str(PRETRAINED), None):  # a first look should not wait for a compiler
        overrides.setdefault("sim", "mujoco")
    sources = [Source.open(key, run) for key, run in (("run", request.run), ("versus", request.versus)) if run]
    planned = [_trials(composer, overrides, source) for source in sources]
    config, trials = planned[0]
    if len(trials) != 1:
        raise BlindError("condition takes one condition, such as combined or locked_left_knee")
    video = _choose_video(request.video)

    from blind.analysis import video as rendering
    from blind.analysis.replay import Replay
    from blind.learning.networks import policy_from

    hardware.prepare("cpu", config.threads, config.sim.name)
    policies = [policy_from(load_weights(source.path, source.name)["actor"]) for source in sources]

    def episode(seed: int) -> list[Replay]:
        # Each policy keeps its own gains and scales, but both meet the first one's hazards.
        return [
            Replay(
                source.name.rpartition("-")[0],
                policy,
                dataclasses.replace(own[0], seed=seed, hazards=trials[0].hazards),
            )
            for source, policy, (_, own) in zip(sources, policies, planned, strict=True)
        ]

    if not video:
        rendering.show(map(episode, itertools.count(config.eval.seed)))
        return
    video.parent.mkdir(parents=True, exist_ok=True)
    replays = episode(config.eval.seed)
    with progress.bar("rendering", round(rendering.duration_s(replays) * request.fps), leave=False) as bar:
        rendering.write_video(video, replays, request.width, request.height, request.fps, bar.update)
    for replay in replays:
        end = replay.at(math.inf)
        progress.say(f"{replay.title} {'fell at' if end.fell else 'stayed up for'} {end.time_s:.1f} s")
    progress.say(f"Video: {video}")


def export(arguments: list[str]) -> None:
    request, _ = read_request(ExportRequest, arguments)
    source, out = Source.open("run", request.run), Path(request.out).expanduser()
    if source.path == (out / "policy.pt").resolve():
        raise BlindError(f"out={request.out}: its policy.pt is the checkpoint being exported; choose another folder")
    out.mkdir(parents=True, exist_ok=True)

    from blind.analysis.bundle import bundle

    contents = bundle(source.name, source.spec.task, load_weights(source.path, source.name)["actor"])
    for name, content in contents.items():
        files.write(out / name, content)
    progress.say(f"Exported {source.name} to {out}: {', '.join(contents)}")
