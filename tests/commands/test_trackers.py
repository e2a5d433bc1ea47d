import base64
import re
import socket
import sys

import numpy as np
import pytest

from learning import Trainer, configure
from learning.checkpoints.run_folder import read_metrics
from learning.config.monitoring import TrackerSettings
from learning.monitor import live_plots, trackers
from tests.commands.runs import SHORT, outside, same_weights, steps_logged


@pytest.fixture
def wandb(monkeypatch, tmp_path):
    """The real client, with no account and no telemetry. Its server is a closed local port."""
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        folders = ("HOME", "WANDB_CONFIG_DIR", "WANDB_CACHE_DIR", "WANDB_DATA_DIR")
        variables = dict.fromkeys(folders, str(tmp_path)) | {
            "NETRC": str(tmp_path / "netrc"),
            "WANDB_BASE_URL": f"http://127.0.0.1:{closed.getsockname()[1]}",
            "WANDB_ERROR_REPORTING": "false",
            "WANDB_MODE": "offline",
            "WANDB_X_DISABLE_STATS": "true",
            "WANDB_X_DISABLE_META": "true",
            "WANDB_SAGEMAKER_DISABLE": "true",
        }
        for name in ("WANDB_API_KEY", "WANDB_IDENTITY_TOKEN_FILE", "WANDB_PROJECT"):
            monkeypatch.delenv(name, raising=False)
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        import wandb

        yield wandb
        wandb.teardown()


def test_wandb_gets_the_metrics_and_a_resume_continues_its_run(train, wandb, monkeypatch, capsys):
    runs, logged, marks, real_log = [], [], [], wandb.Run.log

    def log(run, metrics):
        runs.append((run.id, run.entity, run.project, run.notes, run.config["num_steps"]))
        logged.append(dict(metrics))
        marks.append(run.settings.resume)
        real_log(run, metrics)

    monkeypatch.setattr(wandb.Run, "log", log)
    run = train(SHORT, "--wandb-user-name me --wandb-project-name tests --wandb-comment 'a note'")
    train("--resume", run, "--num-env-steps 48")
    assert logged == read_metrics(run) and "warning:" not in capsys.readouterr().err
    assert set(runs) == {((run / "wandb-id.txt").read_text(), "me", "tests", "a note", 8)}
    assert marks == [None, None, "allow"], "so that a sync adds the second part to the first"
    files = list(run.glob("wandb/offline-run-*/*.wandb"))
    assert len(files) == 2 and all(b"policy/entropy" in file.read_bytes() for file in files)
    assert same_weights(run, train(SHORT, "--num-env-steps 48", into="unwatched"))


def test_a_run_of_a_sweep_is_resumed_under_the_sweeps_names(train, wandb, monkeypatch):
    paths = []
    monkeypatch.setattr(wandb.Run, "log", lambda run, _: paths.append(run.path))
    with monkeypatch.context() as agent:
        chosen = {"SWEEP_ID": "s", "RUN_ID": "given", "PROJECT": "swept", "ENTITY": "team"}
        for name, value in chosen.items():
            agent.setenv(f"WANDB_{name}", value)
        run = train(SHORT, "--wandb")
        wandb.teardown()
    train("--resume", run, "--num-env-steps 48")
    assert paths == ["team/swept/given"] * 3 and (run / "wandb-id.txt").read_text() == "given"


def test_wandb_without_a_login_warns_and_does_not_ask(train, wandb, monkeypatch, capsys):
    monkeypatch.setenv("WANDB_MODE", "online")
    assert steps_logged(train(SHORT, "--wandb")) == [16, 32]
    assert "warning: --wandb is turned off: not logged in" in capsys.readouterr().err


def test_wandb_out_of_reach_warns(train, wandb, monkeypatch, capsys):
    monkeypatch.setenv("WANDB_MODE", "online")
    monkeypatch.setenv("WANDB_API_KEY", "0" * 40)
    monkeypatch.setattr(trackers, "WANDB_WAIT_SECONDS", 0.1)
    assert steps_logged(train(SHORT, "--wandb")) == [16, 32]
    errors = capsys.readouterr().err
    assert "warning: --wandb is turned off" in errors and "not logged in" not in errors


