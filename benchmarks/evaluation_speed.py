"""Time and peak memory of the online test: `python -m benchmarks.evaluation_speed [RUN]`.

Each size is played in a process of its own, so that each has its own peak.
"""

import argparse
import multiprocessing
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor

from environment import GameSettings, Task
from evaluation import OnlineSettings, online_test
from learning import configure, runtime
from learning.checkpoints.trained import Trained, new_policy


def measure(run: str | None, periods: int, threads: int) -> str:
    runtime.prepare(threads, cuda=False)
    trained = Trained.load(run) if run else _untrained()
    task = trained.task()
    online_test(trained, OnlineSettings(repeats=1), task)  # Compile the game first.
    repeats = -(-periods // len(task.pools.eval))
    started = time.perf_counter()
    result = online_test(trained, OnlineSettings(repeats=repeats), task)
    seconds = time.perf_counter() - started
    unit = 1 if sys.platform == "darwin" else 1024
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6
    played = result.repeats * len(result.peers)
    return f"{played:>9,} periods of {result.episodes} episodes {seconds:7.1f} s {peak:7.0f} MB"


def _untrained() -> Trained:
    """The paper's network. It never delivers, so its episodes are as long as they can be."""
    config = configure("Overcooked", "paper")
    return Trained(new_policy(config, Task("Overcooked", config[GameSettings]).spec), None, [], 0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", nargs="?", help="By default an untrained Overcooked agent.")
    parser.add_argument("--periods", type=int, nargs="+", default=[2_000, 10_000])
    parser.add_argument("--threads", type=int, default=1)
    options = parser.parse_args()
    for periods in options.periods:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            print(process.submit(measure, options.run, periods, options.threads).result())


if __name__ == "__main__":
    main()
