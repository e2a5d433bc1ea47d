"""Training, resuming, evaluating and reporting with a simulator that can be made only once."""

import json
import os
import subprocess
import sys

import pytest

import train
from evaluation import __main__ as evaluation
from learning import Trainer, configure
from learning.checkpoints.run_folder import read_metrics
from learning.config import plugins
from tests import isaac_doubles as doubles
from tests.commands.runs import ROOT, checkpoint_names, same_weights, saved, words
from tests.isaac_doubles import made, name_of, new_process, without_a_simulator  # noqa: F401

SMALL = "--num-processes 32 --num-steps 8 --hidden-dims 16 --num-epochs 2 --threads 1 --no-cuda"
SHORT = f"{SMALL} --num-env-steps 512 --eval-repeats 0"
TRUST = f"--plugin {doubles.__name__}"


def trained(folder, factory, *flags):
    assert train.main(words("--env-name", name_of(factory), *flags, "--run-dir", folder)) == 0
    return folder


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    """A run on IsaacGymEnvs' contract, with its final evaluation."""
    flags = f"{SMALL} --num-env-steps 6k --lr 1e-2 --seed 4 --curriculum --best-metric success"
    folder = trained(tmp_path_factory.mktemp("isaac") / "run", "VecTask", flags)
    simulators = list(made)
    new_process()
    return folder, simulators


@pytest.fixture
def refusal(capsys):
    def run(command, *parts):
        capsys.readouterr()
        assert command.main(words(*parts)) == 2
        return capsys.readouterr().err

    return run


def evaluated(capsys, *parts):
    capsys.readouterr()
    assert evaluation.main(words("run", *parts, TRUST, "--json --threads 1 --no-cuda")) == 0
    return json.loads(capsys.readouterr().out)


def test_one_simulator_trains_and_is_then_evaluated(finished):
    folder, (simulator,) = finished
    assert simulator.num_envs == 32 and simulator.told == {"device": "cpu", "seed": 4}
    assert simulator.levels[-3:] == [0, 0.03, 1]
    scores = json.loads((folder / "evaluation.json").read_text())
    assert scores["success"]["mean"] > 0.9 > 0.5 > scores["references"]["random"]["success"]["mean"]
    assert checkpoint_names(folder) == {"best", "latest"}
    last = read_metrics(folder)[-1]
    assert last["window/success"] > 0.8 and "validation/return" not in last


def test_the_report_needs_no_simulator(finished, tmp_path):
    assert evaluation.main(words("report", finished[0], TRUST, "--out", tmp_path / "a.html")) == 0
    for page in (tmp_path / "a.html", finished[0] / "report.html"):
        assert 'id="scores"' in page.read_text() and 'id="replay"' not in page.read_text()
    assert not made


def test_a_fresh_simulator_is_evaluated(finished, capsys):
    scores = evaluated(capsys, finished[0], "--repeats 70 --episodes 2 --deterministic")
    assert scores["success"]["mean"] == 1 and scores["repeats"] == 70
    assert made[0].num_envs == 32 and made[0].levels == [1]


@pytest.mark.parametrize("factory", ["VecTask", "Mjlab"])
def test_episodes_can_be_cut_off(finished, capsys, monkeypatch, factory):
    monkeypatch.setattr(doubles.Slide, "move", lambda *_: None)
    monkeypatch.setattr(doubles, "STARTS", doubles.STARTS * 0)
    flags = f"--env-name {name_of(factory)} --repeats 3 --episodes 2 --max-episode-steps 9"
    scores = evaluated(capsys, finished[0], flags)
    assert [each["return"]["mean"] for each in scores["per_episode"]] == [9 * -0.25] * 2
    assert any("cut off" in note for note in scores["notes"])


