"""Reading the settings of Hydra's submitit launcher, which `cluster=slurm` fills in."""

import dataclasses
from typing import Any

from hydra_plugins.hydra_submitit_launcher.config import SlurmQueueConf
from omegaconf import OmegaConf

from blind.errors import BlindError
from blind.experiment.compose import Composer, Overrides, resolved
from blind.experiment.settings import Settings, choices

SLURM = "submitit_slurm"


def slurm_settings(composer: Composer, overrides: Overrides, config: Settings, is_sweep: bool) -> dict[str, Any] | None:
    """None if the jobs run on this machine."""
    composed = composer.compose(overrides)
    launcher, sweeper = composed.chosen["hydra/launcher"], composed.chosen["hydra/sweeper"]
    if sweeper != "basic":
        raise BlindError(f"hydra/sweeper={sweeper}: only grids are supported; choose from basic")
    if launcher not in ("basic", SLURM):
        raise BlindError(f"hydra/launcher={launcher}: choose from {SLURM}, or use cluster=local")
    if config.cluster.name != "none" and (config.cluster.name == "slurm") != (launcher == SLURM):
        raise BlindError(f"hydra/launcher={launcher} contradicts cluster={config.cluster.name}")
    if launcher == "basic":
        if stray := [key for key in overrides if key.startswith("hydra.launcher.")]:
            raise BlindError(f"{stray[0]} would have no effect without cluster=slurm")
        return None
    if not is_sweep and config.cluster.name == "none":
        raise BlindError(f"hydra/launcher={launcher} applies only with -m; add -m, or use cluster=slurm")

    given: Any = OmegaConf.to_container(composed.hydra.launcher)
    del given["_target_"]
    if given.pop("submitit_folder") != SlurmQueueConf.submitit_folder:
        raise BlindError("hydra.launcher.submitit_folder would have no effect: Slurm's logs go under ROOT/sweeps")
    known = [field.name for field in dataclasses.fields(SlurmQueueConf)]
    if unknown := [name for name in given if name not in known]:
        raise BlindError(f"unknown key hydra.launcher.{unknown[0]}: {choices(unknown[0], known[1:])}")
    whole = OmegaConf.create(composed.data | {"hydra": {"job": {"name": "blind"}, "launcher": given}})
    settings = resolved(whole.hydra.launcher)
    if settings["nodes"] != 1 or settings["tasks_per_node"] != 1:
        raise BlindError("hydra.launcher.nodes and tasks_per_node should be 1: a run is one process")
    for name, value in settings.items():
        least = int(name in ("timeout_min", "cpus_per_task", "array_parallelism"))
        if isinstance(value, int) and value < least:
            raise BlindError(f"hydra.launcher.{name}={value}: should be at least {least}")
    return settings
