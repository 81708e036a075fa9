"""From arguments to the jobs that they need. Planning reads files and writes none."""

import functools
import itertools
import math
from dataclasses import dataclass, field
from operator import attrgetter
from pathlib import Path
from typing import Any

from blind.analysis.config import Trial
from blind.errors import BlindError
from blind.experiment import conditions, effects
from blind.experiment.cluster import slurm_settings
from blind.experiment.compose import GROUPS, Composer, Overrides, resolved
from blind.experiment.identity import RunSpec, training_code
from blind.experiment.overrides import MAX_JOBS, Axis, parse
from blind.experiment.settings import Settings, Wandb, choices, validate
from blind.experiment.store import Run, Source
from blind.fingerprint import value_hash
from blind.task.config import Hazards

# These say how a sweep is run, not what its runs are, so two values would name the same runs.
NOT_AXES = (
    "sweep",
    "sweep_name",
    "root",
    "cluster",
    "hydra",
    "dry_run",
    "device",
    "threads",
    "save_interval_s",
    "wandb",
)
SHAPE_KEYS = (
    "ppo.actor_layers",
    "ppo.critic_layers",
    "ppo.critic_sees_hazards",
    "task.observation.actor_frames",
    "task.observation.critic_frames",
)


@dataclass
class Job:
    """All that a worker needs, so that nothing edited in `conf/` while it queues can reach it."""

    spec: RunSpec
    run: Run
    parent_checkpoint: Path | None
    device: str
    threads: int | str
    save_interval_s: float
    wandb: Wandb
    wave: int
    group: str = ""  # the sweep's name
    trials: dict[str, Trial] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return self.run.folder.name

    def is_trained(self) -> bool:
        return self.run.info().get("iteration") == self.spec.schedule.iterations and self.run.checkpoint.exists()

    def is_finished(self) -> bool:
        return self.run.info().get("status") == "finished" and self.run.checkpoint.exists()

    def is_done(self) -> bool:
        return self.is_finished() and self.run.metrics.exists() and all(map(self.run.evaluations.has, self.trials))


@dataclass
class Request:
    """One point of the grid."""

    job: Job
    trial_ids: list[str]
    axes: dict[str, Any]


@dataclass
class Plan:
    config: Settings  # the first request's; what concerns the launch is the same in all
    jobs: dict[str, Job]
    requests: list[Request]
    folder: Path  # ROOT/sweeps/NAME
    is_sweep: bool
    slurm: dict[str, Any] | None  # the settings of Hydra's submitit launcher


def read_axes(composer: Composer, arguments: list[str]) -> dict[str, Axis]:
    axes = {axis.key: axis for axis in (parse(argument, composer.options) for argument in arguments)}
    for key, axis in axes.items():
        if len(axis.values) > 1 and key.replace("/", ".").split(".")[0] in NOT_AXES:
            raise BlindError(f"{key} cannot be an axis of a sweep; give it one value")
    return axes


def first_point(axes: dict[str, Axis]) -> Overrides:
    return {key: axis.values[0] for key, axis in axes.items()}


def load_settings(composer: Composer, overrides: Overrides, beneath: Overrides | None = None) -> tuple[Settings, dict]:
    composed = composer.compose(overrides, beneath)
    config = validate(Settings, composed.data, also=(g for g in GROUPS if g not in composed.data))
    return config, composed.chosen


