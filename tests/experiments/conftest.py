import multiprocessing
from contextlib import contextmanager, nullcontext

import pytest

from experiments.jobs.local import LocalMachine
from tests.experiments.commands import RECIPE, run
from tests.forks import ready_to_fork

POPULATION = (
    "population --env-name Meet --train-seeds 101 102 --validation-seeds --eval-seeds 301 "
    "--score-window 96 --recipe"
)


@contextmanager
def jobs_as_forks():
    """It spares them the imports. Tests that ask for `new_processes` start them as usual."""
    build = LocalMachine.__init__

    def with_forks(machine, settings):
        build(machine, settings)
        machine._context = ready_to_fork()

    with pytest.MonkeyPatch.context() as patch:
        if "fork" in multiprocessing.get_all_start_methods():
            patch.setattr(LocalMachine, "__init__", with_forks)
        yield


@pytest.fixture
def new_processes():
    pass


@pytest.fixture(autouse=True)
def quick_jobs(request):
    with nullcontext() if "new_processes" in request.fixturenames else jobs_as_forks():
        yield


@pytest.fixture(scope="session")
def population(tmp_path_factory):
    """Tests that change it work on a copy."""
    folder = tmp_path_factory.mktemp("grown") / "population"
    with jobs_as_forks():
        assert run(POPULATION, RECIPE, "--run-dir", folder) == 0
    return folder


@pytest.fixture
def without_pages(monkeypatch):
    """Drawing charts takes longer than these runs train."""
    for module in ("study", "cross_play"):
        monkeypatch.setattr(f"experiments.{module}.results.write_comparison", lambda *_: None)
    monkeypatch.setattr("evaluation.report.write_report", lambda *_: None)


@pytest.fixture
def refusal(capsys, tmp_path):
    """Run a command that must exit with status 2 and leave no folder. Gives its message."""

    def refused(*parts):
        capsys.readouterr()
        assert run(*parts, "--run-dir", tmp_path / "never") == 2
        assert not (tmp_path / "never").exists()
        return capsys.readouterr().err

    return refused
