"""A play server in a thread of the test's process, so that a test can look into its matches."""

import asyncio
import functools
import threading
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace

from evaluation.commands.play import PlaySettings, prepare
from evaluation.play.match import Partner
from learning import Trained
from tests.evaluation.agents import opinionated
from tests.tiny_games import LATENT

GAMES = {
    "Overcooked": "overcooked",
    "MPE": "mpe",
    "KuhnPoker": "kuhn",
    "OvercookedAI": {"horizon": 12, "both_seats": True, "obs_type": "features"},
    "Foraging": {"horizon": 10, "num_players": 3, "sight": 2},
    "LeducPoker": {"player_id": 1},
    "Hanabi": {},
}
"""A shipped agent, or the settings of an untrained one."""


@functools.cache
def partner(game):
    if isinstance(source := GAMES[game], str):
        return Partner(source, Trained.load(source))
    return Partner("untrained", opinionated(game, history_size=3, **LATENT, **source))


@contextmanager
def serving(*agents, new_visit=None, **flags):
    """On a free loopback port. `visits` lists those that it has had."""
    from evaluation.play.server import Server

    settings, visits, ready = PlaySettings.read(flags), [], Future()

    def watched(send, tasks):
        visits.append(new_visit(send, tasks))
        return visits[-1]

    async def serve():
        stop = asyncio.Event()
        async with server.listening("127.0.0.1", 0) as port:
            ready.set_result((port, asyncio.get_running_loop(), stop))
            await stop.wait()

    with ExitStack() as stack:
        new_visit = new_visit or prepare(settings, agents, stack)[0]
        server = Server(watched, settings.token)
        thread = threading.Thread(target=lambda: asyncio.run(serve()), daemon=True)
        thread.start()
        port, loop, stop = ready.result(30)
        try:
            root = f"http://127.0.0.1:{port}/"
            yield SimpleNamespace(link=server.link("127.0.0.1", port), root=root, visits=visits)
        finally:
            loop.call_soon_threadsafe(stop.set)
            thread.join(30)
