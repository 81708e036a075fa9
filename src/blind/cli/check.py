"""Check a simulator on this machine against known answers, with a pass or a fail on each line.

  blind-check sim=native device=cuda
  blind-check sim=isaacgym sim.python=ENV/bin/python

  sim         native, mujoco, isaacgym
  sim.python  for isaacgym, the interpreter that can import it
  device      auto, cpu, cuda, cuda:N
  threads     auto, or a number
  run         the run directory or checkpoint whose policy should walk; by default, the packaged one

It writes nothing, and its exit status is 1 if any line fails.
"""

from blind.cli.common import Parser, command
from blind.experiment.check import run_checks
from blind.experiment.compose import Composer


@command
def main(arguments: list[str]) -> None:
    args = Parser(__doc__).parse_intermixed_args(arguments)
    run_checks(Composer(args.config_dir), args.overrides)
