import json

import pytest
import torch
from gymnasium.spaces import Box
from PIL import Image

import train
from evaluation.__main__ import main as evaluate
from evaluation.time_aware import scoring
from experiments.__main__ import main
from experiments.time_aware import pipeline
from experiments.time_aware.plan import TRAINED_STAGES, Plan
from learning import Trained, Trainer, configure
from tests import isaac_doubles
from tests.isaac_doubles import without_a_simulator  # noqa: F401 (a fixture)
from tests.timed_tasks import BELT, TABLE

SMALL = (
    "--threads 1 --num-processes 4 --num-steps 8 --num-epochs 1 --num-mini-batch 2 --hidden-dims 8 "
    "--critic-warmup-updates 1 --score-window 4 --eval-interval 0 --test-episodes 4 "
    "--bounds-starts 4 --stage-steps 32 64 32 64"
)


class ForwardOnly(isaac_doubles.VecTask):
    """Actions near the middle succeed from two of its three starts."""

    act_space = Box(0.1, 0.45, (1,))


def run(folder, *flags, name=BELT):
    line = ["time-aware", "--env-name", name, "--run-dir", str(folder), *SMALL.split()]
    return main([*line, *(["--use-dummy-vec-env"] if name == BELT else []), *flags])


def weights(folder):
    return Trained.load(folder / "policy.pt").policy.state_dict()


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("belt")
    assert run(folder, "--disturbance", "{env_kwargs: {gear: 2}}") == 0
    return folder


@pytest.fixture
def without_pictures(monkeypatch):
    for name in ("charts.draw_sweep", "charts.draw_stages", "film.write_film"):
        monkeypatch.setattr(f"evaluation.time_aware.{name}", lambda *_: b"")
    monkeypatch.setattr(scoring, "RATIOS", (0.5,))


def test_one_command_runs_every_stage_and_test(finished):
    sweep = json.loads((finished / "sweep.json").read_text())
    assert [list(each) for each in sweep] == 9 * [
        ["ratio", "success", "duration", "schedule", "instability"]
    ]
    assert all(each["schedule"] * each["ratio"] == pytest.approx(0.3, 1e-3) for each in sweep)
    conditions = json.loads((finished / "tests.json").read_text())["conditions"]
    assert conditions["disturbance"]["sweep"][0]["duration"]["mean"] < sweep[0]["duration"]
    assert list(conditions["nominal"]["baselines"]) == ["init", "fastest", "init_stretched"]
    with Image.open(finished / "ratios.gif") as film, Image.open(finished / "sweep.png") as chart:
        assert film.n_frames == 4 and chart.width > 1000
    sources = [
        Trained.load(finished / stage).config.to_dict()[name].removeprefix(str(finished))
        for stage, name in [
            ("2-fastest", "init_from"),
            ("3-distil", "distil_from"),
            ("5-punctual", "init_from"),
        ]
    ]
    assert sources == [
        "/1-plain/checkpoints/init.pt",
        "/2-fastest/checkpoints/best_rew.pt",
        "/3-distil/checkpoints/best_loss.pt",
    ]


def test_an_interrupted_pipeline_goes_on_even_after_a_move(
    finished, tmp_path, monkeypatch, without_pictures, capsys
):
    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(pipeline, "measure_bounds", interrupt)
        assert run(tmp_path / "first") == 130
    folder = (tmp_path / "first").rename(tmp_path / "moved")
    assert run(folder) == 0
    torch.testing.assert_close(weights(folder), weights(finished), atol=0, rtol=0)

    with monkeypatch.context() as patch:
        for name in ("measure_bounds", "score_all"):
            patch.setattr(pipeline, name, interrupt)
        patch.setattr(Trainer, "update", interrupt)
        assert run(folder) == 0
        assert run(folder, "--test-episodes", "5") == 130
    for flags, cause in [
        ("--stage-steps 32 96 32 64", "Move 3-distil, 4-bounds, 5-punctual away"),
        ("--bounds-starts 5", "another --bounds-starts"),
        ("--seed 2", "another --seed"),
    ]:
        assert run(folder, *flags.split()) == 2 and cause in capsys.readouterr().err
    assert run(folder, "--stage-steps", "32", "64", "32", "96") == 0
    assert Trained.load(folder / "5-punctual").step == 96


def test_the_stages_share_the_one_instance_of_a_simulator(tmp_path, without_pictures):
    flags = ["--bounds-starts", "12", "--test-episodes", "12"]
    assert run(tmp_path, *flags, name=f"isaac:{__name__}:ForwardOnly") == 0
    (score,) = json.loads((tmp_path / "sweep.json").read_text())
    assert len(isaac_doubles.made) == 1 and score["success"] == pytest.approx(2 / 3)


