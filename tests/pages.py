"""Runs a page of the manual as a reader would: saves its files, then types its commands."""

import os
import re
import runpy
import shlex
import sys
from pathlib import Path

from rapport import cli
from tests.forks import in_a_fork

DOCS = Path(__file__).parents[1] / "docs"


def follow(page, folder, training_flags=""):
    """Gives what was printed. A file is a block that starts with its name, as `# name.py` does."""
    text = (DOCS / page).read_text(encoding="utf-8")
    for source, name in re.findall(r"```\w+\n(# (\w+\.(?:py|yaml))\n.*?)```", text, re.DOTALL):
        (folder / name).write_text(source, encoding="utf-8")
    commands = "".join(re.findall(r"```sh\n(.*?)```", text, re.DOTALL)).replace("\\\n", "")

    def type_them():
        os.chdir(folder)
        sys.path.insert(0, str(folder))
        for line in commands.replace("python train.py", "rapport train").splitlines():
            program, *words = shlex.split(line, comments=True)
            if program == "rapport":
                flags = training_flags.split() if words[0] == "train" else []
                assert cli.main([*words, *flags]) == 0, line
            else:
                assert program == "python", line
                runpy.run_path(*words, run_name="__main__")

    status = in_a_fork(type_them, output=folder / "printed.txt")
    printed = (folder / "printed.txt").read_text(encoding="utf-8")
    assert status == 0, printed
    return printed
