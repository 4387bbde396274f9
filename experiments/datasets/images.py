"""Taking images in from a folder or zip, into a store where each is named by its content."""

import hashlib
import io
import mimetypes
import os
import shutil
import tempfile
import unicodedata
import zipfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import numpy as np
from PIL import ExifTags, Image, ImageOps

from experiments.datasets.errors import InputError, first_few
from experiments.datasets.files import atomically
from experiments.datasets.progress import Progress
from experiments.datasets.sheets import reading

ENDINGS = {".png", ".jpg", ".jpeg", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".ppm", ".pgm"}
FORMATS = ["PNG", "JPEG", "BMP", "GIF", "TIFF", "WEBP", "PPM"]
# Results, or FECHNER_HOME, may lie among the stimuli. Their copies of the images are no new class.
OUR_OWN_FOLDERS = ({"SHA256SUMS", "stimuli.jsonl"}, {"secret-key"})
UTF8_FLAG = 0x800
MAX_IMAGES = 2_000_000
MAX_IMAGE_BYTES = 200 * 10**6
MAX_IMAGE_PIXELS = 80 * 10**6
MAX_TOTAL_BYTES = 200 * 10**9


class SourceImage(NamedTuple):
    path: str
    size: int
    read: Callable[[], bytes]


@contextmanager
def open_images(source: Path) -> Iterator[dict[str, SourceImage]]:
    """The images in a folder or zip, by their path inside it, in sorted order."""
    if source.is_dir():
        yield _checked(source, _folder_files(source))
        return
    try:
        archive = zipfile.ZipFile(source)
    except (zipfile.BadZipFile, OSError):
        raise InputError(f"{source}: this is neither a folder nor a readable zip file") from None
    with archive, ExitStack() as inner_archives:
        yield _checked(source, _archive_files(source, archive, "", inner_archives))


def _archive_files(source: Path, archive: zipfile.ZipFile, folder: str, opened: ExitStack) -> Iterator[SourceImage]:
    """A zip inside the zip counts as a folder of its name. Deeper ones are refused."""
    if sum(member.file_size for member in archive.infolist()) > MAX_TOTAL_BYTES // (20 if folder else 1):
        raise InputError(
            f"{source}: unpacks to over the limit of {MAX_TOTAL_BYTES // 10**9} GB, or a twentieth in an inner zip"
        )
    for member in archive.infolist():
        path = folder + _member_name(member).replace("\\", "/")
        if not path.lower().endswith(".zip") or _is_hidden(PurePosixPath(path)):
            yield SourceImage(path, member.file_size, partial(archive.read, member))
            continue
        if folder:
            raise InputError(f"{source}: {path!r} is a zip in a zip in a zip; unpack it first")
        unpacked = opened.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        with reading(f"{source}: {path}"), archive.open(member) as packed:
            shutil.copyfileobj(packed, unpacked)
            inner = opened.enter_context(zipfile.ZipFile(unpacked))
        yield from _archive_files(source, inner, f"{path[:-4]}/", opened)


def _member_name(member: zipfile.ZipInfo) -> str:
    """macOS writes UTF-8 names without the flag that says so, and they would come out garbled."""
    with suppress(UnicodeError):
        if not member.flag_bits & UTF8_FLAG:
            return member.filename.encode("cp437").decode()
    return member.filename


def _is_hidden(path: PurePosixPath) -> bool:
    return any(part.startswith((".", "__MACOSX")) for part in path.parts)


def _folder_files(folder: Path) -> Iterator[SourceImage]:
    for parent, children, names in os.walk(folder, followlinks=True):
        here = Path(parent)
        if here != folder and any(marks.issubset(names) for marks in OUR_OWN_FOLDERS):
            children.clear()
            continue
        # A link to a folder above would be followed for ever.
        children[:] = [name for name in children if not here.resolve().is_relative_to((here / name).resolve())]
        for file in (here / name for name in names):
            size = file.stat().st_size if file.exists() else 0
            yield SourceImage(file.relative_to(folder).as_posix(), size, file.read_bytes)


