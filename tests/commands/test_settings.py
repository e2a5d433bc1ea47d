import re

import pydantic
import pytest

import arguments
import train as command
from environment import GAMES, GameSettings, Settings, Task, UserError
from environment.common.settings import flag, plain_types
from learning import ALGORITHMS, OBJECTIVES, RolloutSettings, configure
from learning.config import recipes
from learning.config.groups import all_groups
from learning.config.memory import estimate_bytes
from tests.commands.runs import ADAPTING, QUICK, SHORT, outside, same_weights, saved, words

RECIPE = "env_name: KuhnPoker\njoint_training: true\nlr: 3e-4\nhidden_dims: [8, 4]\n"


@pytest.fixture
def write(tmp_path):
    def write(content, name="recipe.yaml"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return write


def settings_of(*parts):
    request = arguments.parse(words(*parts))
    return configure(recipe=request.recipe, **request.flags).to_dict()


@pytest.mark.parametrize(
    ("name", "text", "value"),
    [
        ("lr", "3e-4", 0.0003),
        ("num_env_steps", "1e6", 10**6),
        ("num_env_steps", "30M", 30 * 10**6),
        ("num_env_steps", "2.5k", 2500),
        ("num_env_steps", "1_000_000", 10**6),
        ("num_env_steps", "1,000,000", 10**6),
        ("hidden_dims", "64,32", (64, 32)),
        ("hidden_dims", "[64, 32]", (64, 32)),
        ("hidden_dims", "64 32", (64, 32)),
        ("threads", "none", None),
    ],
)
def test_numbers_are_read_as_people_write_them(write, name, text, value):
    start = "--env-name KuhnPoker --algo ppo"
    for given in (words(flag(name), text), ["--recipe", write(f"{name}: {text}")]):
        read = settings_of(start, *map(str, given))[name]
        assert read == value and type(read) is type(value)


@pytest.mark.parametrize(
    "content",
    [
        "\ufeff" + RECIPE,
        RECIPE.replace("\n", "\r\n"),
        RECIPE.replace("_", "-"),
        RECIPE.encode("utf-16"),
        RECIPE.replace("KuhnPoker", "\u201cKuhnPoker\u201d"),
    ],
)
def test_a_recipe_means_the_same_however_it_was_saved(write, content):
    assert settings_of("--recipe", write(content)) == settings_of("--recipe", write(RECIPE))


def test_flags_win_over_a_recipe_and_that_over_what_it_extends(write):
    write("extends: paper\nlr: 0.1\nseed: 4\ngamma: 0.5\n", "sub/parent.yaml")
    child = write(
        "extends: parent.yaml\nenv_name: Overcooked\nlr: 0.2\nseed: 5\n", "sub/child.yaml"
    )
    values = settings_of("--recipe", child, "--seed 6")
    assert [values[key] for key in ("num_steps", "gamma", "lr", "seed")] == [1000, 0.5, 0.2, 6]


def test_the_default_recipe_applies_unless_an_algorithm_is_named():
    assert settings_of("--env-name Overcooked") == settings_of(
        "--env-name Overcooked --recipe default"
    )
    assert settings_of("--env-name Overcooked")["latent_training"]
    assert not settings_of("--env-name Overcooked --algo ppo")["latent_training"]


@pytest.mark.parametrize(
    "line",
    [
        f'{SHORT} {ADAPTING} --no-joint-training --exp-name "it\u2019s: \u201c1\u201d"',
        f"--env-name Overcooked --env-config open {QUICK} --num-steps 8 --num-processes 1",
        outside("Cue", "{action: box, observation: dict}"),
    ],
)
def test_config_yaml_as_a_recipe_gives_the_same_run(train, line):
    first = train(line, "--num-env-steps 32 --eval-interval 0", into="first")
    second = train("--recipe", first / "config.yaml", into="second")
    assert same_weights(first, second) and saved(first)["config"] == saved(second)["config"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (RECIPE + "entropy_coeff: 1", "unknown key entropy_coeff. Did you mean entropy_coef?"),
        (RECIPE + "lr: 1", "line 5: lr is already given on line 3"),
        (RECIPE + "hidden-dims: 1", "line 5: hidden-dims is already given on line 4"),
        (RECIPE + "extends: recipe.yaml", "extends itself"),
        (RECIPE + "seed: [1", "line 6"),
        (RECIPE + "seed: true", "seed needs a number"),
        ("lr:0.1", "a space after the colon"),
        ("", "is empty"),
    ],
)
def test_a_faulty_recipe_is_refused(write, refusal, content, message):
    assert message in refusal("--recipe", write(content))


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--entropy-coeff 1", "Did you mean --entropy-coef?"),
        ("--env-name Overcoked", "Did you mean Overcooked?"),
        ("--env-name CartPole-v11", "Did you mean CartPole-v1?"),
        ("--algo dqm", "Did you mean dqn?"),
        ("--env-name Overcooked --recipe papr", "Did you mean paper?"),
        ("--recipe absent.yaml", "Cannot read absent.yaml"),
        ("--lr 0", "--lr: should be greater than 0"),
        ("--lr nan", "--lr"),
        ("--lr 1e999", "--lr"),
        ("--num-steps 1.5", "--num-steps"),
        ("--num-env-steps 1,000", "--num-env-steps"),
        ("--latent-dim 3", "--latent-dim has no effect without --latent-training"),
        ("--buffer-size 3", "--buffer-size does not apply"),
        ("--obs-radius 3", "--obs-radius does not apply"),
        ("--wandb-comment hello", "--wandb-comment has no effect without --wandb"),
        ("--keep-best 2", "--keep-best has no effect without validation"),
        ("--early-stop-min-delta 1", "has no effect without --early-stop-patience"),
        ("--no-fast-encoder", "always on"),
    ],
)
def test_a_faulty_or_idle_flag_is_refused_before_any_work(refusal, tmp_path, flags, message):
    assert message in refusal(SHORT, flags)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "flags",
    [
        "--num-processes 1B",
        "--num-steps 1e12",
        "--hidden-dims 1M 1M",
        "--algo dqn --buffer-size 1e12",
    ],
)
def test_settings_beyond_the_machines_memory_are_refused_with_the_estimate(refusal, flags):
    assert re.search(
        r"need about [\d,.]+ GB of memory", refusal("--env-name KuhnPoker --algo ppo", flags)
    )