@pytest.mark.parametrize("factory", ["VecTask", "IsaacLab"])
def test_a_run_repeats_and_resumes(tmp_path, factory):
    first = trained(tmp_path / "a", factory, SHORT, "--costs cost/0 cost/1")
    new_process()
    second = trained(tmp_path / "b", factory, SHORT, "--costs cost/0 cost/1")
    assert same_weights(first, second)
    new_process()
    assert train.main(words("--resume", second, "--num-env-steps 1024")) == 0
    assert saved(second)["step"] == 1024 and not same_weights(first, second)
    assert made[0].num_envs == 32 and read_metrics(second)[-1]["train/cost/0"] > 0


def test_a_run_keeps_its_groups_and_names_the_others(tmp_path, capsys):
    folder = trained(tmp_path / "run", "Lift", SHORT, "--obs-groups policy proprio")
    assert "left out: perception, camera." in capsys.readouterr().out
    new_process()
    notes = evaluated(capsys, folder, "--repeats 2")["notes"]
    assert any("left out: perception, camera." in note for note in notes)


def test_wrappers_apply(finished, tmp_path):
    flags = "--command-inputs 0 --command-interval 2 --low-level-policy"
    high = trained(tmp_path / "run", "Mjlab", SHORT, flags, finished[0])
    assert saved(high)["spec"]["waits"] and read_metrics(high)[-1]["train/length"] <= 3


def test_a_teacher_with_critic_only_state_is_distilled(finished, tmp_path):
    student = trained(tmp_path / "run", "VecTask", SHORT, "--lr 1e-2 --distil-from", finished[0])
    first, last = (line["loss/distillation"] for line in read_metrics(student))
    assert last < first


def test_stored_settings_start_no_simulator_unasked(finished, refusal, monkeypatch, tmp_path):
    monkeypatch.setattr(plugins, "_named_by_user", set())
    folder = finished[0]
    assert TRUST in refusal(train, "--resume", folder, "--run-dir", tmp_path / "next")
    for command in ("run", "report", "render"):
        assert TRUST in refusal(evaluation, command, folder)
    assert not made


@pytest.mark.parametrize(
    ("factory", "flags", "message"),
    [
        ("", "", "must have the form isaac:module:factory"),
        ("vectask", "", "has no callable vectask. Did you mean VecTask?"),
        ("broken", "", "raised OSError: no graphics card"),
        ("not_a_simulator", "", "type SlideEnv, which fits neither tensor contract"),
        ("of_five", "", "Pass --num-processes 5"),
        ("of_five", "--env-kwargs '{task: Ant}'", "unexpected keyword argument 'task'"),
        ("VecTask", "--env-kwargs '{num_envs: 2}'", "which --num-processes sets"),
        ("VecTask", "--no-use-dummy-vec-env", "always steps in this process"),
        ("VecTask", "--multi-agent 2", "--multi-agent has no effect"),
        ("VecTask", "--validation-repeats 2", "--validation-repeats has no effect"),
        ("VecTask", "--share-actor-critic", "--share-actor-critic"),
        ("Lift", "--obs-groups propio", "--obs-groups: it has no group 'propio'. Did you mean pro"),
        ("Lift", "--critic-groups x", "Its groups are: policy, proprio, perception, camera."),
        ("Lift", "--obs-groups policy policy", "--obs-groups names a group twice"),
        ("Mjlab", "--curriculum", "an environment with levels"),
    ],
)
def test_mistakes_are_named_before_a_run_begins(refusal, tmp_path, factory, flags, message):
    folder = tmp_path / "run"
    name = name_of(factory)
    assert message in refusal(train, "--env-name", name, SHORT, flags, "--run-dir", folder)
    assert not folder.exists()


def test_too_many_environments_never_reach_the_factory(refusal):
    assert "GB of memory" in refusal(train, "--env-name", name_of("broken"), "--num-processes 1G")


def test_ranking_by_success_needs_success(monkeypatch):
    monkeypatch.setattr(doubles.Slide, "info", lambda _: {})
    trainer = Trainer(configure(name_of("Mjlab"), num_processes=4, best_metric="success"))
    with pytest.raises(ValueError, match="reports no success"):
        trainer.update()


