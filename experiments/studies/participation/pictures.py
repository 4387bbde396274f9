"""Drawing pictures on the server, so that the clean image never reaches a browser and the pixels are on record."""

import io
import sys
from contextlib import suppress

import numpy as np
from django.conf import settings
from PIL import Image, ImageDraw, ImageFont

from experiments.datasets.files import atomically
from experiments.datasets.pictures import as_shown
from experiments.datasets.sections import fingerprint
from experiments.hosting.images import fetch_image
from experiments.studies.adaptive import staircase
from experiments.studies.participation.screens import Storyboard
from experiments.studies.participation.tokens import Bearer, session_of
from experiments.studies.performance import Sheet
from experiments.studies.trials import Picture

NOISE_CONTRAST = 0.25


def recipes_of(bearer: Bearer) -> tuple[str, ...]:
    """By picture number. They are interned strings, so that thousands of sessions cost little memory."""
    session = session_of(bearer)
    sheet = Sheet(session)
    pictures = Storyboard(session, sheet.trials[: staircase.decided(sheet)]).pictures
    return tuple(sys.intern(" ".join(map(str, (session.task.stimulus_px, *picture)))) for picture in pictures)


def png_of(recipe: str) -> bytes:
    cached = settings.PICTURE_CACHE / f"{fingerprint(recipe)}.png"
    with suppress(FileNotFoundError):
        return cached.read_bytes()
    size, kind, source, perturbation, level = recipe.split(" ")
    encoded = io.BytesIO()
    image = draw(Picture(kind, source, perturbation, float(level)), int(size))  # type: ignore[arg-type]
    # Without the colour profile, browsers show the values that models get.
    image.save(encoded, "PNG", compress_level=3, icc_profile=None)
    with suppress(OSError), atomically(cached) as scratch:  # a full disk need not stop a participant
        scratch.write_bytes(encoded.getvalue())
    return encoded.getvalue()


def draw(picture: Picture, size: int) -> Image.Image:
    """At most `size` pixels on a side. A picture always comes out the same, noise included."""
    if picture.kind == "noise":
        return _pink_noise(size, int(picture.source))
    if picture.kind == "digits":
        image = Image.new("L", (480, 96), "white")
        ImageDraw.Draw(image).text((240, 48), picture.source, "black", ImageFont.load_default(56), "mm")
        return image
    return as_shown(fetch_image(picture.source), size, picture.perturbation, picture.level)


def _pink_noise(size: int, seed: int) -> Image.Image:
    """Amplitude falls as 1/f, as in natural images, which is why it masks them."""
    spectrum = np.fft.rfft2(np.random.default_rng(seed).standard_normal((size, size)))
    frequency = np.hypot(np.fft.fftfreq(size)[:, None], np.fft.rfftfreq(size))
    frequency[0, 0] = np.inf
    noise = np.fft.irfft2(spectrum / frequency, (size, size))
    return Image.fromarray((255 * (0.5 + NOISE_CONTRAST * noise / noise.std()).clip(0, 1)).astype(np.uint8))
