"""Finds images in folders, and pairs them with masks by name."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable
from os import PathLike
from pathlib import Path

from varseg.io._formats import SUFFIXES, format_of

MASK_WORDS = (
    r"(?:masks?|msk|seg|segmentations?|labels?|lbl|annotations?|gt|truth|ground[-_ ]?truth"
    r"|manual\d?|pred|predictions?)"
)
IMAGE_WORDS = r"(?:images?|img|im|raw|orig|original|training|test)"


def _affixes(words: str) -> re.Pattern[str]:
    """Such words at either end of a name, set off by punctuation or a digit."""
    return re.compile(rf"^{words}(?:[-_. ]+|(?=\d))|(?:(?:[-_. ]+|(?<=\d)){words})+$")


MASK_AFFIXES, IMAGE_AFFIXES = _affixes(MASK_WORDS), _affixes(IMAGE_WORDS)


def stem(path: str | PathLike[str]) -> str:
    """A file's name without its suffix.

    The digits that end an unsuffixed DICOM's name, such as ``1.2.840.17``, are kept.

    Examples
    --------
    >>> stem("scans/brain.v2.nii.gz"), stem("Cells.OME.TIF"), stem("IM.0017")
    ('brain.v2', 'Cells', 'IM.0017')
    """
    path = Path(path)
    suffix = next((each for each in SUFFIXES if path.name.lower().endswith(each)), path.suffix)
    return path.name if suffix[1:].isdigit() else path.name[: len(path.name) - len(suffix)]


def find_images(folder: str | PathLike[str]) -> list[Path]:
    """The images, stacks and videos directly in a folder, with 2 sorted before 10.

    Files are told by suffix, in any letter case, and DICOM files also by content. Hidden files
    are left out.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     for name in ["eye10.png", "Eye2.JPG", "._eye10.png", "Thumbs.db"]:
    ...         pathlib.Path(folder, name).touch()
    ...     [path.name for path in find_images(folder)]
    ['Eye2.JPG', 'eye10.png']
    """
    return sorted(filter(_is_image, Path(folder).iterdir()), key=_natural_order)


def pair_masks(
    image_paths: Iterable[str | PathLike[str]], mask_paths: Iterable[str | PathLike[str]]
) -> list[tuple[Path, Path]]:
    """Match images and masks by name, whatever their suffixes, letter case and mask words.

    Parameters
    ----------
    image_paths, mask_paths : iterables of paths
        A file in both, as when one folder holds everything, is a mask if its name says so.

    Returns
    -------
    list of (image, mask)
        In the order of the images. Files without a partner are left out.

    Raises
    ------
    ValueError
        If a file has two possible partners, or none has any.

    Examples
    --------
    >>> [(image, mask)] = pair_masks(["Eye1.jpg", "Eye2.jpg"], ["eye2_mask.png"])
    >>> image.name, mask.name
    ('Eye2.jpg', 'eye2_mask.png')
    """
    images, masks = ({Path(p).resolve(): Path(p) for p in ps} for ps in (image_paths, mask_paths))
    for file in images.keys() & masks.keys():
        del (images if _name(masks[file]) != _subject(masks[file]) else masks)[file]
    partners: dict[Path, Path] = {}
    for key in (_subject, _bare_subject):
        taken = set(partners.values())
        free_masks = _grouped((mask for mask in masks.values() if mask not in taken), key)
        free_images = _grouped((image for image in images.values() if image not in partners), key)
        for name, group in free_images.items():
            if found := free_masks.get(name):
                if len(group) > 1 or len(found) > 1:
                    raise ValueError(
                        f"Cannot tell which mask goes with which image: {_listed(found)} for "
                        f"{_listed(group)}. Rename or move the extra files."
                    )
                partners[group[0]] = found[0]
    if not partners:
        raise ValueError(
            f"No mask is named after an image. Images: {_listed(images.values())}. "
            f"Masks: {_listed(masks.values())}. Name the mask of NAME.jpg NAME_mask.png."
        )
    return [(image, partners[image]) for image in images.values() if image in partners]


def _is_image(path: Path) -> bool:
    name = path.name.lower()
    if name.startswith(".") or name == "dicomdir":
        return False
    if name.endswith(SUFFIXES):  # A broken link is kept, so that reading it reports it.
        return path.is_file() or not path.exists()
    try:
        return path.is_file() and format_of(path) == "dicom"
    except (OSError, ValueError):
        return False


def _natural_order(path: Path) -> tuple[list[str | int], str]:
    parts = re.split(r"(\d+)", stem(path).casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], path.name


def _name(path: Path) -> str:
    # macOS stores an accent apart from its letter.
    return unicodedata.normalize("NFC", stem(path)).casefold()


def _subject(path: Path) -> str:
    return MASK_AFFIXES.sub("", _name(path))


def _bare_subject(path: Path) -> str:
    """Also without an inner suffix, as in a.jpg.png, image words, and nnU-Net's first channel."""
    name = _subject(path)
    name = stem(name) if name.endswith(SUFFIXES) else name
    return IMAGE_AFFIXES.sub("", re.sub(r"(?<=\d)_0000$", "", name))


def _grouped(paths: Iterable[Path], key: Callable[[Path], str]) -> dict[str, list[Path]]:
    groups = defaultdict(list)
    for path in paths:
        groups[key(path)].append(path)
    return groups


def _listed(paths: Iterable[Path], most: int = 4) -> str:
    names = [str(path) for path in paths]
    return ", ".join(names[:most]) + (", ..." if len(names) > most else "") or "none"
