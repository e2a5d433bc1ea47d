import pytest

from tests.experiments.commands import RECIPE, run

POPULATION = (
    "population --env-name Meet --train-seeds 101 102 --validation-seeds --eval-seeds 301 "
    "--score-window 96 --recipe"
)


@pytest.fixture(scope="session")
def population(tmp_path_factory):
    """Tests that change it work on a copy."""
    folder = tmp_path_factory.mktemp("grown") / "population"
    assert run(POPULATION, RECIPE, "--run-dir", folder) == 0
    return folder


@pytest.fixture
def refusal(capsys, tmp_path):
    """Run a command that must exit with status 2 and leave no folder. Gives its message."""

    def refused(*parts):
        capsys.readouterr()
        assert run(*parts, "--run-dir", tmp_path / "never") == 2
        assert not (tmp_path / "never").exists()
        return capsys.readouterr().err

    return refused
