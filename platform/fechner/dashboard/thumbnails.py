"""Small pictures for galleries."""

import base64
import io
from pathlib import Path

from django.conf import settings
from django.http import HttpResponse
from PIL import Image

from experiments.datasets.files import atomically

SIDE = 240
PICTURES_PER_PAGE = 48


def thumbnail(stored: Path) -> HttpResponse:
    """Of a file that is named by its content."""
    if not (cached := settings.PICTURE_CACHE / f"thumbnail-{stored.stem}.jpg").exists():
        with Image.open(stored) as image, atomically(cached) as scratch:
            image.draft("RGB", (SIDE, SIDE))
            (small := image.convert("RGB")).thumbnail((SIDE, SIDE))
            small.save(scratch, "JPEG", quality=88)
    return HttpResponse(cached.read_bytes(), "image/jpeg", headers={"Cache-Control": "private, max-age=600"})


def data_address(image: Image.Image) -> str:
    image.save(encoded := io.BytesIO(), "PNG", compress_level=1, icc_profile=None)
    return f"data:image/png;base64,{base64.b64encode(encoded.getvalue()).decode()}"
