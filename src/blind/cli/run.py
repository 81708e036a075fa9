"""Train a stage, after any earlier stage that is missing, then evaluate it.

  blind-run stage=3 blink=combined scale=laptop
  blind-run -m blink=sensor,actuator,radar intensity=0.5,2.0
  blind-run sweep=paper seed=0,1,2 cluster=slurm

  stage      3, 1, 2
  blink      none, sensor, actuator, radar, combined, causal, locked, weakened, impacts
  intensity  multiplies the blinks' background probabilities
  recipe     paper, robust (the same number of steps, trained better)
  seed       0
  scale      paper (4,096 robots), laptop (1,024), smoke (seconds long)
  sim        native, mujoco, isaacgym
  eval       default, paper, unseen, none
  sweep      branches, ablation, paper
  cluster    none, local, slurm
  device     auto, cpu, cuda, cuda:N
  root       multirun
  parent     a run directory or checkpoint to start from
  dry_run    true prints the plan and stops

`--cfg job` prints every key. Finished runs are reused, and stopped ones resume.
"""

import yaml

from blind.cli.common import Parser, command
from blind.experiment.compose import Composer
from blind.experiment.plan import first_point, load_settings, make_plan, read_axes
from blind.experiment.sweep import run_plan


@command
def main(arguments: list[str]) -> None:
    parser = Parser(__doc__)
    parser.add_argument("--multirun", "-m", action="store_true", help="sweep over the keys that have several values")
    parser.add_argument("--config-name", "-cn", default="config", metavar="NAME", help="a primary config of your own")
    parser.add_argument("--cfg", "-c", choices=["job", "hydra"], help="print the settings, or the launcher's, and stop")
    parser.add_argument("--resolve", action="store_true", help="accepted as in Hydra; --cfg always resolves")
    args = parser.parse_intermixed_args(arguments)
    composer = Composer(args.config_dir, args.config_name)
    if args.cfg == "job":
        overrides = first_point(read_axes(composer, args.overrides))
        load_settings(composer, overrides)
        print(yaml.safe_dump(composer.compose(overrides).data, sort_keys=False, default_flow_style=None), end="")
        return
    plan = make_plan(composer, args.overrides, args.multirun)
    if args.cfg:
        print(yaml.safe_dump({"hydra": {"launcher": plan.slurm}}, sort_keys=False), end="")
    else:
        run_plan(plan)
