"""Every speed benchmark in turn: each command at two sizes, then each job beside its peers."""

import subprocess
import sys

from benchmarks.common import parser

_SPEED = ("--only", "speed")
_PARTS = {
    "commands": (),
    "taggers": _SPEED,
    "silver": (*_SPEED, "scale"),
    "evaluation": _SPEED,
    # skweak takes long on the other sets.
    "merging": (*_SPEED, "processes", "--sets", "mturk", "ncbi", "laptop"),
    "selection": _SPEED,
    "formats": _SPEED,
    "members": (),
    "crowd": _SPEED,
    "scaling": _SPEED,
    "extremes": (),
}

arguments = parser(__doc__, list(_PARTS)).parse_args()
for module in arguments.only:
    options = (*_PARTS[module], "--data", arguments.data)
    print(f"\n== {module}", flush=True)
    subprocess.run([sys.executable, "-m", f"benchmarks.{module}", *options], check=True)
