"""The play server's guards, and studies, through a client that is not a browser."""

import asyncio
import csv
import json
import subprocess
import sys
import time

import pytest

from environment import UserError
from environment.saved_games import SavedGame
from evaluation.commands.play import PlaySettings, choose_token
from evaluation.play.study import LONGEST_ANSWER, MOST_QUESTIONS, Study, StudyFile, load_study
from rapport.cli import main
from tests.evaluation.serving import partner, serving
from tests.test_docs import ROOT

aiohttp = pytest.importorskip("aiohttp", reason="aiohttp is not installed")
from evaluation.play import server as guards  # noqa: E402

STUDY = """
consent: We keep your moves.
agents: {secret-one: kuhn, secret-two: kuhn}
episodes: 2
speed: 0
questions:
  - {name: fun, text: It was fun., scale: 5}
  - {name: comment, text: Anything else?}
"""


@pytest.fixture
def study(tmp_path):
    (tmp_path / "study.yaml").write_text(STUDY)
    return {"study": str(tmp_path / "study.yaml"), "out": str(tmp_path / "out")}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with serving("kuhn", "overcooked", out=str(tmp_path_factory.mktemp("play")), speed=0) as served:
        yield served


def talk(conversation):
    async def run():
        async with aiohttp.ClientSession() as session, asyncio.timeout(60):
            return await conversation(session)

    return asyncio.run(run())


class Client:
    @classmethod
    async def connect(cls, session, root):
        client = cls()
        client.socket, client.heard = await session.ws_connect(f"{root}socket"), []
        return client

    async def say(self, type, **fields):
        await self.socket.send_json({"type": type, **fields})

    async def until(self, *views):
        while True:
            self.heard.append(await self.socket.receive_json())
            if self.heard[-1]["view"] in views:
                return self.heard[-1]

    async def play(self, episodes):
        """Always bet. This returns at the sight of the last episode's end."""
        while not ((frame := await self.until("frame"))["over"] and frame["episode"] == episodes):
            if frame["over"]:
                await self.say("next")
            elif frame["buttons"][1][3]:
                await self.say("act", action=1, frame=frame["frame"])
        return frame

    async def enrol(self, name):
        await self.say("consent", name=name)
        return (await self.until("enrolled"))["key"]

    async def ending(self):
        while (message := await self.socket.receive()).type.name in ("TEXT", "PONG"):
            pass
        return message.data, message.extra


def results(study):
    with open(f"{study['out']}/results.csv", newline="", encoding="utf-8") as file:  # noqa: PTH123
        return list(csv.DictReader(file))


@pytest.mark.parametrize(
    ("messages", "code", "reason"),
    [
        (["{"], 1008, "malformed"),
        ([b"\x00"], 1008, "malformed"),
        (["[" * 5000], 1008, "malformed"),
        (['{"type": "act", "action": -1}'], 1008, "malformed"),
        (['{"type": "act", "action": true}'], 1008, "malformed"),
        (['{"type": "hello", "key": "\\ud800"}'], 1008, "malformed"),
        (['{"type": "act", "action": 2}'], 1008, "no such action"),
        (['{"type": "start", "agent": 2}'], 1008, "no sense"),
        (['{"type": "consent", "name": "x"}'], 1008, "no sense"),
        ([" " * (guards.LONGEST_MESSAGE + 1)], 1009, ""),
        (['{"type": "next"}'] * 2 * guards.BURST, 1008, "Too many"),
        (['{"type": "start", "agent": 0}'] * 30, 1008, "Too many"),
    ],
    ids=lambda value: f"{value!s:.30}",
)
def test_a_bad_message_ends_that_connection_alone(messages, code, reason, server):
    async def conversation(session):
        good, bad = [await Client.connect(session, server.root) for _ in range(2)]
        for client in (good, bad):
            await client.say("start", agent=0)
        await bad.until("frame")
        for message in messages:
            send = bad.socket.send_str if isinstance(message, str) else bad.socket.send_bytes
            await send(message)
        return await asyncio.gather(bad.ending(), good.play(3))

    (closed_with, why), frame = talk(conversation)
    assert closed_with == code and reason in why and len(frame["scores"]) == 3


def test_the_longest_answers_are_not_too_long():
    answers = ["\U0001f600" * LONGEST_ANSWER] * MOST_QUESTIONS
    assert len(json.dumps(answers, ensure_ascii=False).encode()) + 99 < guards.LONGEST_MESSAGE


