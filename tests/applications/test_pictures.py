from functools import partial

import numpy as np
import pytest
from PIL import Image

import isof
from isof._infer.pictures import PictureReader
from isof._infer.tensors import Tensor

PIXELS = np.random.default_rng(0).integers(0, 256, (6, 6, 3), np.uint8)
GREY = PIXELS[..., 0]


def read(path, shape=(1, 6, 6, 3), dtype="uint8", normalization=None):
    return PictureReader(Tensor("x", np.dtype(dtype), shape), normalization).read(path)


def on_its_side(path):
    exif = Image.Exif()
    exif[0x0112] = 6  # To be turned clockwise.
    Image.fromarray(np.rot90(PIXELS)).save(path, exif=exif)


@pytest.mark.parametrize(
    ("write", "expected"),
    [
        (Image.fromarray(PIXELS).save, PIXELS),
        (lambda path: Image.fromarray(PIXELS).save(path, "BMP"), PIXELS),
        (lambda path: Image.fromarray(PIXELS).convert("CMYK").save(path, "TIFF"), PIXELS),
        (Image.fromarray(PIXELS).quantize().save, PIXELS),
        (Image.fromarray(PIXELS).convert("RGBA").save, PIXELS),
        (Image.new("RGBA", (6, 6), (9, 9, 9, 0)).save, 255),
        (on_its_side, PIXELS),
        (Image.fromarray(GREY).save, GREY[..., None]),
        (Image.fromarray(GREY.astype(np.uint16) * 257).save, GREY[..., None]),
        (partial(Image.new("I;16", (6, 6), 999).save, transparency=999), 255),
        (partial(Image.new("I;16", (6, 6), 999).save, format="PPM"), 3),
    ],
)
def test_a_picture_reads_as_it_looks(tmp_path, write, expected):
    write(tmp_path / "picture.png")
    assert (read(tmp_path / "picture.png") == expected).all()


def test_the_models_input_gives_the_layout_and_the_scale(tmp_path):
    Image.fromarray(PIXELS).save(path := tmp_path / "picture.png")
    usual = (PIXELS / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    first = read(path, (None, 3, None, None), "float32")
    np.testing.assert_allclose(first, usual.transpose(2, 0, 1), atol=1e-5)
    np.testing.assert_allclose(read(path, (6, 6, 3), "f4", "signed"), PIXELS / 127.5 - 1, atol=1e-6)
    assert read(path, (1, 1, 6, 6), "float32").max() <= 1


def test_a_wide_picture_is_cropped_and_not_squeezed(tmp_path):
    pixels = np.zeros((40, 120, 3), np.uint8)
    pixels[:, 30:90] = 200
    Image.fromarray(pixels).save(tmp_path / "wide.png")
    assert (read(tmp_path / "wide.png") == 200).all()


def test_what_cannot_be_read_is_refused(tmp_path):
    Image.fromarray(PIXELS).save(path := tmp_path / "picture.png")
    with pytest.raises(isof.ArgumentError, match=r"takes float32\[1, 10\], not a picture"):
        read(path, (1, 10), "float32")
    path.write_bytes(path.read_bytes()[:-60])
    with pytest.raises(isof.ArgumentError, match="truncated"):
        read(path)
    Image.new("I", (6, 6), 200).save(path, "TIFF")
    with pytest.raises(isof.ArgumentError, match="no known range"):
        read(path)
    path.write_bytes(b"P5 10000 10000 255\n")
    with pytest.raises(isof.ArgumentError, match="exceeds limit"):
        read(path)
