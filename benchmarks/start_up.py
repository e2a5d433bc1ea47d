"""How long `python train.py` takes to reach its first step: `python -m benchmarks.start_up`.

Flags are passed on to it, in place of `--env-name Overcooked`. Times are CPU seconds of a new
process on one thread, the median of five after one that fills Numba's cache.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

ROOT, ROUNDS = Path(__file__).parents[1], 5
_TORCH_ALONE = "import time, torch; print(time.process_time())"
_STOPPING_PLUGIN = """
import json, os, sys, time
from environment.vector.game_env import GameEnv

def step_and_leave(env, action, step=GameEnv.step):
    step(env, action)
    print(json.dumps({"seconds": time.process_time(), "modules": list(sys.modules)}), flush=True)
    os.kill(os.getpid(), 9)  # Training would catch any exit, and save.

GameEnv.step = step_and_leave
"""


def first_step(flags: Sequence[str]) -> dict[str, Any]:
    """The CPU `seconds` until a new run's games have stepped once, and the `modules` by then."""
    with tempfile.TemporaryDirectory() as folder:
        plugin = Path(folder, "first_step.py")
        plugin.write_text(_STOPPING_PLUGIN)
        own = ["--threads", "1", "--run-dir", f"{folder}/run", "--plugin", str(plugin)]
        return dict(_answer(str(ROOT / "train.py"), *flags, *own))


def _answer(*words: str) -> Any:
    variables = os.environ | {"OMP_NUM_THREADS": "1", "PYTHONPATH": str(ROOT)}
    variables.pop("PYTHONDONTWRITEBYTECODE", None)  # An installed package has its bytecode.
    done = subprocess.run([sys.executable, *words], env=variables, capture_output=True, text=True)
    try:
        return json.loads(done.stdout.splitlines()[-1])
    except (ValueError, IndexError):
        raise RuntimeError(f"It ended before the first step:\n{done.stderr}") from None


def main(flags: Sequence[str]) -> None:
    # In turn, so that drift hits both.
    rounds = [
        (first_step(flags)["seconds"], _answer("-c", _TORCH_ALONE)) for _ in range(1 + ROUNDS)
    ]
    whole, torch_alone = map(statistics.median, zip(*rounds[1:], strict=True))
    print(f"first step: {whole:.2f} s; `import torch` alone: {torch_alone:.2f} s")


if __name__ == "__main__":
    from benchmarks.measure import print_machine

    print_machine()
    main(sys.argv[1:] or ["--env-name", "Overcooked"])