def _checked(source: Path, files: Iterator[SourceImage]) -> dict[str, SourceImage]:
    images: dict[str, SourceImage] = {}
    total_bytes = 0
    for file in files:
        path = PurePosixPath(unicodedata.normalize("NFC", file.path))
        if path.is_absolute() or ".." in path.parts:
            raise InputError(f"{source}: {file.path!r} points outside the archive")
        if path.suffix.lower() not in ENDINGS or _is_hidden(path) or file.path.endswith("/"):
            continue
        if str(path) in images:
            raise InputError(f"{source}: there are two images named {str(path)!r}")
        if file.size > MAX_IMAGE_BYTES:
            raise InputError(f"{source}: {file.path!r} is over the limit of {MAX_IMAGE_BYTES // 10**6} MB")
        images[str(path)] = file
        total_bytes += file.size
        if len(images) > MAX_IMAGES or total_bytes > MAX_TOTAL_BYTES:
            raise InputError(f"{source}: over the limit of {MAX_IMAGES:,} images or {MAX_TOTAL_BYTES // 10**9} GB")
    if not images:
        raise InputError(f"{source}: holds no images (looked for {', '.join(sorted(ENDINGS))})")
    return dict(sorted(images.items()))


def of_other_formats(archive: Path) -> list[str]:
    """Pictures in a zip that are passed over, such as HEIC or SVG."""
    with zipfile.ZipFile(archive) as opened:
        paths = [path for path in map(PurePosixPath, opened.namelist()) if path.suffix.lower() not in ENDINGS]
    return [str(p) for p in paths if not _is_hidden(p) and (mimetypes.guess_type(p.name)[0] or "").startswith("image/")]


def store_images(
    source: Path, images: Sequence[SourceImage], store: Path, progress: Progress, tolerated: list[str] | None = None
) -> list[str]:
    """Decode and store every image, and return the stored names.

    A damaged image is an error, unless there is a list for those. It is then described there, and its name is empty.
    """
    damaged = [] if tolerated is None else tolerated

    def take(image: SourceImage) -> str:
        try:
            content, ending = _plain_image(image.read())
        except Exception as error:  # Pillow and zipfile raise a dozen kinds
            reason = "not an image" if isinstance(error, Image.UnidentifiedImageError) else error
            damaged.append(f"{image.path!r} ({reason})")
            return ""
        name = hashlib.sha256(content).hexdigest() + ending
        try:
            os.utime(store / name)  # where the store is a cache, this keeps it there
        except FileNotFoundError:
            with atomically(store / name) as scratch:
                scratch.write_bytes(content)
        return name

    names = []
    with ThreadPoolExecutor(min(8, os.cpu_count() or 1)) as pool:
        for name in pool.map(take, images):
            names.append(name)
            progress(f"Reading {source.name}", len(names), len(images))
    if damaged and tolerated is None:
        raise InputError(f"{source}: cannot read {first_few(sorted(damaged))}; repair or remove those")
    return names


def _plain_image(content: bytes) -> tuple[bytes, str]:
    """The file as an upright, opaque, 8-bit PNG or JPEG, which all programs decode alike."""
    image = Image.open(io.BytesIO(content), formats=FORMATS)
    if image.width * image.height > MAX_IMAGE_PIXELS:
        raise ValueError(f"over the limit of {MAX_IMAGE_PIXELS // 10**6} megapixels")
    image.load()
    upright = image.getexif().get(ExifTags.Base.Orientation, 1) == 1
    if upright and image.mode in ("1", "L", "P", "RGB") and not image.has_transparency_data:
        if image.format == "PNG":
            return content, ".png"
        if image.format == "JPEG":
            return content, ".jpg"

    plain = ImageOps.exif_transpose(image)
    if plain.mode.startswith("I"):  # Pillow would clip 16 bits, not scale them
        plain = Image.fromarray((np.asarray(plain).clip(0, 65535) >> 8).astype(np.uint8))
    elif plain.mode == "F":
        raise ValueError("floating-point pixels have no fixed range; save it with 8 or 16 bits")
    elif plain.has_transparency_data:
        plain = Image.alpha_composite(Image.new("RGBA", plain.size, "white"), plain.convert("RGBA"))
    encoded = io.BytesIO()
    plain.convert("L" if plain.mode == "L" else "RGB").save(encoded, "PNG", compress_level=3, icc_profile=None)
    return encoded.getvalue(), ".png"
