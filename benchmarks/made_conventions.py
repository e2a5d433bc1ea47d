"""How often each maker finds all three conventions of the tests' matrix game:
`python -m benchmarks.made_conventions`."""

import argparse
import tempfile
from pathlib import Path

from tests.experiments.conventions import conventions_found

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--methods", nargs="+", default=["fcp", "brdiv", "comedi"])
    parser.add_argument("--seeds", nargs="+", type=int, default=list(range(11, 21)))
    asked = parser.parse_args()
    for method in asked.methods:
        with tempfile.TemporaryDirectory() as folder:
            places = [conventions_found(method, seed, Path(folder)) for seed in asked.seeds]
        counts = [len(set(each) - {None}) for each in places]
        print(f"{method}: conventions by seed {counts}; the members' places {places}", flush=True)
