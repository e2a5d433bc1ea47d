"""The whole time-aware pipeline on the crane: `python -m benchmarks.crane_pipeline [--seeds 1 2]`.

Runs go to runs/crane, and finished stages are reused, which the times then leave out. It exits
with status 1 if a policy misses a target.
"""

import argparse
import json
import time
from pathlib import Path

from evaluation.time_aware.scoring import FEW_RATIOS
from experiments.time_aware import train_time_aware

LEAST_SUCCESS, MOST_MISMATCH, MOST_PEAK_SHARE = 0.9, 0.15, 0.5
LEAST_STAGED_SUCCESS = 0.95


def score(seed: int, folder: Path, threads: int) -> tuple[list[str], bool]:
    """Lines to print, and whether every target was met."""
    wall, cpu = time.monotonic(), time.process_time()
    if stopped_by := train_time_aware("Crane", folder, seed=seed, threads=threads):
        raise SystemExit(128 + stopped_by)
    wall, cpu = (time.monotonic() - wall) / 60, (time.process_time() - cpu) / 60
    lines, is_met, peaks = [f"seed {seed}: {wall:.1f} min, {cpu:.1f} CPU-min"], True, []
    tests = json.loads((folder / "tests.json").read_text())
    for each in tests["conditions"]["nominal"]["sweep"]:
        if each["ratio"] not in FEW_RATIOS:
            continue
        if not each["success"]:
            return [*lines, f"  ratio {each['ratio']}: no success"], False
        mismatch = each["relative_mismatch"]["mean"]
        peaks.append(each["peak_instability"]["mean"])
        is_met &= each["success"] >= LEAST_SUCCESS and mismatch <= MOST_MISMATCH
        lines.append(
            f"  ratio {each['ratio']}: success {each['success']:.2%}, {mismatch:.1%} off schedule, "
            f"peak {peaks[-1]:.2f} m/s"
        )
    lines.append(f"  the slowest peak is {peaks[0] / peaks[-1]:.2f} of the fastest")
    for name in ("staged", "constant"):
        each = tests["stage_wise"][name]
        slow = each["slow_instability"]["mean"]
        lines.append(f"  {name}: success {each['success']:.2%}, slow stages' instability {slow}")
        is_met &= each["success"] >= LEAST_STAGED_SUCCESS
    return lines, is_met and peaks[0] < MOST_PEAK_SHARE * peaks[-1]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", nargs="+", type=int, default=[1])
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--run-dir", type=Path, default=Path("runs/crane"))
    asked = parser.parse_args()
    scores = [score(seed, asked.run_dir / f"seed-{seed}", asked.threads) for seed in asked.seeds]
    print("", *(line for lines, _ in scores for line in lines), sep="\n")
    raise SystemExit(not all(is_met for _, is_met in scores))
