"""What stands beside the game: the episode, the results so far, and the agent's belief."""

from itertools import accumulate

import numpy as np

from evaluation.render.belief import Belief
from evaluation.render.raster import shorten
from evaluation.render.recording import Moment, Recording
from evaluation.render.scene import (
    AGENT,
    BAD,
    FAINT,
    GOOD,
    INK,
    MUTED,
    PEER,
    Box,
    Scene,
    Sprite,
    Text,
    disc,
    signed,
    stroke,
)
from evaluation.results import PRIVILEGED

WIDTH = 310
_MOST_TILES, _MOST_BARS = 6, 9
_BAR_LEFT, _BAR_WIDTH = 172, 94
_ROOMY_ROW, _TIGHT_ROW = 27, 21
_CHART_HEIGHT = 44


def panel(recording: Recording, moment: Moment) -> Scene:
    """Its size is the same for every moment of a recording."""
    scene = Scene(WIDTH, 0)
    for part in panel_parts(recording, moment):
        _append(scene, part)
    return scene


def panel_parts(recording: Recording, moment: Moment) -> tuple[Scene, Scene, Scene]:
    """The results, the peers and the key, which a narrow page puts in another order."""
    key = _key(recording.painter.key) if recording.painter.key else Scene(WIDTH, 0)
    return _results(recording, moment), _peers(recording, moment), key


def explain(recording: Recording) -> list[str]:
    """A sentence for each kind of mark in the panel."""
    word, first = recording.painter.episode_word, recording.moments[0]
    if recording.episodes > _MOST_TILES:
        marks = [f"The blue line is the total return of the {word}s so far, and the grey one is 0."]
    else:
        marks = [f"Each tile is one {word}, with its return. The current one has a blue edge."]
        if any(ending.success is not None for ending in recording.endings):
            marks[0] += " ✓ is a success and ✗ a failure."
    if first.beliefs and recording.painter.belief_picture(first.beliefs, WIDTH):
        marks.append(recording.painter.belief_legend)
    elif first.beliefs:
        marks.append(
            "A bar is the probability that the agent's classifier gives to one kind of training "
            "peer. The orange row is the right answer, which the agent is not told."
        )
        if any(belief.truth is None for belief in first.beliefs):
            marks.append("“None of these” means that training had no peer of this kind.")
    return marks


def _results(recording: Recording, moment: Moment) -> Scene:
    scene, word = Scene(WIDTH, 0), recording.painter.episode_word
    title = f"{word.capitalize()} {moment.episode + 1} of {recording.episodes}"
    scene.add(Text(0, 20, title, 20, bold=True))
    scene.add(Text(0, 42, f"step {moment.step}", 13, MUTED))
    scene.add(Text(76, 42, f"return {signed(moment.total)}", 13, MUTED))
    if recording.is_privileged:
        badge = Text(WIDTH - 58, 42, PRIVILEGED, 11, "#7a4b00", anchor="middle")
        scene.add((Box(WIDTH - 116, 28, 116, 20, "#ffefc7", 10), badge))
    scene.height = 56
    results = _tiles if recording.episodes <= _MOST_TILES else _running_total
    _append(scene, results(recording, moment))
    return scene


def _peers(recording: Recording, moment: Moment) -> Scene:
    scene = Scene(WIDTH, 0)
    if peers := recording.painter.peers.peers:
        _append(scene, _heading("Its peers, in truth" if len(peers) > 1 else "Its peer, in truth"))
        name = Scene(WIDTH, 20)
        name.add(
            Text(0, 14, shorten(recording.painter.peers.name, WIDTH, 13, True), 13, PEER, True)
        )
        _append(scene, name)
    if moment.beliefs:
        _append(scene, _heading("What the agent believes"))
        if picture := recording.painter.belief_picture(moment.beliefs, WIDTH):
            _append(scene, picture)
        else:
            row = _ROOMY_ROW if len(moment.beliefs) == 1 else _TIGHT_ROW
            for belief in moment.beliefs:
                _append(scene, _bars(recording, belief, row))
    return scene


def _append(scene: Scene, part: Scene) -> None:
    scene.include(part, 0, scene.height)
    scene.height += part.height


def _heading(text: str) -> Scene:
    scene = Scene(WIDTH, 34)
    scene.add((Box(0, 10, WIDTH, 1, FAINT), Text(0, 30, text.upper(), 10.5, MUTED, True)))
    return scene


