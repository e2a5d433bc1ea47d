"""The examples and commands of docs/extending.md and docs/baselines.md work as they are printed."""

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


@needs_posix
def test_the_baselines_and_the_loss_over_a_sequence_train(tmp_path):
    small = "--num-processes 40 --num-steps 20 --num-env-steps 8k --num-mini-batch 1"
    follow("baselines.md", tmp_path, f"--threads 1 --eval-repeats 0 --eval-interval 0 {small}")
    logs = [log.read_text() for log in tmp_path.glob("runs/*/metrics.jsonl")]
    assert len(logs) == 4 and sum("loss/next_move" in log for log in logs) == 1
