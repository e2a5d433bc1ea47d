"""The files that a run reads, and the paths that name them."""

import shutil

import pytest

import train as command
from evaluation.__main__ import main as evaluate
from experiments.__main__ import main as experiment
from learning import Trained
from learning.config import recipes
from learning.config.input_files import PATH_SETTINGS
from tests.commands.runs import PLAIN, SHORT, before_update, contents, rewrite, same, saved, words

AGAINST = f"--env-name KuhnPoker {PLAIN} --eval-interval 16 --validation-repeats 1 --pool-file"
LISTS = "train: [checkpoint: {}, random]\neval: [checkpoint: {}]"


@pytest.fixture(scope="module")
def two_peers(tmp_path_factory):
    folder = tmp_path_factory.mktemp("peers")
    for seed, name in enumerate("ab"):
        assert command.main(words(SHORT, f"--seed {seed} --run-dir", folder / name)) == 0
        Trained.load(folder / name).save(folder / f"{name}.pt")
    (folder / "pool.yaml").write_text(LISTS.format("a.pt", "a.pt"))
    return folder


@pytest.fixture
def peers(two_peers, tmp_path):
    return shutil.copytree(two_peers, tmp_path / "peers")


def test_a_replaced_peer_is_refused_by_a_resume_and_named_by_a_test(train, refusal, peers, capsys):
    run = train(AGAINST, "peers/pool.yaml --num-env-steps 16")
    shutil.copy(peers / "b.pt", peers / "a.pt")
    before = contents(run)
    assert "a.pt, which has been replaced" in refusal("--resume run --num-env-steps 32")
    assert "has been replaced" in refusal("--resume run/checkpoints/best.pt --run-dir other")
    assert contents(run) == before
    assert evaluate(words("run run --repeats 1 --threads 1")) == 0
    assert "a.pt has been replaced" in capsys.readouterr().err
    shutil.copy(peers / "a/checkpoints/latest.pt", peers / "a.pt")  # Other bytes, the same policy.
    assert saved(train("--resume run --num-env-steps 32"))["step"] == 32


def test_a_peer_replaced_during_training_stops_it_saved_and_not_validated(
    refusal, peers, monkeypatch
):
    before_update(monkeypatch, 16, lambda: shutil.copy(peers / "b.pt", peers / "a.pt"))
    assert "replaced" in refusal(AGAINST, "peers/pool.yaml --num-env-steps 64 --run-dir run")
    assert saved("run")["step"] == 32
    assert (
        saved("run")["leaderboard"]["misses"] == 0
        and saved("run/checkpoints/best.pt")["step"] == 16
    )


@pytest.mark.parametrize("way", ["flag", "config.yaml", "older checkpoint"])
def test_a_run_is_pointed_at_moved_peers_and_goes_on_exactly(train, refusal, peers, tmp_path, way):
    run = train(AGAINST, "peers/pool.yaml --num-env-steps 16")
    if way == "older checkpoint":
        rewrite(run / "checkpoints/latest.pt", lambda state: state.pop("inputs"))
    moved = peers.rename(tmp_path / "moved")
    assert "resume with a --pool-file" in refusal("--resume run")
    whole = train(AGAINST, "moved/pool.yaml --num-env-steps 48", into="whole")
    if way == "config.yaml":
        (run / way).write_text((run / way).read_text().replace(str(peers), str(moved)))
    train("--resume run --num-env-steps 48", "--pool-file moved/pool.yaml" * (way != "config.yaml"))
    for part in ("config", "pool", "policy", "collector", "inputs"):
        assert same(saved(run)[part], saved(whole)[part]), part
    assert Trained.load(run / "checkpoints/best.pt").task().pools.eval[0].name == "a.pt"


def test_only_the_same_peers_are_followed_but_under_any_name(train, refusal, peers):
    train(AGAINST, "peers/pool.yaml --num-env-steps 16")
    for listed, cause in [
        (LISTS.format("b.pt", "b.pt"), "has been replaced"),
        (LISTS.format("a.pt", "b.pt"), "--pool-file cannot change"),
        ("train: [checkpoint: a.pt]\neval: [checkpoint: a.pt]", "--pool-file cannot change"),
    ]:
        (peers / "pool.yaml").write_text(listed)
        assert cause in refusal("--resume run --pool-file peers/pool.yaml")
    (peers / "pool.yaml").write_text(LISTS.format("a", "a"))
    ((peer,),) = saved(train("--resume run --pool-file peers/pool.yaml"))["config"]["pool_file"][
        "eval"
    ]
    assert (peer["checkpoint"], peer["name"]) == (str(peers / "a"), "a.pt")


@pytest.mark.parametrize("key", [*PATH_SETTINGS, "pool_file", "env_config", "robot", "time_bounds"])
def test_every_file_is_looked_for_beside_its_recipe_first(tmp_path, key):
    (folder := tmp_path / "recipes").mkdir()
    for file in (tmp_path / "both", folder / "both", tmp_path / "here"):
        file.touch()
    for name, found in (("both", str(folder / "both")), ("here", "here")):
        (folder / "parent.yaml").write_text(f"{key}: {name}")
        (tmp_path / "child.yaml").write_text("extends: recipes/parent.yaml")
        assert recipes.load(str(tmp_path / "child.yaml"), {})[1] == {key: found}


def test_so_are_run_folders_and_the_peers_of_a_pool_that_is_written_out(train, peers):
    (peers / "recipe.yaml").write_text(
        "init_from: a\npool_file: {train: [checkpoint: b], eval: [random]}"
    )
    line = f"--env-name KuhnPoker {PLAIN} --num-env-steps 16 --eval-interval 0 --lr 1e-30"
    state = saved(train(line, "--recipe peers/recipe.yaml"))
    assert same(state["policy"], saved(peers / "a")["policy"])
    assert state["config"]["pool_file"]["train"][0][0]["checkpoint"] == "peers/b"


@pytest.mark.parametrize(
    ("main", "line"),
    [
        *(
            (command.main, f"--env-name KuhnPoker {PLAIN} --{name}=~runs/a")
            for name in ("run-dir", "recipe", "resume", "init-from", "pool-file")
        ),
        *((evaluate, f"{name} ~runs/a") for name in ("run", "report", "render")),
        *((evaluate, f"{name} a --out=~runs/a") for name in ("report", "render")),
        (evaluate, "run a --csv=~runs/a"),
        (experiment, "study a --run-dir=~runs/a"),
        *((experiment, f"{name} ~runs/a --dry-run") for name in ("study", "cross-play")),
        *(
            (experiment, f"{name} --env-name a --run-dir=~runs/a")
            for name in ("vbpe", "time-aware")
        ),
    ],
)
def test_a_tilde_that_is_nobodys_home_is_explained(main, line, capsys, tmp_path):
    assert main(words(line)) == 2
    assert "there is no home folder ~runs" in capsys.readouterr().err
    assert not any(tmp_path.iterdir())


def test_a_folder_may_really_have_such_a_name(tmp_path):
    (tmp_path / "~runs").mkdir()
    assert command.main(words(SHORT, "--run-dir=~runs/a")) == 0
    assert saved("~runs/a")["step"] == 32
