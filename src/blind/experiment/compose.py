"""Hydra's composition of `conf/`.

Composing takes a tenth of a second, so it is done once for each choice of config files. Other overrides are applied
to the result, which is how a thousand jobs are planned in seconds.
"""

import json
import re
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import hydra.version
import yaml
from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.core_plugins.file_config_source import FileConfigSource
from hydra._internal.sources_registry import SourcesRegistry
from hydra._internal.utils import create_config_search_path
from hydra.core.utils import JobRuntime, setup_globals
from hydra.errors import HydraException
from hydra.plugins.config_source import ConfigResult
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from blind.errors import BlindError
from blind.experiment.overrides import DELETE, assigned
from blind.experiment.settings import choices
from blind.fingerprint import PACKAGE

# In a wheel, conf/ is inside the package; in a checkout, it is at the top.
CONF = PACKAGE / "conf" if (PACKAGE / "conf").is_dir() else PACKAGE.parents[1] / "conf"
GROUPS = ("stage", "blink", "recipe", "scale", "sim", "eval", "cluster", "sweep")
HYDRA_KEYS = ("hydra.launcher.", "hydra.sweeper.params.", "hydra.mode", "hydra.searchpath")

Overrides = dict[str, Any]


@dataclass(frozen=True)
class Composed:
    data: dict[str, Any]
    chosen: dict[str, str | None]  # each group's file
    hydra: DictConfig


class UserFiles(FileConfigSource):
    """Hydra's own source misses `# @package` behind a byte-order mark or `---`, and crashes on `stage: 2`."""

    @staticmethod
    def scheme() -> str:
        return "user"

    def load_config(self, config_path: str) -> ConfigResult:
        result = super().load_config(config_path)
        text = Path(self.path, self._normalize_file_name(config_path)).read_text("utf-8-sig")
        result.header = self._get_header_dict(text.lstrip().removeprefix("---"))
        if config_path.split("/")[0] in ("sweep", "scale", "recipe"):  # which have no section of their own
            result.header["package"] = "_global_"
        defaults = result.config.get("defaults") if isinstance(result.config, DictConfig) else None
        for entry in defaults or ():
            if isinstance(entry, DictConfig):
                entry.update({group: str(name) for group, name in entry.items_ex(resolve=False) if type(name) is int})
        return result


def _one_line(error: Exception) -> str:
    text = re.split(
        r"\n\s*(?:Config search path|full_key|To append|See https)", str(error.__cause__ or error) or repr(error)
    )
    return " ".join(text[0].split())


class Composer:
    def __init__(self, config_dir: str | None = None, config_name: str = "config") -> None:
        hydra.version.setbase("1.3")
        setup_globals()
        JobRuntime().set("name", "blind")
        path = create_config_search_path(str(CONF))
        if config_dir:
            if not Path(config_dir).is_dir():
                raise BlindError(f"--config-dir {config_dir} is not a directory")
            SourcesRegistry.instance().register(UserFiles)
            # First, or a user's blink/sensor.yaml would silently lose to ours.
            path.prepend("user", f"user://{Path(config_dir).resolve()}")
        self._loader, self._name = ConfigLoaderImpl(path), config_name
        self._options: dict[str, list[str]] = {}
        self._composed: dict[tuple[str, ...], tuple[Composed, bool]] = {}

    def options(self, group: str) -> list[str]:
        if group not in self._options:
            self._options[group] = self._loader.get_group_options(group) if "." not in group else []
        return self._options[group]

    def compose(self, overrides: Overrides, beneath: Overrides | None = None) -> Composed:
        """`beneath` replaces the shipped values of whole sections; files and overrides still apply on top."""
        for_hydra, values = [], {}
        for key, value in overrides.items():
            if self.options(key) and (not key.startswith("hydra") or key in ("hydra/launcher", "hydra/sweeper")):
                for_hydra.append(self._choice(key, value))
            elif key.startswith("hydra"):
                if not key.startswith(HYDRA_KEYS):
                    raise BlindError(
                        f"{key} would have no effect: runs go under root=, and hydra.launcher.* sets up Slurm"
                    )
                for_hydra.append(f"++{key}={_literal(value)}")
            else:
                values[key] = value
        base, dynamic = self._base(tuple(sorted(for_hydra)))
        data = base.data
        if beneath:
            data = data | beneath
            for key in beneath:
                data = assigned(data, key, _changes(base.data[key], self._base(())[0].data[key]))
        for key, value in values.items():
            data = assigned(data, key, value)
        if dynamic or "${" in repr(values):
            data = resolved(OmegaConf.create(data))
        return Composed(data, base.chosen, base.hydra)

    def _choice(self, group: str, value: Any) -> str:
        if group == "sweep" and value in (None, DELETE):
            return "sweep=null"
        if str(value) not in self.options(group) or value is None:
            shown = "null" if value in (None, DELETE) else value
            raise BlindError(f"{group}={shown}: {choices(value, self.options(group))}")
        # Quoted, because Hydra crashes on a file called `3`. A group of the user's own is not in our defaults list.
        return f"{'' if group in GROUPS or '/' in group else '+'}{group}={_literal(str(value))}"

    def _base(self, arguments: tuple[str, ...]) -> tuple[Composed, bool]:
        if arguments not in self._composed:
            try:
                with warnings.catch_warnings(action="ignore"):
                    config = self._loader.load_configuration(self._name, list(arguments), RunMode.RUN)
            except (HydraException, OmegaConfBaseException, yaml.YAMLError, ValueError, OSError) as error:
                raise BlindError(f"cannot compose {' '.join(arguments) or self._name}: {_one_line(error)}") from None
            job = OmegaConf.masked_copy(config, [str(key) for key in config if key != "hydra"])
            raw: Any = OmegaConf.to_container(job)
            # What refers to another key must wait for the overrides.
            dynamic = "${" in repr(raw).replace("${oc.env:", "")
            chosen = dict(config.hydra.runtime.choices)
            self._composed[arguments] = Composed(raw if dynamic else resolved(job), chosen, config.hydra), dynamic
        return self._composed[arguments]


def _changes(data: dict[str, Any], shipped: dict[str, Any]) -> dict[str, Any]:
    return {
        key: _changes(value, shipped[key]) if isinstance(value, dict) and key in shipped else value
        for key, value in data.items()
        if value != shipped.get(key)
    }


def resolved(config: Any) -> Any:
    try:
        return OmegaConf.to_container(config, resolve=True, throw_on_missing=True)
    except OmegaConfBaseException as error:
        raise BlindError(f"{error.full_key}: {_one_line(error)}") from None


def _literal(value: Any) -> str:
    """In the grammar of Hydra's overrides."""
    if isinstance(value, dict):
        return "{" + ",".join(f"{key}:{_literal(inner)}" for key, inner in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(_literal, value)) + "]"
    if isinstance(value, str):
        return "'" + value.replace("'", "\\'") + "'"
    return "null" if value is DELETE else json.dumps(value)
