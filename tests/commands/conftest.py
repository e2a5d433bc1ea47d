import pytest

import train as command
from tests.commands.runs import words


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def train(tmp_path):
    """Run a command line that must succeed. Gives its folder."""

    def run(*parts, into="run"):
        assert command.main(words(*parts, "--run-dir", tmp_path / into)) == 0
        return tmp_path / into

    return run


@pytest.fixture
def refusal(capsys):
    """Run a command line that must exit with status 2. Gives its message."""

    def run(*parts):
        capsys.readouterr()
        assert command.main(words(*parts)) == 2
        errors = capsys.readouterr().err
        assert "Traceback" not in errors
        return errors[errors.index("error: ") :]

    return run
