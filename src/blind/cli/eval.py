"""Evaluate a run or checkpoint. Earlier results stay, and what is already there is not run again.

blind-eval run=DIR sim=mujoco
blind-eval run=DIR conditions=causal,combined intensity=2
blind-eval run=DIR eval=paper

run         run directories or checkpoints, separated by commas; by default the policy that ships with BLIND
sim         native, mujoco, isaacgym
eval        default, paper (100 episodes of 10 s), unseen (faults and speeds)
conditions  calm, projectiles, any blink, faults, speeds, or one such as locked_left_knee or speed_10
episodes, seconds, intensity, seed, fault_start_s, speeds
out         where results go; by default the run's directory
device, threads, projectiles.*, task.*
"""

from blind.cli.common import Parser, command
from blind.experiment.compose import Composer
from blind.experiment.reuse import evaluate


@command
def main(arguments: list[str]) -> None:
    args = Parser(__doc__).parse_intermixed_args(arguments)
    evaluate(Composer(args.config_dir), args.overrides)
