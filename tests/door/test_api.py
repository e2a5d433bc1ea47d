import itertools
import json
import os
import signal
from contextlib import closing
from pathlib import Path

import pytest
import torch

import evaluation
import rapport
from environment import GAMES, GameSettings
from environment.adapters import simulators
from environment.adapters.callables import Namer, callables_given
from environment.common.errors import _NAMES_ELSEWHERE
from environment.common.paths import ROOT, shipped_agents
from environment.common.registry import Registry
from environment.pools.pool_files import PoolFile
from learning import configure
from learning.config import plugins
from learning.config.groups import all_groups
from rapport import UserError
from rapport.cli import main
from tests.door.games import TINY, Gift, always, three
from tests.forks import needs_posix


def trained(env, **settings):
    settings.setdefault("pool_file", {"train": [always(0), always(1)], "eval": [always(2)]})
    return rapport.train(env, **{"recipe": "no_history", "eval_repeats": 0, **TINY, **settings})


def score(run, **options):
    result = rapport.evaluate(run, repeats=2, references=False, threads=1, **options)
    return [each.mean for each in result.scores["return"].per_peer]


def test_every_public_name_is_there():
    for package in (rapport, evaluation):
        assert all(getattr(package, name) is not None for name in package.__all__)


def test_each_run_keeps_its_own_lambdas():
    first, second = trained(lambda: Gift(1)), trained(lambda: Gift(10), eval_repeats=2)
    assert (score(first), score(second), score(first, pool="train")) == ([2], [20], [0, 1])
    assert score(second, pool_file={"train": ["random"], "eval": [always(1), three]}) == [10, 30]
    assert [line["step"] for line in first.metrics][-1] == 16
    assert (second.path / "report.html").exists()
    assert rapport.load_agent(first).act([0.0]) in range(4)
    longer = rapport.train(resume=second, num_env_steps=32, eval_repeats=0)
    assert longer.metrics[-1]["step"] == 32 and score(longer) == [20]


def test_a_folder_says_which_functions_it_needs(capsys):
    folder = str(trained(lambda: Gift(1)).path)
    with pytest.raises(UserError, match="only their names: env, train_0, train_1, eval_0. Pass"):
        rapport.evaluate(folder)
    assert main(["train", "--resume", folder]) == 2
    assert "only their names" in capsys.readouterr().err
    pool = {"train": [always(0), always(1)], "eval": [always(2)]}
    assert score(folder, env=lambda: Gift(5), pool_file=pool) == [10]
    run = rapport.train(lambda: Gift(1), resume=folder, pool_file=pool, num_env_steps=24)
    assert run.metrics[-1]["step"] == 24


def test_a_modules_functions_are_found_by_name_once_it_is_trusted(monkeypatch):
    run = trained(Gift, pool_file={"train": ["random"], "eval": [three]})
    assert run.config.to_dict()["env_name"] == "python:tests.door.games:Gift" and not run.given
    monkeypatch.setattr(plugins, "_named_by_user", set())
    with pytest.raises(UserError, match="--plugin tests.door.games"):
        score(run.path)
    assert score(run.path, plugins=["tests.door.games"]) == [3]


def test_a_run_serves_as_a_peer_and_as_a_start():
    first = trained(Gift)
    second = trained(Gift, init_from=first, pool_file={"train": [first, three], "eval": [three]})
    assert second.config.to_dict()["pool_file"]["train"][0][0]["checkpoint"] == str(first.path)


def test_a_spawned_worker_gets_a_lambda(monkeypatch):
    namer = Namer()
    name = namer.env(lambda: Gift(7))
    pool = namer.pool({"train": [three], "eval": [three]})
    with callables_given(namer.given):
        task = configure(name, algo="ppo", pool_file=pool, num_workers=1).task()
        monkeypatch.setattr(simulators, "START_METHOD", "spawn")
        with closing(task.make(task.pools.train, 1)) as env:
            assert env.step(torch.zeros(1, 1, dtype=torch.long)).reward.tolist() == [21]


def test_a_callback_ends_a_run():
    class Enough(rapport.Callback):
        def on_update(self, run, metrics):
            return False

    assert rapport.load_agent(trained(Gift, callbacks=[Enough()])).trained.step == 8


