"""The examples and commands of docs/extending.md work as they are printed."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
PAGE = (ROOT / "docs" / "extending.md").read_text()
# One process for all the commands saves importing torch for each.
DRIVER = """
import runpy, shlex, sys, train
for line in sys.argv[1:]:
    _, script, *words = shlex.split(line)
    if script == "train.py":
        quick = "--threads 1 --eval-repeats 0 --eval-interval 1M".split()
        assert train.main([*words, *quick]) == 0, line
    else:
        runpy.run_path(script)
"""


def test_every_example_learns_to_adapt(tmp_path):
    for source, name in re.findall(r"```python\n(# (\w+\.py)\n.*?)```", PAGE, re.DOTALL):
        (tmp_path / name).write_text(source)
    commands = re.findall(r"```sh\n(.*)\n```", PAGE)
    done = subprocess.run(
        [sys.executable, "-c", DRIVER, *commands],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(ROOT)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    last = {
        log.parent.name: json.loads(log.read_text().splitlines()[-1])
        for log in tmp_path.glob("runs/*/metrics.jsonl")
    }
    assert set(last) == {"doors", "spread", "gated", "foresight", "a2c"}
    assert all(line["validation/success"] > 0.7 for line in last.values()), last
    assert "loss/foresight" in last["foresight"] and "policy/kl" not in last["a2c"]
    assert float(re.findall(r"'mean': ([\d.]+)", done.stdout)[-1]) > 0.7
