"""Write a policy as policy.onnx, policy.pt (TorchScript), policy.json and robot.xml.

blind-export run=DIR out=DIR

run  a run directory or checkpoint; by default the policy that ships with BLIND
out  export
"""

from blind.cli.common import Parser, command
from blind.experiment.reuse import export


@command
def main(arguments: list[str]) -> None:
    args = Parser(__doc__, composes=False).parse_intermixed_args(arguments)
    export(args.overrides)
