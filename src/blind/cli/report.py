"""Write report.html, with its figures and tables, for every run under a root.

blind-report root=DIR out=DIR

root  multirun
out   ROOT/report
"""

from blind.cli.common import Parser, command
from blind.experiment.collect import report


@command
def main(arguments: list[str]) -> None:
    args = Parser(__doc__, composes=False).parse_intermixed_args(arguments)
    report(args.overrides)
