"""Watch a policy, in MuJoCo's viewer or as a video.

blind-play run=DIR
blind-play run=DIR versus=DIR video=both.mp4

run        a run directory or checkpoint; by default the policy that ships with BLIND
versus     a second one, shown beside it in the same episode
video      a .mp4 or .gif file
condition  combined, or any other of blind-eval's
seed       which episode
seconds, intensity, fault_start_s, sim, width, height, fps, projectiles.*, task.*
"""

from blind.cli.common import Parser, command
from blind.experiment.compose import Composer
from blind.experiment.reuse import watch


@command
def main(arguments: list[str]) -> None:
    args = Parser(__doc__).parse_intermixed_args(arguments)
    watch(Composer(args.config_dir), args.overrides)