def test_evaluation_takes_a_ratio(finished, capsys):
    line = ["run", str(finished / "policy.pt"), "--json", "--repeats", "4", "--deterministic"]
    assert evaluate([*line, "--time-ratio", "0.2", "--threads", "1"]) == 0
    assert json.loads(capsys.readouterr().out)["return"]["mean"] == pytest.approx(880)


def test_a_meta_policy_chooses_the_ratio_every_ten_steps(finished):
    flags = {"low_level_policy": str(finished / "policy.pt"), "env_kwargs": {"goals": [2.5]}}
    flags |= {"time_bounds": str(finished / "4-bounds" / "bounds.json"), "use_dummy_vec_env": True}
    flags |= {"threads": 1, "num_epochs": 1, "hidden_dims": [8]}
    trainer = Trainer(configure(BELT, "time_meta", num_processes=2, num_steps=40, **flags))
    env, ratios, decided = trainer.collector.env, [], []
    for step in range(21):
        outcome = env.step(torch.full((2, 1), 1.0 - 0.1 * step))
        ratios.append(float(outcome.final.obs[0, 1]))
        decided += [step] * bool(outcome.valid[0])
    assert ratios == pytest.approx([1] * 10 + [0.6] * 10 + [0.2]) and decided == [0, 10, 20]
    before = trainer.policy.actor.heads["action"].weight.clone()
    trainer.update()
    assert not torch.equal(before, trainer.policy.actor.heads["action"].weight)


def test_a_flag_serves_the_stages_in_which_it_has_an_effect():
    plan = Plan("Crane", {"curriculum_step": 0.5, "cost_penalties": 3, "rope_length": 0.5})
    stages = [plan.config(stage, "source", TABLE).to_dict() for stage in TRAINED_STAGES]
    assert [each["curriculum_step"] == 0.5 for each in stages] == [True, False, False, False]
    assert [each["cost_penalties"] == (3,) for each in stages] == [False, False, False, True]
    assert all(each["rope_length"] == (0.5,) for each in stages) and stages[3]["gamma"] == 1


def test_only_the_first_stage_is_advised():
    plan = Plan("Drawer", {"advice_coef": 3})
    weights = [
        plan.config(each, "source", TABLE).to_dict()["advice_coef"] for each in TRAINED_STAGES
    ]
    assert weights == [3, 0, 0, 0]


def test_the_crane_trains_alone_and_is_drawn(tmp_path):
    flags = "--env-name Crane --threads 1 --horizon 4 --num-processes 4 --num-steps 4 "
    flags += "--num-env-steps 16 --num-mini-batch 2 --eval-repeats 0"
    assert train.main([*flags.split(), "--run-dir", str(tmp_path)]) == 0
    assert evaluate(["render", str(tmp_path), "--scale", "0.5"]) == 0
    with Image.open(tmp_path / "replay.gif") as film:
        assert film.n_frames == 5


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--env-kwargs", "{key: speed}"], "needs `instability`"),
        (["--env-kwargs", "{success_key: arrived}"], "reports no success"),
        (["--curriculum-step", "0.5"], "--curriculum-step has no effect"),
        (["--curriculum"], "--curriculum has no effect"),
        (["--time-mode", "fastest"], "set --time-mode themselves"),
        (["--num-env-steps", "1k"], "either --stage-steps or"),
        (["--stage-steps", "1k"], "takes four values"),
        (["--stage-recipes", "time_plain", "time_fastest", "time_distil", "x"], "no recipe 'x'"),
        (["--stage-shares", "0.5", "0.6"], "add up to 1"),
        (["--bounds-entries", "1"], "entries are 0 to 0"),
        (["--disturbance", "{push_speed: 1}"], "--disturbance: push_speed is not a setting"),
        (["--bounds-repeats", "3"], "--bounds-repeats has no effect"),
        (["--costs", "cost"], "would replace the bound"),
        (["--outside-physics", "{env_kwargs: {wind: 1}}"], "--outside-physics: "),
        (["--physics-ranges", "{wind: [1, 2]}"], "--physics-ranges: wind is not a setting"),
        (["--physics-ranges", "{wind: []}"], "wind needs a list of numbers"),
    ],
)
def test_a_mistake_in_any_stage_is_found_before_any_work(flags, cause, tmp_path, capsys):
    assert run(tmp_path / "run", *flags) == 2
    assert cause in capsys.readouterr().err and not (tmp_path / "run").exists()


def test_playing_needs_a_finished_policy_and_only_the_tasks_flags(finished, capsys):
    for words, cause in [
        ([str(finished / "2-fastest")], "not time-aware"),
        ([str(finished), "--lr", "1"], "--lr has no effect with --play"),
    ]:
        assert main(["time-aware", "--play", *words]) == 2 and cause in capsys.readouterr().err
