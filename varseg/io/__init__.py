"""Images and masks in files: PNG, JPEG, GIF, TIFF, DICOM, NIfTI and video."""

from varseg.io._masks import mask_suffix, read_mask, write_mask
from varseg.io._names import find_images, pair_masks, stem
from varseg.io._picture import Picture
from varseg.io._reading import read_frames, read_image

__all__ = [
    "Picture",
    "find_images",
    "mask_suffix",
    "pair_masks",
    "read_frames",
    "read_image",
    "read_mask",
    "stem",
    "write_mask",
]
