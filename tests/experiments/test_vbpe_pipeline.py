import pytest
import torch

from evaluation import online_test
from experiments.__main__ import main
from learning.checkpoints.trained import Trained
from tests import tiny_games  # noqa: F401 (registers Guess)


@pytest.fixture
def command(tmp_path):
    recipe = tmp_path / "quick.yaml"
    recipe.write_text("extends: best_response\nnum_env_steps: 4k\nnum_steps: 8\nlr: 0.01\n")
    flags = (
        "--env-name Guess --history-size 4 --num-steps 8 --lr 0.003 --threads 1 --eval-repeats 0"
    )
    paths = ["--run-dir", str(tmp_path / "both"), "--best-response-recipe", str(recipe)]
    return ["vbpe", *flags.split(), "--no-use-linear-lr-decay", "--eval-interval", "0", *paths]


def test_one_command_goes_from_nothing_to_an_adapting_agent_and_can_go_on(
    command, tmp_path, capsys
):
    assert main([*command, "--num-env-steps", "1k"]) == 0
    teachers = Trained.load(tmp_path / "both" / "best_responses").policy.state_dict()
    assert main([*command, "--num-env-steps", "4k"]) == 0
    kept = Trained.load(tmp_path / "both" / "best_responses").policy.state_dict()
    torch.testing.assert_close(kept, teachers, atol=0, rtol=0)
    result = online_test(Trained.load(tmp_path / "both" / "agent")).to_dict()
    assert result["return"]["mean"] > 0.75

    assert main([*command, "--seed", "2"]) == 2
    assert "another --seed" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("flags", "cause"),
    [(["--best-response-recipe", "pace"], "not an individual run"), (["--dueling"], "--dueling")],
)
def test_a_mistake_in_either_stage_is_found_before_any_work(
    command, flags, cause, tmp_path, capsys
):
    assert main([*command, *flags]) == 2
    assert cause in capsys.readouterr().err and not (tmp_path / "both").exists()
