"""The ground: an endless plane, or a row of platforms whose heights are looked up.

A track is a list of edges along x, at which a gap and a platform begin in turn. They are measured
from the end of the starting platform, and repeat after the last.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from environment.common.arrays import Array, Rows, compiled, inlined, uniform
from environment.physics import import_mujoco

HALF_WIDTH = 2.5
"""Of every platform. The starting one is a square round the origin."""
PLATFORM_LENGTHS = (2.5, 6.0)
GAPS = 64
"""In a track, which is then about 300 m long."""
DROP_OVER_GAP = 2.0
CLEARANCE = 1.0
"""A gap is crossed once the torso is this far beyond it, and so the hind legs are over too."""
GROUND = "rapport_ground"
"""The name of the geom beneath the origin."""
OWN_GEOMS = (GROUND, "rapport_ground_ahead")
_PAIR_FIELDS = ("condim", "friction", "solref", "solreffriction", "solimp", "margin", "gap")
_HALF_SLAB, _HALF_DEPTH = 5.0, 0.5
_TOUCHES_ALL = {"contype": 2**31 - 1, "conaffinity": 2**31 - 1}


def add_ground(spec: Any, scene: str) -> None:
    """Only the nearest gap can be touched, so two slabs that follow the robot stand for all the
    platforms. One model then serves every track, and collisions cost the same on all."""
    kinds = import_mujoco().mjtGeom
    plane = {"name": GROUND, "type": kinds.mjGEOM_PLANE, "size": [0, 0, 1]}
    if scene == "file":
        spec.worldbody.add_geom(**plane, contype=0, conaffinity=0)  # Heights are measured from it.
        return
    floors = [geom for geom in spec.geoms if is_floor(geom.type)]
    for geom in floors:
        geom.pos = [0, 0, -1000]  # Deleting a scene's own floor would break what names it.
    _pair_with_ground(spec, {geom.name for geom in floors}, scene == "gaps")
    if scene == "flat":
        spec.worldbody.add_geom(**plane, **_TOUCHES_ALL)
        return
    size = [_HALF_SLAB, HALF_WIDTH, _HALF_DEPTH]
    for name, x in zip(OWN_GEOMS, (0, 4 * _HALF_SLAB), strict=True):
        slab = spec.worldbody.add_body(mocap=True, pos=[x, 0, -_HALF_DEPTH])
        slab.add_geom(name=name, type=kinds.mjGEOM_BOX, size=size, **_TOUCHES_ALL)


def is_floor(kind: Any) -> bool:
    """Whether a geom of this type gives way to the ground of `--scene flat` and `gaps`."""
    kinds = import_mujoco().mjtGeom
    return int(kind) in (int(kinds.mjGEOM_PLANE), int(kinds.mjGEOM_HFIELD))


def _pair_with_ground(spec: Any, floors: set[str], has_gaps: bool) -> None:
    """What a <pair> let touch the file's floor touches ours, with the same contact."""
    contacts = {}
    for pair in spec.pairs:
        names = {pair.geomname1, pair.geomname2}
        if names & floors and len(others := names - floors) == 1:
            contacts[others.pop()] = {field: getattr(pair, field) for field in _PAIR_FIELDS}
    for name, contact in contacts.items():
        for ground in OWN_GEOMS if has_gaps else [GROUND]:
            spec.add_pair(geomname1=name, geomname2=ground, **contact)


def grid(window: Sequence[float], counts: Sequence[int]) -> Array:
    """[points, 2] in the robot's frame, from back to front and, within that, right to left."""
    (near, far, side), (along, across) = window, counts

    def spread(low: float, high: float, count: int) -> Array:
        return np.linspace(low, high, count) if count > 1 else np.array([(low + high) / 2])

    return np.array([(x, y) for x in spread(near, far, along) for y in spread(-side, side, across)])


@compiled
def draw_tracks(tracks: Array, streams: Array, rows: Rows, widths: Array) -> None:
    """`tracks` is [environments, 2 * GAPS + 1], and `widths` [environments, 2] has each one's
    narrowest and widest gap."""
    for row in rows:
        narrowest, widest = widths[row, 0], widths[row, 1]
        for number in range(2 * GAPS):
            low, high = PLATFORM_LENGTHS if number % 2 else (narrowest, widest)
            length = low + (high - low) * uniform(streams, row)
            tracks[row, number + 1] = tracks[row, number] + length


@inlined
def stretch_at(track: Array, x: float) -> int:
    """The number of the last edge at or before x: even over a gap, and -1 before the first."""
    if x < HALF_WIDTH:
        return -1
    laps, rest = divmod(x - HALF_WIDTH, track[-1])
    return int(laps) * 2 * GAPS + int(np.searchsorted(track, rest, side="right")) - 1


@inlined
def edge(track: Array, number: int) -> float:
    """Its x. Edge -1 is the back of the starting platform, behind which there is no other."""
    if number < 0:
        return -HALF_WIDTH if number == -1 else -1000.0
    laps, rest = divmod(number, 2 * GAPS)
    return float(HALF_WIDTH + laps * track[-1] + track[rest])


@compiled
def follow(tracks: Array, rows: Rows, qpos: Array, mocap_pos: Array) -> Array:
    """Put the slabs on each side of the nearest gap, and return the number of gaps behind."""
    behind = np.zeros(len(rows), np.int64)
    for at, row in enumerate(rows):
        track, x = tracks[row], qpos[row, 0]
        gap = stretch_at(track, x)
        if gap % 2:
            gap += 1 if 2 * x > edge(track, gap) + edge(track, gap + 1) else -1
        mocap_pos[row, -2] = edge(track, gap) - _HALF_SLAB, 0.0, -_HALF_DEPTH
        mocap_pos[row, -1] = edge(track, gap + 1) + _HALF_SLAB, 0.0, -_HALF_DEPTH
        behind[at] = (stretch_at(track, x - CLEARANCE) + 1) // 2
    return behind


@compiled
def next_gaps(tracks: Array, rows: Rows, crossed: Array) -> tuple[Array, Array]:
    """[rows] each: the x at which the first gap that is not yet `crossed` starts, and its width."""
    starts, widths = np.empty(len(rows)), np.empty(len(rows))
    for at, row in enumerate(rows):
        starts[at] = edge(tracks[row], 2 * crossed[row])
        widths[at] = edge(tracks[row], 2 * crossed[row] + 1) - starts[at]
    return starts, widths


@compiled
def drops(tracks: Array, rows: Rows, qpos: Array, heading: Array, points: Array) -> Array:
    """[rows, points]: from each torso down to the ground, at the `points` turned by its
    `heading` [sine, cosine]."""
    found = np.empty((len(rows), len(points)), np.float32)
    for at, row in enumerate(rows):
        track, sine, cosine = tracks[row], heading[at, 0], heading[at, 1]
        stretch, start, end = 0, 0.0, 0.0
        for point in range(len(points)):
            x = qpos[row, 0] + cosine * points[point, 0] - sine * points[point, 1]
            y = qpos[row, 1] + sine * points[point, 0] + cosine * points[point, 1]
            if not start <= x < end:  # Neighbours mostly lie over the same stretch.
                stretch = stretch_at(track, x)
                start, end = edge(track, stretch), edge(track, stretch + 1)
            is_solid = stretch % 2 == 1 and x >= -HALF_WIDTH and abs(y) <= HALF_WIDTH
            found[at, point] = qpos[row, 2] if is_solid else DROP_OVER_GAP
    return found
