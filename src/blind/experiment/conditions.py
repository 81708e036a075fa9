"""From the names of blinks and conditions to the hazards that they stand for."""

import dataclasses
import re

from blind.analysis.config import FAULTS, Trial
from blind.errors import BlindError
from blind.experiment.compose import Composer, Overrides
from blind.experiment.identity import evaluation_code, plain
from blind.experiment.settings import Settings, choices, validate
from blind.sim.config import JOINTS
from blind.task.config import TRIGGERS, Hazards, Mode, Modes, Projectiles, steps

FAULT_CONDITIONS = {f"{fault}_{joint}": (kind, joint) for fault, kind in FAULTS.items() for joint in JOINTS}


def effective(modes: dict[str, Mode], intensity: float, key: str) -> tuple[dict[str, Mode], float]:
    """The modes that can start, scaled; and the intensity, or 1 if it changes nothing. Equal effects compare equal."""
    scaled = {}
    for name, mode in modes.items():
        probability = mode.probability * intensity * mode.background
        if probability > 1:
            limit = 1 / max(other.probability for other in modes.values() if other.background)
            raise BlindError(
                f"{key}={intensity:g}: makes {name}'s probability {probability:g}; choose from 0 to {limit:g}"
            )
        if probability or mode.impact or mode.start_s:
            scaled[name] = dataclasses.replace(mode, probability=probability, background=probability > 0)
    return scaled, intensity if scaled and any(mode.background for mode in modes.values()) else 1.0


def shared_overrides(overrides: Overrides) -> Overrides:
    """Those that reach ancestors and evaluation too."""
    return {
        key: value
        for key, value in overrides.items()
        if key.split(".")[0] not in ("blink", "intensity", "stage", "parent")
    }


def blink_modes(composer: Composer, overrides: Overrides, name: str) -> dict[str, Mode]:
    """The modes of the file `blink/NAME.yaml`."""
    data = composer.compose(shared_overrides(overrides) | {"blink": name}).data["blink"]
    modes: dict[str, Mode] = validate(Modes, data, "blink")  # type: ignore[arg-type]
    if name != "none" and not any(getattr(mode, key) for mode in modes.values() for key in TRIGGERS):
        raise BlindError(f"blink/{name}.yaml starts no blink; give a mode background: true or impact: true")
    return modes


def condition_names(composer: Composer, config: Settings) -> list[str]:
    """Checked, and with `faults` and `speeds` spelled out."""
    families = {"faults": list(FAULT_CONDITIONS), "speeds": [f"speed_{speed:g}" for speed in config.eval.speeds]}
    named = ["calm", "projectiles", *(name for name in composer.options("blink") if name != "none"), *families]
    for name in config.eval.conditions:
        if name not in named and name not in FAULT_CONDITIONS and not re.fullmatch(r"speed_\d+(\.\d+)?", name):
            raise BlindError(
                f"eval.conditions={name}: {choices(name, named)}, or one such as locked_left_knee or speed_10"
            )
    return list(dict.fromkeys(one for name in config.eval.conditions for one in families.get(name, [name])))


def trials(composer: Composer, overrides: Overrides, config: Settings) -> list[Trial]:
    protocol = config.eval
    task = dataclasses.replace(config.task, episode=dataclasses.replace(config.task.episode, length_s=protocol.seconds))
    found = []
    for name in condition_names(composer, config):
        projectiles: Projectiles | None = config.projectiles
        modes: dict[str, Mode] = {}
        intensity = 1.0
        if name in FAULT_CONDITIONS:
            if protocol.fault_start_s >= protocol.seconds:
                raise BlindError(f"eval.fault_start_s={protocol.fault_start_s:g}: should be less than eval.seconds")
            kind, joint = FAULT_CONDITIONS[name]
            strength = blink_modes(composer, overrides, "none")[kind].strength
            lasting = Mode(
                probability=0,
                duration_steps=steps(protocol.seconds),
                start_s=protocol.fault_start_s,
                start_spread_s=min(task.gait.period_s, protocol.seconds - protocol.fault_start_s),  # at any phase
                joint=joint,
                strength=strength,
            )
            projectiles, modes = None, {kind: lasting}
        elif name in composer.options("blink"):
            modes, intensity = effective(blink_modes(composer, overrides, name), protocol.intensity, "eval.intensity")
        elif name.startswith("speed_"):
            projectiles = validate(
                Projectiles, plain(projectiles) | {"speed": float(name.removeprefix("speed_"))}, name
            )
        elif name == "calm":
            projectiles = None
        hazards = Hazards(projectiles=projectiles, blinks=modes)
        common = {"episodes": protocol.episodes, "seed": protocol.seed, "sim": config.sim, "task": task}
        found.append(Trial(condition=name, intensity=intensity, hazards=hazards, code=evaluation_code(), **common))  # type: ignore[arg-type]
    return found
