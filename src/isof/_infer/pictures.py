"""A picture as a model's input."""

import warnings
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from .._device.arrays import Array
from .._errors import ArgumentError
from .tensors import Normalization, Tensor

# Pillow reads more, some by starting other programs.
_FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "GIF", "TIFF", "PPM", "AVIF")
# Of values from 0 to 255: what is taken away, and what the rest is divided by.
_SCALES = {
    "imagenet": ((123.675, 116.28, 103.53), (58.395, 57.12, 57.375)),
    "unit": (0, 255),
    "signed": (127.5, 127.5),
    "none": (0, 1),
}
_IMAGENET_CROP = 0.875
_WIDE_MODES = ("I", "I;16", "I;16B", "I;16L")
_NO_RANGE = "its floating-point, signed or 32-bit pixels have no known range; save it as .npy"


class PictureReader:
    def __init__(self, tensor: Tensor, normalization: Normalization | None) -> None:
        """By default that is ImageNet's for colour, 0 to 1 for grey, and none for whole numbers."""
        shape = tensor.shape or ()
        axes = shape[1:] if len(shape) == 4 and shape[0] in (1, None) else shape
        if len(axes) != 3 or not {axes[0], axes[2]} & {1, 3} or tensor.dtype.kind not in "fu":
            raise ArgumentError(f"the model's input {tensor.name!r} takes {tensor}, not a picture")
        self._has_channels_first = axes[0] in (1, 3)
        channels, height, width = axes if self._has_channels_first else (axes[2], *axes[:2])
        self._mode = "RGB" if channels == 3 else "L"
        self._size = (width, height) if width and height else None
        self._dtype = tensor.dtype
        usual: Normalization = "imagenet" if channels == 3 else "unit"
        self.normalization = normalization or (usual if tensor.dtype.kind == "f" else "none")
        if (tensor.dtype.kind != "f" and self.normalization != "none") or (
            channels == 1 and self.normalization == "imagenet"
        ):
            raise ArgumentError(f"{tensor} can't take the normalization {self.normalization}")

    def read(self, path: Path) -> Array:
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                warnings.simplefilter("error", Image.DecompressionBombWarning)
                with Image.open(path, formats=_FORMATS) as opened:
                    # In the other formats, the mode for 32 bits holds 16.
                    if opened.mode == "F" or (opened.mode, opened.format) == ("I", "TIFF"):
                        raise ValueError(_NO_RANGE)
                    picture = self._in_own_mode(ImageOps.exif_transpose(opened))
        except UnidentifiedImageError:
            raise ArgumentError(
                f"it is neither a .npy file nor a picture in one of {', '.join(_FORMATS)}"
            ) from None
        except Exception as error:  # A damaged file fails its decoder in many ways.
            cause = getattr(error, "strerror", None) or error
            raise ArgumentError(f"can't read it: {cause}") from None
        pixels = np.atleast_3d(np.asarray(self._cropped(picture), np.float32))
        offset, scale = (np.array(each, np.float32) for each in _SCALES[self.normalization])
        pixels = (pixels - offset) / scale
        return (pixels.transpose(2, 0, 1) if self._has_channels_first else pixels).astype(
            self._dtype
        )

    def _in_own_mode(self, picture: Image.Image) -> Image.Image:
        if picture.mode in _WIDE_MODES:  # Pillow would clip these to 255, not scale them.
            wide = np.asarray(picture)
            narrow = np.where(wide == picture.info.get("transparency"), 255, wide >> 8)
            picture = Image.fromarray(narrow.astype(np.uint8))
        if picture.has_transparency_data:
            paper = Image.new("RGBA", picture.size, "white")
            picture = Image.alpha_composite(paper, picture.convert("RGBA"))
        return picture.convert(self._mode)

    def _cropped(self, picture: Image.Image) -> Image.Image:
        if not self._size or picture.size == self._size:
            return picture
        margin = (1 - _IMAGENET_CROP) / 2 if self.normalization == "imagenet" else 0
        return ImageOps.fit(picture, self._size, Image.Resampling.BICUBIC, bleed=margin)
