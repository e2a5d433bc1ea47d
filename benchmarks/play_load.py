"""Many people at once on one `rapport play` server: `python -m benchmarks.play_load`.

The server is a process of its own. Each player shows the belief, answers every frame with a random
key, and goes straight on to the next episode. Both processes' CPU time is reported, since on a
busy machine the rate also measures the other work.
"""

import argparse
import asyncio
import json
import random
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, field

import aiohttp
import numpy as np
import psutil

from benchmarks.measure import print_machine


@dataclass
class Log:
    """One player's steps."""

    gaps: list[float] = field(default_factory=list)
    """The seconds that each took by the server's clock: all but an episode's first."""
    steps: int = 0
    characters: int = 0


async def play(session: aiohttp.ClientSession, link: str, log: Log) -> None:
    await asyncio.sleep(random.random())
    async with session.ws_connect(f"{link}socket") as socket:
        await socket.send_json({"type": "belief", "on": True})
        await socket.send_json({"type": "start", "agent": 0})
        before = 0.0
        async for received in socket:
            frame, now = json.loads(received.data), time.perf_counter()
            if frame["view"] != "frame":
                continue
            log.steps += frame["step"] > 0
            log.characters += len(received.data)
            log.gaps += [now - before] * (frame["step"] > 1)
            before, legal = now, [each[0] for each in frame["buttons"] if each[3]]
            if frame["over"]:
                await socket.send_json({"type": "next"})
            elif legal:
                key = {"type": "act", "action": random.choice(legal), "frame": frame["frame"]}
                await socket.send_json(key)
    raise RuntimeError("The server closed a player's connection.")


async def measure(link: str, server: psutil.Process, players: int, seconds: float) -> None:
    logs = [Log() for _ in range(players)]
    connector = aiohttp.TCPConnector(limit=0)
    async with aiohttp.ClientSession(connector=connector) as session, asyncio.TaskGroup() as group:
        tasks = [group.create_task(play(session, link, log)) for log in logs]
        while not all(log.gaps for log in logs):  # Until all have joined.
            await asyncio.sleep(0.2)
        for log in logs:
            log.gaps, log.steps, log.characters = [], 0, 0
        clocks = (lambda: sum(server.cpu_times()[:2]), time.process_time, time.perf_counter)
        started = np.array([clock() for clock in clocks])
        await asyncio.sleep(seconds)
        server_cpu, own_cpu, wall = np.array([clock() for clock in clocks]) - started
        for task in tasks:
            task.cancel()
    steps, rates = sum(log.steps for log in logs), [1 / np.mean(log.gaps) for log in logs]
    gaps = 1000 * np.concatenate([log.gaps for log in logs])
    print(
        f"{players} players, {steps:,} steps in {wall:.1f} s; "
        f"load average {psutil.getloadavg()[0]:.1f}\n"
        f"steps a second within episodes: mean {np.mean(rates):.2f}, "
        f"slowest player {min(rates):.2f}\n"
        f"ms between steps: median {np.median(gaps):.0f}, 99th percentile "
        f"{np.percentile(gaps, 99):.0f}, longest {gaps.max():.0f}\n"
        f"server: {1000 * server_cpu / steps:.2f} CPU ms a step, "
        f"{server_cpu / wall:.0%} of a core, "
        f"{server.memory_info().rss / 1e6:.0f} MB; players: {own_cpu / wall:.0%} of a core\n"
        f"{sum(log.characters for log in logs) / steps:,.0f} bytes a step"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--agent", default="overcooked", help="Of a game in real time.")
    parser.add_argument("--players", type=int, default=50)
    parser.add_argument("--speed", default="8")
    parser.add_argument("--seconds", type=float, default=15)
    options = parser.parse_args()
    print_machine()
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "rapport", "play", options.agent, "--port", "0"]
        command += ["--speed", options.speed, "--out", folder]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
            try:
                assert server.stdout
                if not (words := server.stdout.readline().split()):
                    sys.exit(server.wait())
                process = psutil.Process(server.pid)
                asyncio.run(measure(words[-1], process, options.players, options.seconds))
            finally:
                server.terminate()


if __name__ == "__main__":
    main()