@pytest.mark.parametrize("method", ["log", "finish"])
def test_a_tracker_that_raises_warns_once_and_spares_the_rest(
    train, wandb, monkeypatch, capsys, method
):
    with monkeypatch.context() as patch:
        patch.setenv("WANDB_MODE", "disabled")
        patch.setattr(trackers.Wandb, method.replace("finish", "close"), lambda *_: 1 / 0)
        run = train(SHORT, "--wandb --live-plots")
    assert capsys.readouterr().err.count("--wandb is turned off: division by zero") == 1
    assert steps_logged(run) == [16, 32] and "Stopped at step 32" in (run / "live.html").read_text()


def test_no_wandb_wins_over_a_project_name():
    config = configure("KuhnPoker", algo="ppo", wandb_project_name="a", wandb=False)
    assert not config[TrackerSettings].uses_wandb


def test_tensorboard_shows_each_step_once_after_a_crash(train):
    # The reader that the TensorBoard server uses, which ignores the first mark of a start.
    events = pytest.importorskip("tensorboard.backend.event_processing.plugin_event_accumulator")
    run = train(SHORT, "--tensorboard --save-interval 16")
    (run / "checkpoints" / "step_16.pt").replace(run / "checkpoints" / "latest.pt")
    train("--resume", run, "--num-env-steps 48")
    board, lines = events.EventAccumulator(str(run / "tensorboard")).Reload(), read_metrics(run)
    assert set(board.Tags()["tensors"]) == lines[0].keys() - {"step"}
    shown = [(each.step, *each.tensor_proto.float_val) for each in board.Tensors("policy/entropy")]
    assert np.allclose(shown, [(line["step"], line["policy/entropy"]) for line in lines])


def test_tensorboard_names_its_install_command(train, refusal, monkeypatch, tmp_path):
    run = train(SHORT)
    monkeypatch.setitem(sys.modules, "tensorboard", None)
    assert 'pip install ".[tensorboard]"' in refusal(SHORT, "--tensorboard")
    assert 'pip install ".[tensorboard]"' in refusal("--resume", run, "--tensorboard")
    assert not (tmp_path / "runs").exists()


def plots_in(page):
    """The number of points in each."""
    counts = {}
    for name, plot in re.findall(r'<span>(.*?)</span>.*?base64,(.*?)"', page):
        line = re.search(r'id="series">\s*<path d="(.*?)"', base64.b64decode(plot).decode(), re.S)
        counts[name] = len(re.findall("[ML]", line[1]))
    return counts


def test_live_plots_show_every_metric_as_text_from_the_runs_start(train, monkeypatch):
    monkeypatch.setattr("tests.outside_envs.Informative.info", lambda _: {"<i>&": 2})
    run = train(outside("Informative"), "--num-env-steps 32 --eval-interval 0", into="<u>")
    train("--resume", run, "--num-env-steps 48 --live-plots", into="<u>")
    page = (run / "live.html").read_text()
    names = {name.replace("<i>&", "&lt;i&gt;&amp;") for name in read_metrics(run)[-1]} - {"step"}
    assert plots_in(page) == dict.fromkeys(names, 3) and "signal/&lt;i&gt;&amp;" in names
    assert "<i>" not in page and "<u>" not in page and "refresh" not in page


@pytest.mark.parametrize(
    ("seconds", "share", "points"), [(0, 1, [0, 1, 2]), (3600, 1, [0, 0, 0]), (0, 1e-9, [0, 0, 0])]
)
def test_the_page_is_renewed_only_so_often(train, monkeypatch, tmp_path, seconds, share, points):
    pages, update = [], Trainer.update

    def look_first(trainer):
        pages.append((tmp_path / "run" / "live.html").read_text())
        update(trainer)

    monkeypatch.setattr(Trainer, "update", look_first)
    monkeypatch.setattr(live_plots, "SECONDS_BETWEEN_PAGES", seconds)
    monkeypatch.setattr(live_plots, "MOST_SHARE_OF_TIME", share)
    train(SHORT, "--live-plots --num-env-steps 48")
    assert [plots_in(page).get("time/fps", 0) for page in pages] == points
    assert all('http-equiv="refresh"' in page for page in pages)


def test_a_long_series_is_drawn_as_means():
    series = live_plots.Series()
    for step in range(1001):
        series.add(step, 2 * step)
    expected = [*np.arange(1000).reshape(-1, 4).mean(1), 1000]
    assert series.points().tolist() == [[step, 2 * step] for step in expected]