def python(folder, *parts):
    paths = os.pathsep.join([str(folder), str(ROOT)])
    return subprocess.run(
        [sys.executable, *words(*parts)],
        env=os.environ | {"OMP_NUM_THREADS": "1", "PYTHONPATH": paths},
        cwd=folder,
        capture_output=True,
        text=True,
    )


ISAAC_SIM = """
import atexit, os, signal
def close(*_, exit=os._exit):
    print("closed", flush=True)
    exit(0)
atexit.register(close)
signal.signal(signal.SIGINT, close)
signal.signal(signal.SIGTERM, close)
"""
"""Importing it starts an application that, like Isaac Sim, exits with 0 as it closes."""
ENDINGS = f"""
import os, signal, sys
import train
from environment import Task
from environment.common.errors import exit_status
from {doubles.__name__} import IsaacLab

def make(num_envs):
    import isaacsim
    return IsaacLab(num_envs)

def start():
    return Task("isaac:__main__:make").spec

def succeeds():
    sys.exit(exit_status(lambda: start() and 0))

def is_refused():
    sys.exit(train.main("--env-name isaac:__main__:make --obs-groups x --run-dir run".split()))

def is_refused_before_the_factory():
    sys.exit(train.main("--plugin isaacsim --env-name absent --run-dir run".split()))

def is_interrupted():
    sys.exit(exit_status(lambda: start() and signal.raise_signal(signal.SIGINT)))

def is_terminated():
    start()
    signal.raise_signal(signal.SIGTERM)

def raises():
    start()
    raise RuntimeError

import learning
signal.signal(signal.SIGINT, signal.default_int_handler)
for name in sys.argv[1:]:
    if not (child := os.fork()):
        globals()[name]()
        sys.exit()
    print(name, os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="each ending is a fork of one process")
def test_isaac_sim_does_not_hide_a_failure(tmp_path):
    (tmp_path / "isaacsim.py").write_text(ISAAC_SIM)
    (tmp_path / "endings.py").write_text(ENDINGS)
    statuses = {"succeeds": 0, "is_refused": 2, "is_refused_before_the_factory": 2}
    statuses |= {"is_interrupted": 130, "is_terminated": -15, "raises": 1}
    result = python(tmp_path, "endings.py", *statuses)
    expected = ["closed", *(f"{name} {status}" for name, status in statuses.items())]
    assert result.stdout.splitlines() == expected, result.stderr
    assert "it has no group 'x'" in result.stderr


def test_isaacgym_comes_before_torch_if_it_is_asked_for(tmp_path):
    """This torch only says whether it came second, which saves loading the real one."""
    (tmp_path / "isaacgym.py").touch()
    (tmp_path / "torch.py").write_text(
        "import os, sys; print('isaacgym' in sys.modules, flush=True); os._exit(0)"
    )
    for needs_it, command in [
        (True, (ROOT / "train.py", "--env-name isaac:robots:ant --plugin isaacgym")),
        (True, ("-m evaluation run x --plugin=isaacgym",)),
        (True, ("-m experiments time-aware --plugin robots --plugin isaacgym",)),
        (False, ("-m rapport train --env-name isaac:robots:ant --exp-name isaacgym",)),
    ]:
        assert python(tmp_path, *command).stdout.strip() == str(needs_it), command


def test_a_task_that_imports_isaacgym_is_evaluated(finished, tmp_path):
    (tmp_path / "isaacgym.py").write_text(
        "import sys\nprint('Importing gym_38')\n"
        "if 'torch' in sys.modules:\n    raise ImportError('torch was imported first')"
    )
    (tmp_path / "robots.py").write_text(
        f"import isaacgym\nfrom {doubles.__name__} import VecTask\nprint('Welcome')"
    )
    flags = "--env-name isaac:robots:VecTask --plugin robots --repeats 4 --json --threads 1"
    result = python(tmp_path, "-m evaluation run", finished[0], flags, "--plugin isaacgym")
    assert result.returncode == 0, result.stderr
    assert json.loads(result.stdout)["repeats"] == 4