def status(link, **headers):
    async def conversation(session):
        async with session.get(link, headers=headers) as response:
            return response.status

    return talk(conversation)


def test_without_a_token_only_its_own_page_is_served(server):
    assert status(server.root) == status(server.root, Host="localhost:1") == 200
    for path in ("", "socket"):
        assert status(server.root + path, Host="other.test") == 403
        assert status(server.root + path, Origin="http://other.test") == 403
    assert status(f"{server.root}games/") == 404


def test_a_full_server_turns_newcomers_away(server, monkeypatch):
    monkeypatch.setattr(guards, "MOST_CONNECTIONS", 0)
    assert status(f"{server.root}socket") == 503


def test_a_token_is_needed_for_the_page_and_the_socket(tmp_path):
    async def menu(session):
        async with session.ws_connect(served.link.replace("?", "socket?")) as socket:
            await socket.send_json({"type": "hello"})
            return await socket.receive_json()

    with serving("kuhn", out=str(tmp_path), token="a long & secret wörd") as served:
        assert status(served.link) == 200 and talk(menu)["agents"] == [["kuhn", "KuhnPoker"]]
        for path in ("", "socket", "?token=", "socket?token=é", "?token=a"):
            assert status(served.root + path) == 403


def test_another_address_gets_a_token_that_lasts(tmp_path, monkeypatch):
    async def listen():
        async with guards.Server(None).listening("127.0.0.1", 0):
            pass

    assert choose_token(PlaySettings(), tmp_path) is None
    first, again = (choose_token(PlaySettings(host="0.0.0.0"), tmp_path) for _ in range(2))
    assert first == again and len(first) > 20
    monkeypatch.setattr(guards, "is_loopback", lambda _: False)
    with pytest.raises(UserError, match="needs a token"):
        asyncio.run(listen())


def test_the_clock_starts_with_a_key_and_keeps_the_speed(tmp_path):
    async def conversation(session):
        client = await Client.connect(session, served.root)
        await client.say("start", agent=0)
        await client.until("frame")
        with pytest.raises(TimeoutError):
            await client.socket.receive(timeout=0.15)
        started = time.perf_counter()
        await client.say("act", action=1)
        while (await client.until("frame"))["step"] < 11:
            pass
        return time.perf_counter() - started

    with serving("overcooked", out=str(tmp_path), speed=40) as served:
        assert 0.24 < talk(conversation) < 3.9  # At the default speed it would take 4 s.
    (saved,) = map(SavedGame.read, tmp_path.glob("games/*"))
    assert [move.actions[1] for move in saved.moves[:11]] == [1] + [0] * 10


def test_participants_play_at_once_blind_and_fill_one_table(study):
    async def take_part(session, name):
        client, totals = await Client.connect(session, served.root), []
        await client.say("belief", on=True)
        await client.enrol(name)
        for _ in range(2):
            totals.append((await client.play(2))["total"])
            await client.say("next")
            await client.until("questions")
            await client.say("answers", answers=[4, '=1+1,"\n名'])
        await client.until("thanks")
        assert not any(word in json.dumps(client.heard) for word in ("secret", "kuhn", "seed"))
        assert not any(each.get("belief") or each.get("hasBelief") for each in client.heard)
        return totals

    names = ["<b>=x", "=x", "same", "same"]
    with serving(**study) as served:
        totals = talk(lambda session: asyncio.gather(*(take_part(session, n) for n in names)))
    rows = results(study)
    assert sorted(row["name"] for row in rows[::2]) == ["'=x", "<b>=x", "same", "same"]
    assert {(row["fun"], row["comment"]) for row in rows} == {("4", "'=1+1,\"\n名")}
    assert [float(row["score"]) for row in rows if row["name"] == "<b>=x"] == totals[0]
    for first, second in zip(rows[::2], rows[1::2]):
        assert {first["agent"], second["agent"]} == {"secret-one", "secret-two"}
    for row in rows:
        saved = SavedGame.read(ROOT / study["out"] / row["file"])
        assert saved.scores() == [float(row["score_1"]), float(row["score_2"])]
        assert (saved.header.agent, float(row["agent_score"])) == (
            row["agent"],
            -sum(saved.scores()),
        )


