import shutil
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
import torch

from environment import UserError
from learning import load_agent
from learning.config import plugins
from tests.commands.runs import PLAIN, ROOT, SHORT, outside, rewrite, saved, steps_logged
from tests.outside_envs import Constant, box

CONTINUOUS = (
    f"{outside('Cue', '{action: box}')} --normalize-obs --num-env-steps 32 --eval-interval 0"
)
FIXTURE = ROOT / "tests" / "fixtures" / "format_1"


def actions_of(path):
    agent = load_agent(path)
    return np.array([agent.act([x, 1 - x], deterministic=True) for x in (0, 0.3, 1)])


def test_a_checkpoint_alone_acts_alike_and_resumes(train, tmp_path):
    run = train(CONTINUOUS)
    expected = actions_of(run)
    copy = Path(shutil.copy(run / "checkpoints" / "latest.pt", tmp_path / "copy.pt"))
    shutil.rmtree(run)
    assert np.array_equal(actions_of(copy), expected)
    assert steps_logged(train("--resume", copy, "--num-env-steps 48")) == [48]
    rewrite(copy, lambda state: state["policy"]["obs_moments.mean"].zero_())
    assert not np.array_equal(actions_of(copy), expected)


def test_a_checkpoint_written_on_a_gpu_loads_on_a_cpu(train, monkeypatch):
    run = train(CONTINUOUS, "--cuda" * (not torch.cuda.is_available()))
    file, expected = run / "checkpoints" / "latest.pt", actions_of(run)
    with monkeypatch.context() as patch:
        patch.setattr(torch.serialization, "location_tag", lambda storage: "cuda:0")
        rewrite(file, lambda state: state.update(cuda_random=torch.zeros(16, dtype=torch.uint8)))
    with zipfile.ZipFile(file) as archive:
        assert b"cuda:0" in archive.read("latest/data.pkl")
    assert np.array_equal(actions_of(run), expected)
    assert saved(train("--resume", run, "--num-env-steps 48"))["step"] == 48


def flip_a_bit(file):
    content, weights = file.read_bytes(), max(saved(file)["policy"].values(), key=torch.numel)
    at = content.index(weights.numpy().tobytes())
    file.write_bytes(content[:at] + bytes([content[at] ^ 1]) + content[at + 1 :])


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda file: file.write_bytes(file.read_bytes()[:-100]), "is cut short"),
        (lambda file: file.write_bytes(b""), "is cut short"),
        (flip_a_bit, "checksums do not match"),
        (lambda file: rewrite(file, lambda state: state.update(version=2)), "version 2, newer"),
        (lambda file: rewrite(file, lambda state: state.pop("version")), "no format version"),
        (lambda file: torch.save({"weight": torch.ones(1)}, file), "not a Rapport checkpoint"),
        (lambda file: torch.save(torch.nn.ReLU(), file), "holds more than plain data"),
        (lambda file: zipfile.ZipFile(file, "w").close(), "is not a Rapport checkpoint"),
        (Path.unlink, "has no checkpoint yet"),
    ],
)
def test_a_bad_checkpoint_is_refused_with_the_reason(train, refusal, spoil, message):
    run = train(SHORT)
    spoil(run / "checkpoints" / "latest.pt")
    assert message in refusal("--resume", run)
    with pytest.raises(UserError, match=message):
        load_agent(run)


def test_another_observation_size_is_named(train, refusal, monkeypatch):
    run = train(outside("Constant"), "--num-env-steps 16 --eval-interval 0")
    assert "observation size of 1, but this environment's is 13" in refusal(
        SHORT, "--init-from", run
    )
    monkeypatch.setattr(Constant, "observation_space", box(3))
    monkeypatch.setattr(Constant, "look", lambda self: np.zeros(3, np.float32))
    assert "observation size of 1, but this environment's is 3" in refusal("--resume", run)


def test_stored_settings_run_no_code_that_the_user_did_not_name(train, refusal, monkeypatch):
    run = train(outside("Constant"), "--num-env-steps 16 --eval-interval 0")
    # As in a new process, except that the module happens to be imported.
    monkeypatch.setattr(plugins, "_named_by_user", set())
    assert "pass --plugin tests.outside_envs" in refusal("--resume", run)
    with pytest.raises(UserError, match="import_plugins"):
        load_agent(run).trained.task()
    assert load_agent(run).act([0]) in (0, 1)
    train("--resume", run, "--plugin tests.outside_envs")


def test_a_stored_module_is_not_even_imported(train, refusal, tmp_path):
    run = train(SHORT)
    (tmp_path / "stored_players.py").write_text("open('imported', 'w').close()")
    pool = {"train": ["stored_players:play"], "eval": ["random"]}
    sizes = {"train_pool_size": 40, "validation_pool_size": 10}
    rewrite(run / "checkpoints/latest.pt", lambda s: s["config"].update(pool_file=pool, **sizes))
    assert "--plugin stored_players" in refusal("--resume", run)
    load_agent(run)
    assert not (tmp_path / "imported").exists()


def test_a_plugin_file_can_add_an_environment(train, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / "extra_game.py").write_text(
        "import gymnasium\ngymnasium.register('PluggedIn-v0', 'tests.outside_envs:Constant')"
    )
    run = train("--plugin mine/extra_game.py --env-name PluggedIn-v0 --num-env-steps 16", PLAIN)
    assert steps_logged(run) == [16]


def test_a_plugin_file_is_not_mistaken_for_a_module_of_its_name(refusal, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "random.py").touch()
    assert "another module is called random" in refusal(SHORT, "--plugin random.py")
    assert "there is no file absent.py" in refusal(SHORT, "--plugin absent.py")


def test_a_run_of_format_one_loads_acts_and_resumes(train, tmp_path):
    run = Path(shutil.copytree(FIXTURE, tmp_path / "run"))
    assert torch.load(run / "checkpoints" / "latest.pt", weights_only=True)["version"] == 1
    agent = load_agent(run)
    for *obs, action, value in np.loadtxt(run / "answers.txt"):
        assert agent.value(obs) == pytest.approx(value, abs=1e-5)
        assert agent.act(obs, deterministic=True) == action
        agent.observe(obs, 1.0, True)
    assert steps_logged(train("--resume", run, "--num-env-steps 48")) == [16, 32, 48]
    assert saved(train("--recipe", FIXTURE / "config.yaml", into="again"))["step"] == 32


def test_a_saved_agent_is_small_and_acts_alike_but_cannot_resume(train, refusal, tmp_path):
    run, file = train(CONTINUOUS), tmp_path / "agent.pt"
    load_agent(run).trained.save(file)
    assert file.stat().st_size < (run / "checkpoints" / "latest.pt").stat().st_size / 2
    assert np.array_equal(actions_of(file), actions_of(run))
    assert "use --init-from" in refusal("--resume", file)
    assert "hidden_dims: [8]" in refusal(CONTINUOUS, "--hidden-dims 9 --init-from", file)
    with pytest.raises(UserError, match="is a folder"):
        load_agent(run).trained.save(".")
    assert steps_logged(train(CONTINUOUS, "--init-from", file, into="more")) == [16, 32]
