"""What the last release offered still works: its names, its flags and the runs that it stored."""

import csv
import json
import pkgutil
import shutil

import pytest

from experiments.jobs import RunnerSettings
from experiments.study.plan import plan_study
from learning import Trained
from tests.fixtures.make_released import (
    COMMANDS,
    FOLDER,
    answers_of,
    command_main,
    flags_of,
    parameters,
)

NAMES, FLAGS, ANSWERS = (
    json.loads((FOLDER / f"{name}.json").read_text()) for name in ("names", "flags", "answers")
)


def split(signature):
    """The positional and the keyword-only parameters, each with whether it has a default."""
    positional, keyword = {}, {}
    into = positional
    for word in signature.split(", "):
        if word.startswith("*"):
            into = keyword
        elif word:
            into[word.rstrip("=")] = word.endswith("=")
    return positional, keyword


def takes_every_call(now, released):
    (positional, keyword), (old_positional, old_keyword) = split(now), split(released)
    new, old = positional | keyword, old_positional | old_keyword
    return (
        list(positional)[: len(old_positional)] == list(old_positional)
        and old.keys() <= new.keys()
        and all(has_default or old.get(name) is False for name, has_default in new.items())
        and all(word not in released or word in now for word in ("*args", "**"))
        and ("*args" not in released or len(positional) == len(old_positional))
    )


@pytest.mark.parametrize(
    ("now", "fits"),
    [
        ("a, b=, *, c=, **", True),
        ("a=, b=, c=, d=, *, e=, **", True),
        ("b=, a=, *, c=, **", False),
        ("a, renamed=, *, c=, **", False),
        ("a, *, b=, c=, **", False),
        ("a, b, *, c=, **", False),
        ("a, b=, *, c=, d, **", False),
        ("a, b=, **", False),
        ("a, b=, *, c=", False),
    ],
)
def test_a_signature_may_only_gain_parameters_with_defaults(now, fits):
    assert takes_every_call(now, "a, b=, *, c=, **") == fits


def differences(thing, released):
    if isinstance(released, str) and not takes_every_call(parameters(thing), released):
        yield f"took ({released}), and now takes ({parameters(thing)})"
    for name, member in released.items() if isinstance(released, dict) else ():
        if name == "registered":
            yield from (f"lacks {part}" for part in member if part not in thing)
        elif name == "abstract":
            needed = getattr(thing, "__abstractmethods__", set())
            yield from (f"makes subclasses define {new}" for new in needed - set(member))
        elif name == "()":
            yield from differences(thing, member)
        elif name not in dir(thing):
            yield f"lacks {name}"
        else:
            yield from (f"{name} {each}" for each in differences(getattr(thing, name), member))


@pytest.mark.parametrize("name", NAMES)
def test_a_public_or_documented_name_takes_the_same_calls(name):
    assert not list(differences(pkgutil.resolve_name(name), NAMES[name]))


@pytest.mark.parametrize("command", COMMANDS)
def test_a_command_takes_the_same_flags(command):
    now = flags_of(command)
    released = [flags for commands, flags in FLAGS.items() if command in commands.split(", ")]
    assert len(released) > 1
    assert not [flag for flags in released for flag in flags if now.get(flag) != flags[flag]]


@pytest.fixture
def stored(tmp_path, monkeypatch):
    """A copy to work on, from whose parent the checkpoint peers are found."""
    monkeypatch.chdir(shutil.copytree(FOLDER.parent, tmp_path / "fixtures"))
    return tmp_path / "fixtures" / FOLDER.name


def assert_answers(run, expected, tolerance):
    answers = answers_of(run)
    assert answers["values"] == pytest.approx(expected["values"], abs=tolerance)
    assert answers["actions"] == expected["actions"]


@pytest.mark.parametrize("name", ANSWERS)
def test_a_stored_run_gives_the_same_answers(name):
    assert_answers(FOLDER / name, ANSWERS[name]["saved"], 1e-4)


@pytest.mark.parametrize("name", ANSWERS)
def test_a_stored_run_resumes_as_it_would_have_then(name, stored):
    """So the optimiser, the replay, the games and the peers all got their state back."""
    expected = ANSWERS[name]["resumed"]
    assert (
        command_main("train")("--resume", stored / name, "--num-env-steps", expected["step"]) == 0
    )
    assert Trained.load(stored / name).step == expected["step"]
    assert_answers(stored / name, expected, 1e-3)


def test_a_stored_study_goes_on_to_the_results_of_an_unbroken_one(stored, capsys):
    study = stored / "study"
    options = "--run-dir", study / "out", "--jobs", 1
    assert command_main("experiments study")(study / "study.yaml", *options) == 0
    assert "1 of 2 runs are finished already" in capsys.readouterr().out

    def scores(file):
        rows = csv.DictReader(file.read_text().splitlines())
        return {row["run"]: float(row["expected_return"]) for row in rows}

    unbroken = scores(study / "unbroken.csv")
    assert scores(study / "out/results.csv") == pytest.approx(unbroken, abs=1e-4)


def test_a_further_seed_of_a_stored_study_gets_the_defaults_that_it_began_with(stored, capsys):
    study = stored / "study"
    record = study / "out/runs/tiny-seed1/job.json"
    then = json.loads(record.read_text())
    then["identity"] |= {"gamma": 0.5, "lr": 0.5}
    record.write_text(json.dumps(then))
    file = study / "study.yaml"
    file.write_text(json.dumps(json.loads(file.read_text()) | {"seeds": [1, 3]}))
    further = plan_study(file, study / "out", RunnerSettings(), (), {})[-1].job.settings
    assert (further["seed"], further["gamma"], further["lr"]) == (3, 0.5, 0.03)
    assert "tiny keeps the --gamma that" in capsys.readouterr().err