class Planner:
    def __init__(self, composer: Composer, root: Path) -> None:
        self._composer, self._root = composer, root
        self.jobs: dict[str, Job] = {}
        self.features: set[str] = set()
        self._ancestors: dict[str, Job] = {}
        self._trials: dict[str, dict[str, Trial]] = {}
        self._open = functools.cache(functools.partial(Source.open, "parent"))

    def request(self, overrides: Overrides) -> tuple[Job, list[str]]:
        config, chosen = load_settings(self._composer, overrides)
        job = self._job(overrides, config, chosen)
        self.features |= effects.features(config, job.spec.stage)
        shared = conditions.shared_overrides(overrides)
        key = repr({name: value for name, value in shared.items() if name != "seed"}) + value_hash(
            (config.eval, config.task, config.projectiles, config.sim)
        )
        if key not in self._trials:
            self._trials[key] = {trial.id: trial for trial in conditions.trials(self._composer, shared, config)}
        job.trials |= self._trials[key]
        return job, list(self._trials[key])

    def _job(self, overrides: Overrides, config: Settings, chosen: dict, asked: bool = True) -> Job:
        if chosen["stage"] not in ("1", "2", "3"):
            raise BlindError(f"stage={chosen['stage']}: choose from 1, 2, 3")
        stage = int(chosen["stage"])
        conditions.blink_modes(self._composer, overrides, chosen["blink"])  # which checks the file
        modes, intensity = conditions.effective(config.blink, config.intensity, "intensity")
        if config.stage2_blink not in self._composer.options("blink"):
            raise BlindError(
                f"stage2_blink={config.stage2_blink}: {choices(config.stage2_blink, self._composer.options('blink'))}"
            )
        if stage < 3 and asked and (modes or chosen["blink"] != "none"):
            raise BlindError(f"blink={chosen['blink']}: stage {stage} has no branches; use stage=3, or blink=none")
        if stage < 3 and asked and config.intensity != 1:
            raise BlindError(f"intensity={config.intensity:g}: applies to stage 3 alone")
        blink = "none" if stage < 3 or not modes else "custom" if chosen["blink"] == "none" else chosen["blink"]
        if stage < 3:
            inherent = conditions.blink_modes(self._composer, overrides, config.stage2_blink) if stage == 2 else {}
            modes, intensity = conditions.effective(inherent, 1.0, "intensity")

        parent = lineage = checkpoint = None
        wave = 0
        if config.parent and asked:
            source = self._parent(config)
            parent, checkpoint = source.name, source.path
            lineage = source.spec.design + "".join(parent.partition("@")[1:])
        elif stage > 1:
            ancestor = self._ancestor(conditions.shared_overrides(overrides) | {"stage": stage - 1})
            parent, checkpoint = ancestor.name, ancestor.run.checkpoint
            lineage, wave = ancestor.spec.design, ancestor.wave + 1
        spec = RunSpec(
            stage=stage,  # type: ignore[arg-type]
            blink=blink,
            intensity=intensity,
            recipe=chosen.get("recipe", "paper"),  # a user's own primary config may have no such group
            seed=config.seed,
            parent=parent,
            lineage=lineage,
            code=training_code(),
            num_envs=config.num_envs,
            sim=config.sim,
            schedule=config.stage.schedule,
            hazards=Hazards(projectiles=config.projectiles if config.stage.projectiles else None, blinks=modes),
            task=config.task,
            ppo=config.ppo,
        )
        run = Run(self._root / "runs" / spec.name)
        job = Job(spec, run, checkpoint, config.device, config.threads, config.save_interval_s, config.wandb, wave)
        return self.jobs.setdefault(job.name, job)

    def _ancestor(self, overrides: Overrides) -> Job:
        key = repr(sorted(overrides.items()))
        if key not in self._ancestors:
            self._ancestors[key] = self._job(overrides, *load_settings(self._composer, overrides), asked=False)
        return self._ancestors[key]

    def _parent(self, config: Settings) -> Source:
        source = self._open(config.parent)
        if not source.finished and Path(str(config.parent)).expanduser().is_dir():
            raise BlindError(
                f"parent={config.parent}: has not finished; finish it, or name a copy of its checkpoint.pt"
            )
        for key in SHAPE_KEYS:
            if (value := attrgetter(key)(source.spec)) != attrgetter(key)(config):
                raise BlindError(f"parent={config.parent}: its networks have another shape; it has {key}={value}")
        if config.ppo.symmetric and not source.spec.ppo.symmetric:
            raise BlindError(f"parent={config.parent}: its networks are not symmetric; set ppo.symmetric=false")
        return source


def make_plan(composer: Composer, arguments: list[str], multirun: bool = False) -> Plan:
    axes = read_axes(composer, arguments)
    composed = composer.compose(first_point(axes))
    grid = resolved(composed.hydra.sweeper).get("params") or {}
    mode = getattr(composed.hydra.mode, "name", None)
    is_sweep = multirun or bool(grid) or mode == "MULTIRUN"
    if is_sweep and mode == "RUN":
        raise BlindError("hydra.mode=RUN contradicts the sweep")
    axes = read_axes(composer, [f"{key}={value}" for key, value in grid.items()]) | axes
    varying = [key for key, axis in axes.items() if len(axis.values) > 1]
    if varying and not is_sweep:
        raise BlindError(f"{varying[0]} has several values: add -m to sweep over them, or write a list as [a,b]")
    if math.prod(len(axis.values) for axis in axes.values()) > MAX_JOBS:
        raise BlindError(f"the sweep over {', '.join(varying)} has more than {MAX_JOBS} jobs; split it")

    config, chosen = load_settings(composer, first_point(axes))
    effects.check_sweep_file(composer, first_point(axes))
    slurm = slurm_settings(composer, first_point(axes), config, is_sweep)
    root = Path(config.root).expanduser().resolve()
    planner, requests = Planner(composer, root), []
    for values in itertools.product(*(axis.values for axis in axes.values())):
        point = dict(zip(axes, values, strict=True))
        requests.append(Request(*planner.request(point), {key: point[key] for key in varying}))
    effects.check_keys(axes, planner.features)

    # The same jobs give the same name, so a repeated command finds its sweep again.
    content = value_hash(sorted((request.job.name, request.trial_ids) for request in requests))
    name = config.sweep_name or f"{chosen['sweep'] or ('sweep' if is_sweep else 'run')}-{content}"
    for job in planner.jobs.values():
        job.group = name
    return Plan(config, planner.jobs, requests, root / "sweeps" / name, is_sweep, slurm)
