"""Running the experiment commands on the game Meet, and reading what they leave."""

import csv
from pathlib import Path

import psutil

from experiments.__main__ import main
from tests.commands.runs import same_weights, scores_logged, words

PLUGIN = "--plugin tests.experiments.meeting"
RECIPE = Path(__file__).with_name("quick.yaml")


def run(*parts):
    return main(words(*parts, PLUGIN, "--jobs 1"))


def study_file(folder, more="", seeds="[1, 2]"):
    folder.mkdir(exist_ok=True)
    (folder / "quick.yaml").write_text(RECIPE.read_text())
    path = folder / "study.yaml"
    path.write_text(f"env_name: Meet\nrecipes: [quick.yaml]\nseeds: {seeds}\n{more}\n")
    return path


def table(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def are_gone(processes):
    def is_gone(process):
        try:
            return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    return all(map(is_gone, processes))


def assert_same_study(one, other):
    for name in ("results.csv", "summary.csv"):
        assert (one / name).read_bytes() == (other / name).read_bytes()
    for row in table(one / "results.csv"):
        assert same_weights(one / row["run"], other / row["run"])
        assert scores_logged(one / row["run"]) == scores_logged(other / row["run"])
