"""Frames as a GIF, with one set of colours for them all."""

import io
from collections.abc import Iterable, Sequence

import numpy as np
from PIL import Image

from environment.common.arrays import Array

_COLOURS, _EXACT = 255, 48
"""One of a GIF's 256 is left for transparency."""
_PLACES = np.array([1 << 16, 1 << 8, 1], np.int32)


def encode_gif(
    frames: Iterable[Image.Image], milliseconds: Sequence[float], samples: Iterable[Image.Image]
) -> bytes:
    """The colours come from `samples`. With no dithering, a frame stores only what changed."""
    palette = _Palette(np.vstack([np.asarray(sample) for sample in samples]))
    indexed, buffer = map(palette.apply, frames), io.BytesIO()
    options = {"duration": milliseconds, "loop": 0, "optimize": True}
    next(indexed).save(buffer, "GIF", save_all=True, append_images=indexed, **options)
    return buffer.getvalue()


class _Palette:
    """Pillow matches pixels to a palette only roughly, which turns white grey; this is exact."""

    def __init__(self, samples: Array) -> None:
        """The commonest colours of `samples` [height, width, 3] are kept as they are."""
        found = sorted(Image.fromarray(samples).getcolors(samples.size) or [], reverse=True)
        counts, colours = np.array([n for n, _ in found]), np.array([colour for _, colour in found])
        # By the root of their area, so that small things keep their colours too.
        weighted = np.repeat(colours, np.sqrt(counts).astype(int), 0)[None].astype(np.uint8)
        rest = Image.fromarray(weighted).quantize(_COLOURS - _EXACT, kmeans=2).getpalette() or []
        self._colours = np.unique(np.vstack([colours[:_EXACT], np.reshape(rest, (-1, 3))]), axis=0)
        self._nearest = np.full(1 << 24, _COLOURS, np.uint8)

    def apply(self, frame: Image.Image) -> Image.Image:
        codes = np.asarray(frame) @ _PLACES
        new = np.unique(codes[self._nearest[codes] == _COLOURS])
        closeness = 2 * (new[:, None] // _PLACES % 256) @ self._colours.T
        self._nearest[new] = (closeness - (self._colours**2).sum(1)).argmax(1)
        indexed = Image.fromarray(self._nearest[codes])
        indexed.putpalette(self._colours.ravel().tolist())
        return indexed