def test_the_memory_estimate_is_within_twice_the_paper_recipes_measured_peak():
    config = configure("Overcooked", "paper")
    assert 0.5 < estimate_bytes(config, Task("Overcooked", config[GameSettings]).spec) / 0.88e9 < 2


def test_help_lists_every_setting_in_groups(capsys):
    with pytest.raises(SystemExit, match="0"):
        command.main(["--help-all"])
    text = capsys.readouterr().out
    assert text.index("\nOptimiser:") < text.index("\n  --lr ") < text.index("\nTrackers:")
    for group in all_groups():
        assert all(f"\n  {flag(name)}" in text for name in group.model_fields)


def test_every_switch_can_be_turned_off():
    fields = {name: field for group in all_groups() for name, field in group.model_fields.items()}
    switches = [name for name, field in fields.items() if bool in plain_types(field.annotation)]
    line = [flag(form) for name in switches for form in (name, f"no_{name}")]
    assert switches and arguments.parse(line).flags == dict.fromkeys(switches, False)


@pytest.mark.parametrize("recipe", ["default", "paper"])
def test_so_can_every_switch_that_a_built_in_recipe_turns_on(recipe):
    built_in, _ = recipes.load(recipe, {"env_name": "Overcooked"})
    # A latent policy must have some objective, so that one can only be replaced.
    for name in {name for name, value in built_in.items() if value is True} - {"e2e_obj"}:
        assert configure("Overcooked", recipe, **{name: False}).to_dict()[name] is False


def test_a_built_in_recipes_values_give_way_but_the_users_own_do_not(write, refusal):
    line = "--env-name Overcooked --advice-coef 0"
    assert settings_of("--env-name Overcooked --recipe advised")["advice_decay_steps"]
    assert settings_of(line)["advice_decay_steps"] is None
    own = write("extends: default\nadvice_decay_steps: 5")
    assert "--advice-decay-steps has no effect" in refusal(line, "--recipe", own)


