"""Train an agent: `python train.py --env-name Overcooked`, which is `rapport train`.

Whatever needs torch is imported inside the functions, so that --help need not wait for it.
"""

import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING

from rapport.cli import train_main as main

if TYPE_CHECKING:
    from arguments import Request
    from learning import Run


def open_run(request: "Request") -> "Run":
    from evaluation.training import start_or_resume

    return start_or_resume(request.flags, request.recipe, request.run_dir, request.resume)


def train(words: Sequence[str]) -> int:
    import arguments
    from evaluation.invocation import spelling
    from evaluation.training import train_and_score

    request = arguments.parse(words, spelling("train"))
    with open_run(request) as run:
        train_and_score(run, plugins=request.plugins)
    return 128 + run.stopped_by if run.stopped_by else 0


if __name__ == "__main__":
    sys.exit(main())
