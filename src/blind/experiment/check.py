"""`blind-check`: run the conformance checks on one simulator and device, a line each."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from blind.errors import BlindError
from blind.experiment import hardware
from blind.experiment.compose import Composer
from blind.experiment.plan import load_settings
from blind.experiment.reuse import read_request
from blind.experiment.settings import Text
from blind.experiment.store import PRETRAINED, Source, load_weights
from blind.schema import settings
from blind.sim.config import SimConfig

if TYPE_CHECKING:
    from blind.analysis.conformance import Figure


@settings
class CheckRequest:
    run: Text = str(PRETRAINED)


def _results(sim: SimConfig, source: Source, device: str) -> Iterator[tuple[str, list[Figure]]]:
    from blind.analysis import conformance
    from blind.learning.networks import policy_from

    bench = conformance.make_bench(sim, device)
    with bench.sim:
        for name, check in conformance.CHECKS.items():
            yield name, check(bench)
    policy = policy_from(load_weights(source.path, source.name)["actor"], device)
    yield "trained policy walks", conformance.walking(policy, source.spec.task, sim, device)


def run_checks(composer: Composer, arguments: list[str]) -> None:
    """Raises if any check failed, once all have run."""
    request, overrides = read_request(CheckRequest, arguments, ("sim", "device", "threads"))
    config, _ = load_settings(composer, overrides)
    config.sim.check_installed()
    source = Source.open("run", request.run)
    device = hardware.prepare(config.device, config.threads, config.sim.name)

    print(f"Checking {config.sim.name} on {device}, with the policy {source.name}", flush=True)
    passed = {}
    for name, figures in _results(config.sim, source, device):
        passed[name] = all(figure.passed for figure in figures)
        shown = "; ".join(f"{figure}{'' if figure.passed else ' <- wrong'}" for figure in figures)
        print(f"{'pass' if passed[name] else 'FAIL'}  {name:23}  {shown}", flush=True)
    if failed := [name for name in passed if not passed[name]]:
        raise BlindError(f"{len(failed)} of {len(passed)} checks failed: {', '.join(failed)}")
    print(f"All {len(passed)} checks passed.")
