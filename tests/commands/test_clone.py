"""`rapport clone`, its files, and the peers that play them."""

import dataclasses
import pickle

import numpy as np
import pytest
import torch

from benchmarks.cooks_scores import clone_with_proxy
from environment import UserError
from environment.overcooked_ai.clone import SHIPPED, Clone, clone_inputs
from environment.overcooked_ai.layout import CLASSIC, Layout
from environment.overcooked_ai.state import DOWN, INTERACT, UP, WAIT
from evaluation.cloning.fitting import FitSettings, fit_clone
from evaluation.cloning.human_games import find_table
from evaluation.cloning.recorded import RecordedGame, replay
from rapport.cli import main
from tests.commands.runs import QUICK, same_weights
from tests.environment.tasks import task

CRAMPED = Layout.load("cramped_room")
PACING = np.array([[UP, INTERACT], [DOWN, INTERACT]] * 100)
GAME = RecordedGame("A game", CRAMPED, "old", ((1, 2), (3, 1)), PACING, np.zeros(200))


def against(clone, name="OvercookedAI", **options):
    return task(name, pool_file={"train": [{"clone": str(clone)}], "eval": ["random"]}, **options)


@pytest.mark.slow
def test_a_clone_does_what_each_cook_did():
    clone = fit_clone([GAME], FitSettings.read({"epochs": 10})).clone
    for game, rows, step in replay([GAME]):
        obs = np.concatenate([clone_inputs(game, rows, seat) for seat in range(2)])
        assert clone.logits(torch.from_numpy(obs)).argmax(1).tolist() == PACING[step].tolist()


def test_a_game_that_does_not_replay_is_refused():
    with pytest.raises(UserError, match="does not follow the rules at step 7"):
        list(replay([dataclasses.replace(GAME, soups=np.arange(200) == 7)]))


def test_a_stuck_clone_tries_another_action(tmp_path):
    likes = (torch.zeros(6, 96), torch.tensor([0.0, 0, 0, 0, 90, 45]))
    (path := tmp_path / "idle.npz").write_bytes(Clone(CRAMPED, "old", (likes,)).to_bytes())
    own = against(path)
    env = own.make(own.pools.train, 1, watch="actions")
    done = [env.step(torch.tensor([[WAIT]])).peers.action.argmax().item() for _ in range(4)]
    assert done == [WAIT, WAIT, WAIT, INTERACT]


@pytest.mark.slow
def test_the_command_writes_a_peer_for_pool_files(tmp_path, capsys):
    words = f"--layout forced_coordination --half test --epochs 1 --out {tmp_path}/mine.npz"
    assert main(["clone", *words.split(), "--games", str(find_table("test").parent)]) == 0
    assert "Of 14,448 samples" in capsys.readouterr().out
    (pool := tmp_path / "pool.yaml").write_text(
        "train: [{clone: mine.npz}]\neval: [{clone: proxy}]"
    )
    pools = task("OvercookedAI", layout="forced_coordination", pool_file=str(pool)).pools
    assert (pools.train[0].name, pools.eval[0].name) == ("mine.npz", "proxy")
    with pytest.raises(UserError, match="is of forced_coordination, not of cramped_room"):
        task("OvercookedAI", pool_file=str(pool))


class Noisy:
    def __reduce__(self):
        return print, ("it ran",)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (pickle.dumps(Noisy()), "asks for 'builtins.print'"),
        (b"c\x1b[2J\nclear\n.", r"asks for '\x1b[2J.clear'"),
        (pickle.dumps({"a": 1}), "not one of the 2019 tables"),
        (b"", "damaged"),
        (None, "neither games of `rapport play` nor clean_train_trials.pickle"),
    ],
)
def test_other_pickles_are_refused_and_not_run(content, message, tmp_path, capsys):
    if content is not None:
        (tmp_path / "clean_train_trials.pickle").write_bytes(content)
    assert main(["clone", "--games", str(tmp_path), "--out", str(tmp_path / "a.npz")]) == 2
    said = capsys.readouterr()
    assert message in said.err and "it ran" not in said.out


def test_other_files_and_games_are_refused(tmp_path, capsys):
    np.savez(tmp_path / "pickled.npz", clone_version=np.array([Noisy()]))
    (tmp_path / "cut.npz").write_bytes((SHIPPED / "cramped_room_bc.npz").read_bytes()[:999])
    np.savez(tmp_path / "endless.npz", clone_version=np.inf)
    for name in ("pickled", "cut", "endless", "gone"):
        with pytest.raises(UserError, match="Cannot read" if name == "gone" else "damaged"):
            against(tmp_path / f"{name}.npz")
    assert not capsys.readouterr().out
    with pytest.raises(UserError, match="can only play OvercookedAI"):
        against("bc", "KuhnPoker")


def test_the_proxy_is_only_in_the_evaluation_pool():
    pools = task("OvercookedAI", partners="human").pools
    names = [[each.name for each in pool] for pool in (pools.train, pools.validation, pools.eval)]
    assert names == [["bc"], ["bc"], ["proxy"]]


@pytest.mark.slow
@pytest.mark.parametrize(("layout", "published"), list(zip(CLASSIC, (107, 137, 65, 26, 41))))
def test_the_shipped_clones_score_near_the_published_ones(layout, published):
    assert clone_with_proxy(layout, 100).mean() == pytest.approx(published, rel=0.35)


@pytest.mark.slow
def test_a_run_with_a_clone_resumes_exactly(train):
    line = f"--env-name OvercookedAI --recipe with_clone {QUICK} --horizon 25 --num-processes 4"
    line += " --num-steps 20 --eval-interval 0 --lr-decay-steps 999 --ent-coef-decay-steps 999"
    line += " --reward-weight-steps 999"
    whole = train(line, "--num-env-steps 320", into="whole")
    halves = train(line, "--num-env-steps 160", into="halves")
    assert not same_weights(whole, halves)
    assert main(["train", "--resume", str(halves), "--num-env-steps", "320"]) == 0
    assert same_weights(whole, halves)
