"""The examples and commands of docs/extending.md work as they are printed."""

import json
import re

from tests.forks import needs_posix
from tests.pages import follow


@needs_posix
def test_every_example_learns_to_adapt(tmp_path):
    printed = follow("extending.md", tmp_path, "--threads 1 --eval-repeats 0 --eval-interval 1M")
    last = {
        log.parent.name: json.loads(log.read_text().splitlines()[-1])
        for log in tmp_path.glob("runs/*/metrics.jsonl")
    }
    assert set(last) == {"doors", "spread", "gated", "foresight", "a2c"}
    assert all(line["validation/success"] > 0.7 for line in last.values()), last
    assert "loss/foresight" in last["foresight"] and "policy/kl" not in last["a2c"]
    assert float(re.findall(r"'mean': ([\d.]+)", printed)[-1]) > 0.7