def test_every_recipe_value_that_a_flag_displaces_is_named_with_its_cause():
    whole, config = configure("Overcooked"), configure("Overcooked", latent_training=False)
    changed = {name for name, value in config.to_dict().items() if value != whole.to_dict()[name]}
    assert changed - {"latent_training"} == set(config.dropped)
    assert config.dropped["latent_dim"] == "No effect without --latent-training."
    assert "PPO" in configure("KuhnPoker", "default", algo="dqn").dropped["gae_lambda"]
    assert "without peers" in configure("CartPole-v1", "pace").dropped["auxiliary_policy_cls_coef"]


@pytest.mark.parametrize("game", ["Overcooked", "KuhnPoker", "MPE", "Foraging", "CartPole-v1"])
def test_a_default_recipe_has_nothing_to_report(game):
    assert configure(game, seed=2).describe_dropped() == ""


def test_a_new_run_prints_what_was_dropped(train, capsys):
    train(f"--recipe pace {SHORT} --no-latent-training")
    assert re.search(
        r"Dropped from the recipe:\n.*--latent-dim.*: No effect without --latent-training\.\n",
        capsys.readouterr().out,
        re.S,
    )


@pytest.mark.parametrize(
    ("game", "name", "value"),
    [
        ("Overcooked", "p", 0.5),
        ("Overcooked", "pool_split", "dishes"),
        ("Overcooked", "recipe_type", "full"),
        ("Overcooked", "peer_labels", "kind"),
        ("KuhnPoker", "allow_all_opponents", True),
        ("KuhnPoker", "train_pool_size", 3),
        ("MPE", "separate_patterns", False),
    ],
)
def test_so_it_is_with_drawing_flags_and_a_pool_file(
    write, refusal, monkeypatch, game, name, value
):
    line = f"--env-name {game} --pool-file pool.yaml --recipe"
    write("train: [random]\neval: [random]", "pool.yaml")
    message = refusal(line, write(f"{name}: {value}"))
    assert re.match(f"error: {flag(name)} (has no effect with --pool-file|.* no kinds)", message)
    monkeypatch.setattr(recipes, "load", lambda *_: ({name: value}, {}))
    assert settings_of(line, "built-in")[name] != value


@pytest.fixture
def plug_in(monkeypatch):
    def register(registry, base, field):
        group = pydantic.create_model("Mine", __base__=base, **{field: (float, 0.5)})
        monkeypatch.setitem(registry._parts, "mine", type("Part", (), {"Settings": group}))

    return register


@pytest.mark.parametrize(
    ("registry", "base", "field", "message"),
    [
        (GAMES, GameSettings, "gamma", "RolloutSettings and .*Mine both have a setting gamma"),
        (OBJECTIVES, Settings, "clip_param", "PPOSettings and .*Mine both have"),
        (ALGORITHMS, RolloutSettings, "gamma", "only one --gamma"),
        (OBJECTIVES, Settings, "resume", "Rename .*Mine.resume"),
    ],
)
def test_a_plug_in_cannot_take_a_name_that_is_in_use(plug_in, registry, base, field, message):
    plug_in(registry, base, field)
    for start in (lambda: configure("KuhnPoker"), lambda: arguments.parse([])):
        with pytest.raises(UserError, match=message):
            start()


@pytest.mark.parametrize(
    ("registry", "base", "field"),
    [
        (GAMES, GameSettings, "horizon"),
        (ALGORITHMS, Settings, "clip_param"),
        (ALGORITHMS, RolloutSettings, "own_field"),
    ],
)
def test_parts_that_never_meet_or_that_inherit_a_name_may_share_it(plug_in, registry, base, field):
    before = configure("KuhnPoker").to_dict()
    plug_in(registry, base, field)
    assert configure("KuhnPoker").to_dict() == before


def test_a_folder_beside_a_recipe_hides_no_built_in_name(tmp_path):
    for name in ("open", "pace"):
        (tmp_path / name).mkdir()
    (tmp_path / "mine.yaml").write_text("extends: pace\nenv_config: open")
    mine = configure("Overcooked", str(tmp_path / "mine.yaml"))
    assert mine.to_dict() == configure("Overcooked", "pace", env_config="open").to_dict()