@needs_posix
def test_an_interrupt_is_raised_after_saving(request):
    # A shell starts background jobs with SIGINT ignored.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))

    class Interrupt(rapport.Callback):
        def on_update(self, run, metrics):
            signal.raise_signal(signal.SIGINT)

    with pytest.raises(KeyboardInterrupt):
        trained(Gift, callbacks=[Interrupt()], run_dir="run")
    assert rapport.load_agent("run").trained.step == 8


def test_a_study_and_its_cross_play_take_lambdas():
    pool = {"train": [always(0)], "eval": [always(2)]}
    settings = {**TINY, "eval_repeats": 2, "pool_file": pool, "jobs": 1}
    study = rapport.study(lambda: Gift(10), ["default"], [1, 2], "study", **settings)
    assert [(row["seed"], row["return"]) for row in study.rows] == [(1, 20), (2, 20)]
    assert score(study.runs[1]) == [20]
    others = {"train": ["random"], "eval": [always(1), three]}
    table = rapport.cross_play(study.runs[0], pool_file=others, repeats=2, jobs=1)
    assert [(row["peer"], row["return"]) for row in table.rows] == [("eval_0", 10), ("three", 30)]
    with pytest.raises(UserError, match="different functions as 'env'"):
        rapport.cross_play([study, trained(lambda: Gift(1))])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: rapport.train(Gift()), "not a Gift: training needs many copies"),
        (lambda: rapport.train(Gift, pool_file=[three]), "pool_file needs a file, or"),
        (lambda: rapport.train("KuhnPoker", lrr=1), "Did you mean lr?"),
        (lambda: trained(Gift, pool_file={"train": [lambda: 0], "eval": [three]}), "with a turn"),
        (
            lambda: rapport.evaluate("kuhn", repeat=1),
            r"evaluate\(\) has no .* Did you mean repeats",
        ),
        (lambda: rapport.evaluate("kuhn", watch_tower=True), "not a setting of KuhnPoker"),
        (lambda: rapport.train("KuhnPoker", clip_coef=1), r"Did you mean clip_param\?"),
        (lambda: rapport.train("KuhnPoker", "dqn"), "That one is for --env-name CartPole-v1"),
        (lambda: rapport.train("KuhnPoker", learning_rate=1), r"Did you mean lr\?"),
        (lambda: rapport.train("KuhnPoker", total_timesteps=1), "Did you mean num_env_steps"),
        (lambda: rapport.train("KuhnPoker", callback=None), "Did you mean callbacks"),
        (lambda: rapport.study("KuhnPoker", seed=1), "a list of seeds"),
        (lambda: rapport.study("KuhnPoker", job=1), "Did you mean jobs"),
        (lambda: rapport.study("a.yaml", seeds=[1]), "a.yaml chooses"),
        (lambda: rapport.check("KuhnPoker", lr=1), r"check\(\) has no setting 'lr'"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(UserError, match=message):
        call()
    assert not Path("runs").exists()


def test_a_shipped_agent_gives_way_to_a_run_of_its_name():
    Path("kuhn").mkdir()
    assert rapport.evaluate("kuhn", repeats=2, references=False, threads=1).env_name == "KuhnPoker"
    trained(Gift, run_dir="kuhn")
    assert rapport.load_agent("kuhn").trained.step == 16


def test_each_of_stable_baselines_names_leads_to_a_setting(capsys):
    groups = (*all_groups(), evaluation.OnlineSettings)
    assert set(_NAMES_ELSEWHERE.values()) <= {
        name for group in groups for name in group.model_fields
    }
    assert main(["train", "--env-name", "KuhnPoker", "--total-timesteps", "1"]) == 2
    assert "Did you mean --num-env-steps?" in capsys.readouterr().err


def test_a_dry_run_only_lists_the_runs(capsys):
    study = rapport.study("KuhnPoker", ["no_history"], [4], num_env_steps=50_000, dry_run=True)
    table = rapport.cross_play("kuhn", dry_run=True)
    assert capsys.readouterr().out == "no_history seed4  50,000 steps\nkuhn  to score\n"
    assert study.runs == table.rows == [] and not Path("runs").exists()


def test_a_study_takes_a_game_class_that_no_module_holds(monkeypatch):
    class PriceSettings(GAMES["KuhnPoker"].Settings):
        price: int = 0

    class Priced(GAMES["KuhnPoker"]):
        Settings = PriceSettings

        def step(self, rows, actions):
            outcome = super().step(rows, actions)
            outcome.reward[:] = self.settings.price * outcome.terminated[:, None]
            return outcome

    monkeypatch.setattr(GAMES, "_parts", dict(GAMES))
    settings = {**TINY, "train_pool_size": 2, "eval_repeats": 2, "eval_episodes": 1, "price": 7}
    study = rapport.study(Priced, ["no_history"], jobs=1, **settings)
    assert [row["return"] for row in study.rows] == [7]


@pytest.mark.parametrize("method", ["__init__", "step", "on_end"])
def test_an_abrupt_exit_in_training_is_an_error(method, monkeypatch):
    monkeypatch.setattr(GAMES, "_parts", dict(GAMES))
    monkeypatch.setattr(os, "_exit", lambda status: pytest.fail("The process would have ended."))

    def leave(*_):
        os._exit(0)

    game = type("Leaving", (GAMES["KuhnPoker"],), {method: leave})
    callback = type("Leaving", (rapport.Callback,), {"on_end": leave})()
    with pytest.raises(UserError, match=r"unfinished: leave \(.*test_api.py.*SystemExit\(0\)"):
        rapport.train(game, "no_history", callbacks=[callback], train_pool_size=2, **TINY)


def test_evaluating_leaves_the_callers_threads():
    torch.set_num_threads(3)
    score("kuhn", episodes=1)
    assert torch.get_num_threads() == 3


@pytest.mark.parametrize("peer", ["kuhn", {"checkpoint": "kuhn"}])
def test_a_shipped_agent_is_a_peer_by_its_name(peer):
    pool, file = {"train": ["random"], "eval": [peer]}, str(shipped_agents()["kuhn"].resolve())
    Path("pools").mkdir()
    Path("pools/a.yaml").write_text(json.dumps(pool))
    for given in (pool, "pools/a.yaml"):
        result = rapport.evaluate("kuhn", pool_file=given, repeats=2, episodes=2, threads=1)
        (listed,) = GameSettings.read({"pool_file": given}).pool_file.eval[0]
        assert result.peers == {0: "kuhn"} and (listed.checkpoint, listed.name) == (file, "kuhn")
    Path("pools/kuhn").touch()
    assert PoolFile.load("pools/a.yaml").eval[0][0].checkpoint == str(Path("pools/kuhn").resolve())


def test_the_first_releases_paths_lead_to_the_shipped_agents():
    for former in ("examples/agents/kuhn.pt", ROOT / "examples/agents/kuhn.pt"):
        assert rapport.load_agent(former).trained.step == rapport.load_agent("kuhn").trained.step
    with pytest.raises(UserError, match="no run folder or checkpoint"):
        rapport.load_agent("mine/examples/agents/kuhn.pt")
    assert not any(path.is_symlink() for path in (ROOT / "rapport").rglob("*"))


def test_registering_again_replaces_a_part_in_its_place():
    parts = Registry("part")
    for name, part in ("a1", "b2", "a3"):
        parts.register(name)(part)
    assert list(parts.items()) == [("a", "3"), ("b", "2")]


def test_a_game_class_is_checked_for_the_shape_of_its_observations(monkeypatch):
    class Narrow(GAMES["KuhnPoker"]):
        def observe(self, rows, seat):
            return super().observe(rows, seat)[:, :5].copy()

    monkeypatch.setattr(GAMES, "_parts", dict(GAMES))
    with pytest.raises(UserError, match=r"shape \(16, 5\).* need \(16, 13\)"):
        rapport.check(Narrow)


def checked(env, train=(three,)):
    return rapport.check(env, pool_file={"train": train, "eval": ["random"]}, steps=5, num_envs=2)


def test_a_check_finds_the_peers_that_play_alike():
    found = checked(Gift, [always(1), always(3), three])
    assert found.alike == [["train_1", "three"]] and not found.problems
    assert "Mean return of a random ego: 1 to 3." in str(found)


def test_a_check_names_each_problem():
    counter = itertools.count()
    for found, problem in [
        (checked(Gift, [always(3), three]), "All training peers play alike"),
        (checked(lambda: Gift(seen=2)), "outside the bounds"),
        (checked(lambda: Gift(ends=False)), "No episode ended in 5 steps"),
        (checked(Gift, [lambda turn: next(counter) % 4]), "The same seed gave different play"),
    ]:
        assert len(found.problems) == 1 and problem in found.problems[0]
