"""The `rapport` command, and the older ones that lead to the same subcommands.

Help is given, and our packages are put before the user's files, before either is imported.
"""

import gc
import importlib
import itertools
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stdout, suppress

from rapport.commands import COMMANDS
from rapport.own_packages import prefer_ours

Words = Sequence[str] | None

MENUS: dict[str, Mapping[str, str]] = {
    "rapport": {name: name for name in COMMANDS},
    "evaluation": {"run": "evaluate", "report": "report", "render": "render"},
    "experiments": {name: name for name, c in COMMANDS.items() if "experiments" in c.module},
}
"""For each program, the command that each of its words stands for."""
_HELP = {"-h", "--help"}
_FULL_HELP = {"--help-all": "--help", "--help_all": "--help"}


def main(words: Words = None, program: str = "rapport") -> int:
    """Run a command line, by default this process's, and give its exit status."""
    words = list(sys.argv[1:] if words is None else words)
    prefer_ours()
    if _gave_help(words, program):
        return 0
    with _without_garbage_collection():
        _import_early_plugins(words)
        from environment.common.errors import exit_status

        importlib.import_module("learning")
    return exit_status(lambda: _dispatch(words, program))


def train_main(words: Words = None) -> int:
    """`rapport-train` and `python train.py`."""
    return main(["train", *(sys.argv[1:] if words is None else words)])


def evaluation_main(words: Words = None) -> int:
    """`rapport-eval` and `python -m evaluation`."""
    return main(words, "evaluation")


def experiments_main(words: Words = None) -> int:
    """`rapport-experiments` and `python -m experiments`."""
    return main(words, "experiments")


def _command_in(words: Sequence[str], program: str) -> str | None:
    return MENUS[program].get(words[0].replace("_", "-")) if words else None


def _dispatch(words: Sequence[str], program: str) -> int:
    from environment.common.errors import UserError, did_you_mean

    known = MENUS[program]
    if not words:
        raise UserError(f"Give a command.\n{_menu(program)}")
    if not (name := _command_in(words, program)):
        hint = did_you_mean(words[0], known)
        raise UserError(f"Unknown command {words[0]!r}.{hint} Give one of {', '.join(known)}.")
    module = importlib.import_module(COMMANDS[name].module)
    run = module.train if name == "train" else module.main
    return int(run([_FULL_HELP.get(word, word) for word in words[1:]]))


def _gave_help(words: Sequence[str], program: str) -> bool:
    from evaluation.invocation import spelling

    if words and (words[0] in _HELP or words[0] in _FULL_HELP):
        print(_menu(program))
        return True
    if (name := _command_in(words, program)) and _HELP.intersection(words):
        _, purpose, usage, details = COMMANDS[name]
        print(f"usage: {spelling(name)} {usage}\n\n{purpose}\n\n{details}")
        print("  --help-all            list every flag")
        raise SystemExit(0)  # As argparse does.
    return False


def _menu(program: str) -> str:
    from evaluation.invocation import program as called

    lines = (f"  {word:12}{COMMANDS[name].purpose}" for word, name in MENUS[program].items())
    usage = f"usage: {called(program)} COMMAND [flags]"
    return "\n".join([usage, "", *lines, "", "Each command has its own --help."])


@contextmanager
def _without_garbage_collection() -> Iterator[None]:
    """For a process's first imports. They make very many objects that live as long as it does,
    which Python would otherwise search for cycles again and again, also during training."""
    if "torch" in sys.modules or not gc.isenabled():
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def _import_early_plugins(words: Sequence[str]) -> None:
    """Those that refuse to load after torch, which the other plugins follow."""
    from evaluation.invocation import modules_before_torch

    for name in modules_before_torch():
        if f"--plugin={name}" in words or ("--plugin", name) in itertools.pairwise(words):
            # It may announce itself, even before --json. A failure is reported with the others.
            with redirect_stdout(sys.stderr), suppress(ImportError):
                importlib.import_module(name)