def _key(entries: tuple[tuple[Sprite, str], ...]) -> Scene:
    scene = Scene(WIDTH, 50)
    scene.add(Box(0, 6, WIDTH, 1, FAINT))
    for number, (mark, meaning) in enumerate(entries):
        scene.add(mark, 12 + 98 * number, 31, scale=0.7)
        scene.add(Text(29, 36, meaning, 12, MUTED), 98 * number)
    return scene


def _tiles(recording: Recording, moment: Moment) -> Scene:
    scene, pitch = Scene(WIDTH, 48), (WIDTH + 6) / max(recording.episodes, 4)
    width, finished = pitch - 6, moment.episode + moment.ends_episode
    for episode in range(recording.episodes):
        fill, colour, mark, total = "#f4f5f8", MUTED, str(episode + 1), ""
        if episode < finished:
            ending = recording.endings[episode]
            total = signed(ending.total)
            if ending.success is not None:
                fill, colour, mark = (
                    ("#dff5e9", GOOD, "✓") if ending.success else ("#fdeaea", BAD, "✗")
                )
        edge = AGENT if episode == moment.episode else None
        tile = (
            Box(1, 1, width - 2, 44, fill, 7, edge, 1.5),
            Text(width / 2, 19 if total else 28, mark, 13, colour, True, "middle"),
            Text(width / 2, 36, total, 11, INK, anchor="middle"),
        )
        scene.add(tile, episode * pitch)
    return scene


def _running_total(recording: Recording, moment: Moment) -> Scene:
    totals = np.array([0, *accumulate(ending.total for ending in recording.endings)])
    heights = 4 + _CHART_HEIGHT * (totals.max() - totals) / (np.ptp(totals) or 1)
    finished, width = moment.episode + moment.ends_episode, WIDTH - 80
    points = [
        (4 + width * episode / recording.episodes, height)
        for episode, height in enumerate(heights[: finished + 1].tolist())
    ]
    scene = Scene(WIDTH, _CHART_HEIGHT + 8)
    scene.add(Box(4, points[0][1], width, 1, FAINT))
    scene.add((stroke(AGENT, 1.6, points[0], *points), disc(*points[-1], 3, AGENT)))
    scene.add(Text(WIDTH, 26, signed(float(totals[finished])), 17, INK, True, "end"))
    scene.add(Text(WIDTH, 42, "in all", 11, MUTED, anchor="end"))
    return scene


def _bars(recording: Recording, belief: Belief, pitch: int) -> Scene:
    shown = list(range(len(belief.names)))
    if len(shown) > _MOST_BARS:
        # The likeliest, with the right answer always among them.
        shown.sort(key=lambda index: (index != belief.truth, -belief.chances[index]))
        shown = sorted(shown[:_MOST_BARS], key=lambda index: -belief.chances[index])
    scene = Scene(WIDTH, 26 + pitch * len(shown))
    is_new = belief.truth is None
    title = shorten(recording.peer_titles[belief.seat], WIDTH - 110 * is_new, 12, True)
    scene.add(Text(0, 15, title, 12, bold=True))
    if is_new:
        scene.add(Text(WIDTH, 15, "none of these", 11, PEER, anchor="end"))
    for row, index in enumerate(shown):
        y, is_true = 23 + pitch // 2 + pitch * row, index == belief.truth
        if is_true:
            scene.add(Box(0, 1 - pitch / 2, WIDTH, pitch - 2, "#fff0e4", 5), 0, y)
        if icon := recording.painter.icon(belief.names[index]):
            scene.add(icon, 21, y)
        left, chance = 44 if icon else 5, float(belief.chances[index])
        name = shorten(belief.names[index], _BAR_LEFT - left - 4, 12)
        scene.add((Text(left, 4, name, 12), Box(_BAR_LEFT, -5, _BAR_WIDTH, 10, FAINT, 3)), 0, y)
        if length := round(_BAR_WIDTH * chance):
            scene.add(Box(_BAR_LEFT, -5, length, 10, PEER if is_true else AGENT, 3), 0, y)
        scene.add(Text(WIDTH - 3, 4, f"{chance:.0%}", 11, MUTED, anchor="end"), 0, y)
    return scene
