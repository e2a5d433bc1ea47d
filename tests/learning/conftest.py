import pytest

from learning import Run, configure


def _finished_run(folder, **flags):
    quick = {"threads": 1, "cuda": False, "hidden_dims": [16], "num_processes": 24, "num_steps": 8}
    with Run.start(configure(**{"algo": "ppo"} | quick | flags), folder) as run:
        run.train()
    return str(folder)


@pytest.fixture(scope="session")
def finished_run():
    return _finished_run


@pytest.fixture(scope="session")
def guess_teachers(tmp_path_factory):
    """Best responses to Guess's three peers, with Q heads."""
    folder = tmp_path_factory.mktemp("teachers") / "guess"
    return _finished_run(folder, env_name="Guess", value_obj=True, lr=0.01, num_env_steps=4000)


@pytest.fixture(scope="session")
def ragged_teachers(tmp_path_factory):
    folder = tmp_path_factory.mktemp("teachers") / "ragged"
    return _finished_run(folder, env_name="Ragged", value_obj=True, num_env_steps=1)
