"""`python -m experiments COMMAND`."""

import importlib
import sys
from collections.abc import Sequence

from environment import UserError
from environment.common.errors import did_you_mean, exit_status
from evaluation.invocation import program

COMMANDS = {
    "study": "train and evaluate every recipe, seed and grid point of a study file",
    "population": "grow a pool of learned peers by self-play",
    "cross-play": "play every agent against every peer",
    "time-aware": "train one policy that finishes a task on any schedule",
    "vbpe": "train best responses, then an agent that adapts by learning from them",
}
"""Each is the `main` of the module of its name in `experiments.commands`."""


def dispatch(words: Sequence[str]) -> int:
    usage = f"usage: {program('experiments')} COMMAND [flags]\n"
    usage += "".join(f"\n  {name:12}{purpose}" for name, purpose in COMMANDS.items())
    if not words or words[0] in ("-h", "--help"):
        print(usage)
        return 0 if words else 2
    name = words[0].replace("_", "-")
    if name not in COMMANDS:
        raise UserError(f"Unknown command {words[0]}.{did_you_mean(name, COMMANDS)}\n{usage}")
    module = importlib.import_module(f"experiments.commands.{name.replace('-', '_')}")
    return int(module.main(words[1:]))


def main(words: Sequence[str] | None = None) -> int:
    return exit_status(lambda: dispatch(sys.argv[1:] if words is None else words))


if __name__ == "__main__":
    sys.exit(main())