def test_the_order_is_drawn_for_each_participant(tmp_path):
    file = StudyFile(consent="Yes?", agents={"a": "kuhn", "b": "kuhn"})
    study = Study(file, dict.fromkeys("ab", partner("KuhnPoker")), tmp_path)
    assert {study.enrol("x").rounds[0].agent for _ in range(30)} == {"a", "b"}


def test_a_study_takes_no_moves_before_consent_and_no_strange_answers(study):
    async def conversation(session):
        early, first, second, late = [await Client.connect(session, served.root) for _ in range(4)]
        await early.say("start", agent=0)
        assert "no sense" in (await early.ending())[1]
        key = await first.enrol("x")
        await late.say("hello")
        assert "all the participants" in (await late.ending())[1]
        await second.say("hello", key=key)
        assert "another tab" in (await first.ending())[1]
        await second.play(2)
        await second.say("next")
        await second.until("questions")
        await second.say("answers", answers=[6, ""])
        assert "do not fit" in (await second.ending())[1]

    (ROOT / study["study"]).write_text(STUDY + "participants: 1")
    with serving(**study) as served:
        talk(conversation)
    assert [(row["attempts"], row["fun"]) for row in results(study)] == [("2", "")]


@pytest.mark.slow
def test_a_killed_server_loses_no_finished_round(study):
    async def before(session):
        client = await Client.connect(session, root)
        key, frame = await client.enrol("x"), await client.play(2)
        process.kill()
        return key, frame["total"]

    async def after(session):
        client = await Client.connect(session, served.root)
        await client.say("hello", key=key)
        assert (await client.until("questions", "game"))["view"] == "questions"
        await client.say("answers", answers=[2, ""])
        assert (await client.until("game"))["title"] == "Round 2 of 2"

    line = [sys.executable, "-m", "rapport", "play", "--port=0"]
    line += [f"--{flag}={value}" for flag, value in study.items()]
    with subprocess.Popen(line, stdout=subprocess.PIPE, text=True, cwd=ROOT) as process:
        try:
            root = process.stdout.readline().split()[-1]
            assert root.startswith("http://127.0.0.1:") and main(line[3:]) == 2  # It is taken.
            key, total = talk(before)
        finally:
            process.kill()
    assert [(float(row["score"]), row["fun"]) for row in results(study)] == [(total, "")]
    with serving(**study) as served:
        talk(after)
    assert [(float(row["score"]), row["fun"]) for row in results(study)] == [(total, "2")]
    (ROOT / study["study"]).write_text(STUDY.replace("episodes: 2", "episodes: 3"))
    with pytest.raises(UserError, match="other episodes"), serving(**study):
        pass


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("consent: We keep your moves.", "", "consent: is missing"),
        ("episodes", "episode", "Did you mean episodes"),
        ("name: fun", "name: score", "column score"),
        ("name: fun", "name: comment", "two questions are named comment"),
        ("scale: 5", "low: bad", "need a scale"),
        ("scale: 5", "choices: yes or no", "two or more different ones, in brackets"),
        ("scale: 5", "choices: [yes, yes]", "two or more different ones"),
        ("scale: 5", "choices: [None, Some]", 'choices: None means "unset"'),
        ("scale: 5", "scale: 5, low: None", 'low: None means "unset"'),
        ("{secret-one: kuhn, secret-two: kuhn}", "[kuhn, kuhn]", "two names"),
        ("secret-one: kuhn", "secret-one: gone", "gone"),
    ],
)
def test_a_faulty_study_file_is_refused(old, new, message, study, capsys):
    (ROOT / study["study"]).write_text(STUDY.replace(old, new))
    assert main(["play", "--study", study["study"], "--out", study["out"]]) == 2
    assert message in capsys.readouterr().err and not (ROOT / study["out"]).exists()


def test_a_taken_port_is_the_users_mistake(server, tmp_path, capsys):
    port = server.root.rstrip("/").rpartition(":")[2]
    assert main(["play", "kuhn", "--port", port, "--out", str(tmp_path)]) == 2
    assert "Cannot listen on" in capsys.readouterr().err


def test_the_example_study_reads():
    file, partners = load_study(ROOT / "examples/studies/people.yaml")
    assert len(partners) == 2 and file.questions[1].options == ("yes", "no", "not sure")
