"""What people and sweeps type means what they meant, or is refused."""

import io
import sys
from typing import Any

import pytest

import arguments
import train
from docs.generate_settings import page
from environment import Settings, UserError
from environment.common import arrays
from environment.common.flags import Parser
from environment.common.settings import flag
from environment.common.yaml_files import parse_yaml, read_yaml, to_yaml
from environment.pools.pool_files import PoolFile
from evaluation.__main__ import main as evaluate
from experiments.__main__ import main as experiment
from experiments.study.file import StudyFile
from learning import configure
from tests.commands.runs import words

KUHN = "--env-name KuhnPoker --algo ppo"
NESTED = "a0: &a0 [x, x, x, x]" + "".join(
    f", a{n + 1}: &a{n + 1} [*a{n}, *a{n}, *a{n}, *a{n}]" for n in range(20)
)


@pytest.fixture
def write(tmp_path):
    def write(text):
        (tmp_path / "file.yaml").write_text(text)
        return tmp_path / "file.yaml"

    return write


def settings_of(*parts):
    request = arguments.parse(words(KUHN, *parts))
    return configure(recipe=request.recipe, **request.flags).to_dict()


@pytest.mark.parametrize("text", ["007", "1.10", "1e3", "0x1F", "1_000", "+5", "2024-01-05"])
def test_text_stays_as_it_was_typed(write, text):
    values = settings_of("--recipe", write(f"exp_name: {text}"))
    assert values["exp_name"] == text
    assert settings_of("--recipe", write(to_yaml(values)))["exp_name"] == text
    study = write(f"env_name: MPE\nrecipes: [a]\nseeds: [1]\nsettings: {{exp_name: {text}}}")
    assert configure("KuhnPoker", **StudyFile.load(study).settings).to_dict()["exp_name"] == text


def test_kinds_that_are_equal_only_as_numbers_stay_apart(write):
    pool = "train: [{random: true, kind: 1.10}, {random: true, kind: 1.1}]\neval: [random]"
    assert [peer.kind for peer in PoolFile.load(write(pool)).peers] == ["1.10", "1.1", None]


def test_options_for_other_code_get_plain_values(write):
    class Options(Settings):
        loose: dict[str, Any]

    text = "{a: 1.10, b: [007], c: None, d: 'None', e: True}"
    pool = f"train: [{{scripted: 'a:b', kwargs: {text}}}]\neval: [random]"
    for read in (
        PoolFile.load(write(pool)).peers[0].kwargs,
        Options.read(read_yaml(write(f"loose: {text}"))).loose,
    ):
        assert read == {"a": 1.1, "b": [7], "c": None, "d": "None", "e": True}
        assert (type(read["a"]), type(read["b"][0])) == (float, int)
        assert parse_yaml(to_yaml(read), "copy") == read


@pytest.mark.parametrize(
    ("name", "text", "advice"),
    [
        ("num_env_steps", "100.000", "100000 or 100"),
        ("num_env_steps", "2,500", "2500 or 2.5"),
        ("ent_coef_decay_steps", "1.000", "1000 or 1"),
        ("reward_scale", "1,500", "1500 or 1.5"),
        ("hidden_dims", "[1.024]", "1024 or 1.024"),
        ("hidden_dims", "1,024", "one number or two"),
        ("hidden_dims", "[64, 1,024]", "one number or two"),
    ],
)
def test_an_ambiguous_number_is_refused(write, refusal, name, text, advice):
    for given in ([f"'--{name}={text}'"], ["--recipe", write(f"{name}: {text}")]):
        message = refusal(KUHN, *given)
        assert f"{flag(name)} is ambiguous" in message and advice in message


@pytest.mark.parametrize(
    ("line", "name", "value"),
    [
        ("--num-env-steps 100.0", "num_env_steps", 100),
        ("--num-env-steps 1.000.000", "num_env_steps", 10**6),
        ("--gamma 1.000", "gamma", 1),
        ("--hidden-dims 128,128", "hidden_dims", (128, 128)),
        ("--reward-terms luck --reward-weights -1e-2", "reward_weights", (-0.01,)),
        ("--use_gae=True", "use_gae", True),
        ("--cuda=False", "cuda", False),
        ("--cuda False --seed 2", "cuda", False),
        ("--no-cuda=False", "cuda", True),
        ("--cuda=False --cuda", "cuda", True),
        ("--wandb=None --recipe=None", "wandb", None),
        ("--target_kl=None", "target_kl", None),
        ("'--hidden_dims=[32, 16]'", "hidden_dims", (32, 16)),
        ("'--hidden_dims=(32,)'", "hidden_dims", (32,)),
        ("\"--reward_terms=['luck']\" --reward_weights=[-1.0]", "reward_terms", ("luck",)),
        ("--reward_terms=[]", "reward_terms", ()),
        ("--reward_terms=None", "reward_terms", ()),
    ],
)
def test_flags_are_read_as_people_and_sweeps_write_them(line, name, value):
    assert settings_of(line)[name] == value


def test_a_switch_takes_no_other_word(refusal):
    assert "takes true or false, not 'maybe'" in refusal(KUHN, "--use-gae=maybe")
    parser = Parser()
    parser.add_argument("folder")
    parser.add_argument("--json", action="store_true")
    assert parser.parse(["--json", "1"]) == {"folder": "1", "json": True}
    assert parser.parse(["--json=False", "a"]) == {"folder": "a", "json": False}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("train:\n  - name: a\n\t\tkind: b", "line 3: .*indented with tabs"),
        (f"{{{NESTED}}}", "more than the limit"),
        (f"{{? {{{NESTED}}} : 1}}", "line 1: a list or a mapping cannot be a key"),
        (f"[&long {'x' * 2000}{', *long' * 600}]", "more than the limit"),
        ("[" * 60 + "]" * 60, "50 levels"),
        ("a: !!bool maybe", "not valid YAML"),
    ],
    ids=["tabs", "aliases", "key", "long", "deep", "tag"],
)
def test_faulty_yaml_names_its_source_and_cause(text, message):
    with pytest.raises(UserError, match=f"^--flag.*{message}"):
        parse_yaml(text, "--flag")


@pytest.mark.parametrize(
    ("main", "line"), [(train.main, ""), (evaluate, "run"), (experiment, "study")]
)
def test_help_can_be_written_in_cp1252(monkeypatch, main, line):
    monkeypatch.setattr(sys, "stdout", output := io.TextIOWrapper(io.BytesIO(), "cp1252"))
    with pytest.raises(SystemExit, match="0"):
        main(words(line, "--help-all"))
    output.seek(0)
    text = output.read()
    assert text.index("\nSeat and pools:") < text.index("\n  --pool-file") < text.index("\nCrane")


def test_the_reference_lists_shared_flags_apart_and_states_limits():
    text = page()
    assert text.index("## Seat and pools") < text.index("| `--pool-file`") < text.index("## Crane")
    assert "validation peer set. At most 1,000,000. [16]" in text


def test_code_is_compiled_where_no_cache_can_be_written(monkeypatch):
    def refuse(locator):
        raise PermissionError

    monkeypatch.setattr("numba.core.caching._CacheLocator.ensure_cache_path", refuse)
    double = arrays.compiled(lambda x: 2 * x)
    assert double(21) == 42 and double.signatures
