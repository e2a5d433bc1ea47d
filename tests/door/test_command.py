import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks.start_up import first_step
from learning import configure
from rapport.cli import main
from rapport.commands import COMMANDS
from tests.commands.runs import ROOT, words

TRAP = "open('ran', 'a').write(__file__)\n"


def python(*parts):
    env = os.environ | {"PYTHONPATH": str(ROOT), "OMP_NUM_THREADS": "1"}
    return subprocess.run([sys.executable, *words(*parts)], env=env, capture_output=True, text=True)


@pytest.fixture
def output(capsys):
    def run(*parts, status=0):
        assert main(words(*parts)) == status
        return capsys.readouterr().out

    return run


@pytest.mark.parametrize(
    ("command", "usage"),
    [
        (("-m rapport",), "python -m rapport COMMAND"),
        (("-m rapport train",), "python -m rapport train --env-name"),
        ((ROOT / "train.py",), "python train.py --env-name"),
        (("-m evaluation run",), "python -m evaluation run AGENT"),
        (("-m experiments study",), "python -m experiments study FILE"),
    ],
)
def test_help_imports_nothing_slow(command, usage):
    done = python("-X importtime", *command, "--help")
    assert done.returncode == 0 and done.stdout.startswith(f"usage: {usage}")
    assert "rapport.cli" in done.stderr and not re.search("torch|numpy|pydantic", done.stderr)


@pytest.mark.slow
def test_the_first_step_waits_for_no_library_that_it_does_not_use():
    modules = set(first_step(["--env-name", "KuhnPoker"])["modules"])
    assert "numba" in modules
    assert not modules & {"matplotlib", "mujoco", "pettingzoo", "stable_baselines3", "wandb"}


@pytest.mark.parametrize("name", COMMANDS)
def test_the_short_help_fits_a_screen_and_names_real_flags(name, capsys):
    def flags_of(flag):
        with pytest.raises(SystemExit, match="0"):
            main([name, flag])
        text = capsys.readouterr().out
        return set(re.findall(r"--[\w-]+", text)), text.splitlines()

    (short, lines), (full, _) = flags_of("--help"), flags_of("--help-all")
    assert short - full == {"--help-all"}
    assert len(lines) <= 24 and max(map(len, lines[1:])) <= 80


def test_the_list_has_games_recipes_and_agents(output):
    text = output("list")
    for row in ("Overcooked +\\w", "CartPole-v1 +default, dqn\n", "kuhn +KuhnPoker, after"):
        assert re.search(f"\n  {row}", text)
    assert "paper" in output("list --env-name MPE") and "Games" not in output("list agents")


def test_what_a_recipe_resolves_to_is_a_recipe(output):
    wanted = configure("KuhnPoker", "lilix", lr=0.125).to_dict()
    for flag in ("", "--all"):
        text = output("recipe lilix --env-name KuhnPoker --lr 0.125", flag)
        Path("mine.yaml").write_text(text, encoding="utf-8")
        assert configure(recipe="mine.yaml").to_dict() == wanted
        assert "\nlr: 0.125\n" in text and ("\nseed: 1\n" in text) == bool(flag)


def test_a_recipe_says_what_a_flag_made_it_drop(output):
    kept, dropped = output("recipe pace --env-name KuhnPoker --no-latent-training").split(
        "# Dropped"
    )
    assert "--latent-dim" in dropped and "latent_dim" not in kept


def test_a_checks_status_says_whether_there_is_a_problem(output):
    kuhn = "check --env-name KuhnPoker --train-pool-size 2 --validation-pool-size 1"
    assert "The 4 that were tried play in 4 different" in output(kuhn, "--eval-pool-size 1")
    endless = "--env-name python:tests.door.games:Gift --env-kwargs '{ends: false}' --steps 3"
    assert "problem: No episode ended" in output("check", endless, status=1)


def test_a_shipped_agent_is_named_in_commands(output):
    scores = json.loads(output("evaluate kuhn --repeats 2 --no-references --json --threads 1"))
    assert scores["env_name"] == "KuhnPoker"
    assert "to score" in output("cross-play kuhn --dry-run")


PLUGIN = """
import gymnasium
from environment import Turn
from tests.door.games import Gift

def make():
    return Gift(10)

def play(turn: Turn):
    return 2
"""
STUDY = """
env_name: python:environment:make
recipes: [default]
seeds: [1]
settings: {num_env_steps: 8, num_processes: 2, num_steps: 4, num_mini_batch: 1, eval_interval: 0,
  eval_repeats: 2, pool_file: {train: [random], eval: ["environment:play"]}}
"""


def test_a_users_files_run_only_as_plugins_also_in_jobs():
    for name in ("learning", "evaluation", "experiments", "train", "arguments"):
        Path(f"{name}.py").write_text(TRAP)
    Path("environment.py").write_text(PLUGIN)
    Path("study.yaml").write_text(STUDY)
    done = python("-m rapport study study.yaml --plugin environment.py --run-dir out")
    assert done.returncode == 0, done.stdout + done.stderr
    scores = json.loads(next(Path("out").glob("runs/*/evaluation.json")).read_text())
    assert scores["return"]["mean"] == 20 and not Path("ran").exists()


def test_a_plugin_is_not_mistaken_for_its_namesake(capsys):
    Path("mine").mkdir()
    for file in ("learning.py", "mine/learning.py"):
        Path(file).write_text(TRAP)
    sys.path.append(str(Path.cwd()))
    assert main(["list", "--plugin", "mine/learning.py"]) == 2
    assert "another module is called learning" in capsys.readouterr().err
    assert not Path("ran").exists()


def test_a_file_that_hides_a_package_is_named():
    Path("evaluation.py").write_text(TRAP)
    done = python("-c 'from rapport import train'")
    assert "evaluation.py hides Rapport's own package `evaluation`" in done.stderr
    assert not Path("ran").exists()
