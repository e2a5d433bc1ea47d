"""Errors that are the user's to fix, and how commands show them."""

import argparse
import difflib
import os
import re
import sys
import threading
import traceback
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from environment.common.output import escape_unencodable_output, output_may_close

# torch's CPU allocator, CUDA's libraries and MuJoCo have no exception type for it.
_WORDING = re.compile("out of memory|allocate memory|not enough memory|bad_alloc|ALLOC_FAILED")
_NAMES_ELSEWHERE = {
    "learning_rate": "lr",
    "total_timesteps": "num_env_steps",
    "n_steps": "num_steps",
    "n_envs": "num_processes",
    "n_epochs": "num_epochs",
    "batch_size": "mini_batch_size",
    "clip_range": "clip_param",
    "ent_coef": "entropy_coef",
    "vf_coef": "value_loss_coef",
    "net_arch": "hidden_dims",
    "policy_kwargs": "hidden_dims",
    "activation_fn": "act_func",
    "exploration_initial_eps": "expl_eps",
    "exploration_final_eps": "expl_eps_final",
    "exploration_fraction": "expl_decay_steps",
    "target_update_interval": "target_update_period",
    "eval_freq": "eval_interval",
    "save_freq": "save_interval",
    "n_eval_episodes": "repeats",
    "tensorboard_log": "tensorboard",
    "env_id": "env_name",
    "num_envs": "num_processes",
    "anneal_lr": "use_linear_lr_decay",
    "num_minibatches": "num_mini_batch",
    "update_epochs": "num_epochs",
    "norm_adv": "minibatch_advantage_norm",
    "clip_coef": "clip_param",
    "clip_vloss": "disable_clipped_value_loss",
    "torch_deterministic": "cuda_deterministic",
    "track": "wandb",
    "wandb_entity": "wandb_user_name",
    "target_network_frequency": "target_update_period",
    "start_e": "expl_eps",
    "end_e": "expl_eps_final",
}
"""Our setting for Stable-Baselines3's and CleanRL's, where spelling would suggest a wrong one."""
AFTER_COMMAND: list[Callable[[int], None]] = []
"""Each is told a command's exit status, for libraries that would end the process with their own."""


class UserError(ValueError):
    """A mistake in a flag, file or environment. Commands show it without a traceback."""


class NoEffect(UserError):
    """The setting `name` would do nothing beside the others, maybe for lack of a `switch`."""

    def __init__(self, name: str, message: str, switch: str = "") -> None:
        super().__init__(message)
        self.name, self.switch = name, switch


class MissingSignal(UserError):
    """A setting needs a signal that the environment does not report."""


def missing_extra(who: str, needed: str, extra: str) -> UserError:
    return UserError(
        f"{who} needs {needed}, which is not installed. In the project's folder, "
        f'run: pip install ".[{extra}]"'
    )


@contextmanager
def cannot(action: str, path: object) -> Iterator[None]:
    """Turn an `OSError` into a message of the form `Cannot read PATH: reason`."""
    try:
        yield
    except OSError as error:
        raise UserError(f"Cannot {action} {path}: {error.strerror}.") from None


def did_you_mean(word: str, known: Iterable[str], prefix: str = "") -> str:
    """A sentence that names the nearest known word, or nothing when none is near."""
    by_lower_case = {name.lower(): name for name in known}
    ours = _NAMES_ELSEWHERE.get(word.replace("-", "_"), "")
    nearest = [name for name in (ours, ours.replace("_", "-")) if name and name in by_lower_case]
    nearest = nearest or difflib.get_close_matches(word.lower(), by_lower_case, n=1)
    return f" Did you mean {prefix}{by_lower_case[nearest[0]]}?" if nearest else ""


class ExitGuard:
    """Inside it, `os._exit` raises `SystemExit`, so that it too can be reported."""

    def __enter__(self) -> None:
        self._exit, self._owner = os._exit, (os.getpid(), threading.get_ident())
        os._exit = self.exit  # type: ignore[assignment]

    def __exit__(self, *error: object) -> None:
        os._exit, self._owner = self._exit, (0, 0)

    def exit(self, status: int) -> None:
        # Other threads, and any process that the code forks, mean what they say.
        if self._owner != (os.getpid(), threading.get_ident()):
            self._exit(status)
        raise SystemExit(status)


@contextmanager
def exits_as_errors() -> Iterator[None]:
    """A `sys.exit` or `os._exit` in an environment, a peer or a plugin must not pass for
    success."""
    try:
        with ExitGuard():
            yield
    except SystemExit as error:
        frames = traceback.extract_tb(error.__traceback__)
        if not error.code and any(each.filename == argparse.__file__ for each in frames):
            raise  # The end of --help.
        # Not `exit` itself, which the interpreter, wandb and the guard all wrap.
        *_, origin = (each for each in frames if each.name != "exit" and "<" not in each.filename)
        raise UserError(
            f"The work is unfinished: {origin.name} ({origin.filename}, line {origin.lineno}) "
            f"raised SystemExit({error.code!r})."
        ) from error


def exit_status(command: Callable[[], int]) -> int:
    """Run a command, turning a user's mistake into a message and status 2."""
    status = 1
    try:
        status = _run_command(command)
        return status
    except SystemExit:  # The end of --help.
        status = 0
        raise
    finally:
        for listener in AFTER_COMMAND:
            listener(status)


def _run_command(command: Callable[[], int]) -> int:
    escape_unencodable_output()
    with output_may_close():
        try:
            with exits_as_errors(), failed_allocations_as(UserError):
                return command()
        except UserError as error:
            print(f"error: {error}", file=sys.stderr)
            return 2
        except KeyboardInterrupt:
            print("Interrupted.", file=sys.stderr)
            return 130


@contextmanager
def failed_allocations_as(kind: type[Exception]) -> Iterator[None]:
    """Turn a failed allocation into `kind` with advice, whichever library it failed in."""
    try:
        yield
    except kind:
        raise
    except Exception as error:
        if not (isinstance(error, MemoryError) or _WORDING.search(str(error))):
            raise
        detail = str(error).partition("\n")[0]
        raise kind(
            "Out of memory. Use fewer environments or steps, a shorter history, smaller networks "
            f"or more minibatches. {detail}".strip()
        ) from error
