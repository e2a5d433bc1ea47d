"""`rapport play`: serve a page on which people play with agents."""

import asyncio
import functools
import importlib.util
import secrets
import signal
import socket
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import Field

from environment import Settings, UserError
from environment.common.errors import cannot, missing_extra
from environment.common.flags import add_flags
from environment.common.paths import shipped_agents, user_path
from evaluation.commands import new_parser
from evaluation.invocation import take
from evaluation.play.match import Partner
from evaluation.play.study import Speed, Study, load_study
from evaluation.play.visits import FreePlay, StudyVisit
from learning import runtime
from learning.checkpoints.trained import Trained
from learning.files.folder_lock import FolderLock

if TYPE_CHECKING:
    from evaluation.play.server import NewVisit, Server


class PlaySettings(Settings):
    """Playing"""

    study: str | None = None
    """A YAML file with the agents, the consent text and the questions of a study with people."""
    out: str | None = None
    """The folder for games and results; by default runs/play, or runs/play-NAME for a study."""
    speed: Speed | None = None
    """Steps a second; by default what suits the game. With 0 it waits for each key."""
    host: str = Field("127.0.0.1", min_length=1)
    """The address to listen on. Any but this machine's own, such as 0.0.0.0, needs a token."""
    port: int = Field(8642, ge=0, le=65535)
    """With 0, any free one."""
    token: str | None = Field(None, min_length=12)
    """A secret that the link must carry. Where one is needed, the default is a random one, which
    the folder keeps."""


def main(words: Sequence[str]) -> int:
    parser = new_parser("play", words)
    parser.add_argument("agents", nargs="*", metavar="AGENT", help="By default the shipped ones.")
    add_flags(parser, [PlaySettings])
    options = parser.parse(words)
    settings, agents = take(PlaySettings, options), options["agents"]
    if not importlib.util.find_spec("aiohttp"):
        raise missing_extra("Playing", "aiohttp", "play")
    from evaluation.play.server import Server

    runtime.prepare(1, cuda=False)  # Each match has one row, so more threads would only wait.
    with ExitStack() as stack:
        new_visit, folder = prepare(settings, agents, stack)
        server = Server(new_visit, choose_token(settings, folder))
        asyncio.run(_serve(server, settings, folder))
    return 0


def prepare(
    settings: PlaySettings, agents: Sequence[str], stack: ExitStack
) -> tuple["NewVisit", Path]:
    """Load the agents and make the folder, which a study holds until the `stack` closes."""
    new_visit: NewVisit
    if settings.study:
        if agents or settings.speed is not None:
            raise UserError("With --study, the file gives the agents and the speed.")
        path = user_path(settings.study)
        folder = user_path(settings.out or f"runs/play-{path.stem}")
        file, named = load_study(path)
        stack.enter_context(FolderLock(folder, f"Another server runs a study in {folder}."))
        partners = list(named.values())
        new_visit = functools.partial(StudyVisit, Study(file, named, folder), {})
    else:
        folder = user_path(settings.out or "runs/play")
        sources = {name: name for name in agents} or shipped_agents()
        loaded = {name: Trained.load(source) for name, source in sources.items()}
        # A shipped robot has no seat for a person.
        offered = (name for name in loaded if agents or loaded[name].policy.spec.peer_actions)
        partners = [Partner(name, loaded[name]) for name in offered]
        new_visit = functools.partial(FreePlay, partners, folder, settings.speed)
    with cannot("write to", folder):
        (folder / "games").mkdir(parents=True, exist_ok=True)
    for partner in partners:
        partner.warm_up()
    return new_visit, folder


def choose_token(settings: PlaySettings, folder: Path) -> str | None:
    """A random one is kept, so that participants' links outlive the server."""
    from evaluation.play.server import is_loopback

    if settings.token or is_loopback(settings.host):
        return settings.token
    with cannot("write", path := folder / ".token"):
        path.touch(0o600)
        token = path.read_text(errors="replace").strip() or secrets.token_urlsafe(16)
        path.write_text(token)
    return token


async def _serve(server: "Server", settings: PlaySettings, folder: Path) -> None:
    stop = asyncio.Event()
    with suppress(NotImplementedError):  # On Windows, Ctrl+C interrupts the loop itself.
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
    async with server.listening(settings.host, settings.port) as port:
        is_every_address = settings.host in ("0.0.0.0", "::")
        link = server.link(socket.gethostname() if is_every_address else settings.host, port)
        kept = (
            f"Results go to {folder / 'results.csv'}" if settings.study else f"Games go to {folder}"
        )
        print(f"Open {link}\n{kept}. Ctrl+C stops the server.", flush=True)
        await stop.wait()
