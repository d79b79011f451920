"""Tells a file's format, opens it with the right module, and names the file in every error."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path

from varseg.io._picture import Format
from varseg.io._source import FileFault, Source, check_size

NIFTI_SUFFIXES = (".nii", ".nii.gz")
TIFF_SUFFIXES = (".ome.tif", ".ome.tiff", ".tif", ".tiff", ".btf")
DICOM_SUFFIXES = (".dcm", ".dicom", ".ima")
VIDEO_SUFFIXES = (".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".mpg", ".mpeg", ".wmv", ".ogv")
BITMAP_SUFFIXES = (".png", ".jpg", ".jpeg", ".jfif", ".gif", ".bmp", ".webp", ".pgm", ".ppm")
SUFFIXES = NIFTI_SUFFIXES + TIFF_SUFFIXES + DICOM_SUFFIXES + VIDEO_SUFFIXES + BITMAP_SUFFIXES

SIGNATURES: dict[Format, tuple[bytes, ...]] = {
    "png": (b"\x89PNG",),
    "jpeg": (b"\xff\xd8\xff",),
    "gif": (b"GIF8",),
    "tiff": (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"),
}
# BMP, WebP and Netpbm. Pillow is offered nothing else: it hands PostScript to another program.
OTHER_BITMAPS = (b"BM", b"RIFF", b"P1", b"P2", b"P3", b"P4", b"P5", b"P6")
BY_SUFFIX: dict[Format, tuple[str, ...]] = {
    "nifti": NIFTI_SUFFIXES,
    "dicom": DICOM_SUFFIXES,
    "video": VIDEO_SUFFIXES,
}
OWN_MODULE = ("tiff", "dicom", "nifti", "video")
MEDICAL_EXTRA = ("pydicom", "nibabel")


def format_of(path: Path) -> Format:
    """By content where that tells, since files are often misnamed, or else by name."""
    with path.open("rb") as stream:
        head = stream.read(132)
    if not head:
        raise FileFault("is empty.")
    if head[128:] == b"DICM":  # First, as a DICOM's preamble may be a TIFF header.
        return "dicom"
    name = path.name.lower()
    found = [format for format, starts in SIGNATURES.items() if head.startswith(starts)]
    found += [format for format, suffixes in BY_SUFFIX.items() if name.endswith(suffixes)]
    if not found and not head.startswith(OTHER_BITMAPS):
        raise FileFault("is not an image, or not in a format that varseg reads.")
    return found[0] if found else "bitmap"


@contextmanager
def opened(path: Path) -> Iterator[Source]:
    format = format_of(path)
    module = import_module(f"varseg.io._{format if format in OWN_MODULE else 'bitmap'}")
    try:
        with module.open_source(path, format) as source:
            check_size(source.frame_size)
            yield source
    except (FileFault, MemoryError):
        raise
    except Exception as error:  # Decoders raise all sorts on bad bytes.
        cause = " ".join(str(error).split()) or type(error).__name__
        raise FileFault(f"is a truncated, damaged or unsupported {format} file: {cause}") from error


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Turns a fault into an error that starts with the file's name."""
    try:
        yield
    except FileFault as fault:
        raise ValueError(f"{path} {fault}") from fault
    except ModuleNotFoundError as error:
        if error.name not in MEDICAL_EXTRA:
            raise
        raise ValueError(f'{path} needs {error.name}: pip install "varseg[medical]"') from error
