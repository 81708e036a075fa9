"""Refusing settings that are valid and would change nothing."""

from collections.abc import Iterable

from blind.analysis.config import FAULTS
from blind.errors import BlindError
from blind.experiment.compose import Composer, Overrides
from blind.experiment.settings import Settings
from blind.task.config import TRIGGERS

# The settings of a blink that only one trigger uses.
NEEDS = {"probability": ("background",), "steps_per_kn": ("impact",)}


def features(config: Settings, stage: int) -> set[str]:
    """What one job has switched on, in the words of `_needed`."""
    found = {
        f"blink.{name}.{key}=true" for name, mode in config.blink.items() for key in TRIGGERS if getattr(mode, key)
    }
    found |= {
        f"sim={config.sim.name}",
        f"stage={stage}",
        *(f"eval.conditions={name}" for name in config.eval.conditions),
    }
    if any(name.split("_")[0] in FAULTS and "_" in name for name in config.eval.conditions):
        found.add("eval.conditions=faults")
    return found


def _needed(key: str) -> list[str]:
    """Some job must have one of these."""
    section, mode, setting = [*key.split("."), "", ""][:3]
    if section == "blink" and setting not in ("", *TRIGGERS):
        return [f"blink.{mode}.{trigger}=true" for trigger in NEEDS.get(setting, TRIGGERS)]
    return {
        "sim.python": ["sim=isaacgym"],
        "stage2_blink": ["stage=2", "stage=3"],
        "eval.speeds": ["eval.conditions=speeds"],
        "eval.fault_start_s": ["eval.conditions=faults"],
    }.get(key, [])


def check_keys(keys: Iterable[str], present: set[str]) -> None:
    for key in keys:
        if (needed := _needed(key)) and present.isdisjoint(needed):
            raise BlindError(f"{key} would have no effect without {' or '.join(needed[:2])}")


def check_sweep_file(composer: Composer, overrides: Overrides) -> None:
    """A file's values reach every stage and test condition, which is never what is meant by these."""
    chosen = composer.compose(overrides).chosen
    if chosen["sweep"]:
        files = {group: chosen[group] for group in ("stage", "blink", "recipe", "scale") if group in chosen}
        with_file, without = (composer.compose(files | extra).data for extra in ({"sweep": chosen["sweep"]}, {}))
        for section in ("stage", "blink"):
            if with_file[section] != without[section]:
                raise BlindError(
                    f"sweep/{chosen['sweep']}.yaml: put {section}.* under hydra.sweeper.params, to set one stage alone"
                )
