"""Images: files to pixels, and pixels to and from a model's input.

Pixels are (n, height, width, channels) arrays from 0 to 255.
"""

import io
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext
from typing import Literal

import numpy as np
from PIL import Image, ImageOps

from dawn import limits
from dawn.errors import InvalidInput, TooLarge
from dawn.inputs.spec import InputSpec, Resize, Scale

Layout = Literal["channels-first", "channels-last", "plain"]

FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "GIF")
_STRIP = 1 << 20  # pixels
_one_large = threading.Lock()  # is decoded at a time
# Blocks this large go back to the system. Smaller ones would stay with each thread that had used some.
Image.core.set_block_size(64 * limits.MIB)

# A pixel p becomes (p / 255 - mean) / deviation.
SCALES: dict[Scale, tuple[np.ndarray, np.ndarray]] = {
    "unit": (np.array([0.0]), np.array([1.0])),
    "signed": (np.array([0.5]), np.array([0.5])),
    "bytes": (np.array([0.0]), np.array([1 / 255])),
    "imagenet": (np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])),
    "mnist": (np.array([0.1307]), np.array([0.3081])),
}


def layout_of(shape: tuple[int, ...]) -> Layout | None:
    """How a row of this shape holds an image, if it does."""
    if len(shape) == 3 and shape[0] in (1, 3) and min(shape[1:]) >= 8:
        return "channels-first"
    if len(shape) == 3 and shape[2] in (1, 3) and min(shape[:2]) >= 8:
        return "channels-last"
    return "plain" if len(shape) == 2 and min(shape) >= 8 else None


def channels_last(rows: np.ndarray) -> np.ndarray:
    layout = layout_of(rows.shape[1:])
    if layout is None:
        raise InvalidInput(f"an input of shape {list(rows.shape[1:])} is not an image")
    if layout == "channels-first":
        return rows.transpose(0, 2, 3, 1)
    return rows[..., None] if layout == "plain" else rows


def _scale(scale: Scale | None, channels: int) -> tuple[np.ndarray, np.ndarray]:
    if scale is None:
        raise InvalidInput("the model was registered without --scale, so its pixels cannot be converted")
    if len(SCALES[scale][0]) > channels:
        raise InvalidInput(f"the {scale} scale needs three channels")
    return SCALES[scale]


def to_pixels(rows: np.ndarray, scale: Scale | None) -> np.ndarray:
    values = channels_last(rows)
    mean, deviation = _scale(scale, values.shape[-1])
    return np.nan_to_num((values * deviation + mean) * 255).clip(0, 255)


def from_pixels(pixels: np.ndarray, scale: Scale | None, layout: Layout | None) -> np.ndarray:
    mean, deviation = _scale(scale, pixels.shape[-1])
    values = (pixels / 255 - mean) / deviation
    if layout == "channels-first":
        return values.transpose(0, 3, 1, 2)
    return values[..., 0] if layout == "plain" else values


def _image(pixels: np.ndarray) -> Image.Image:
    whole = np.rint(pixels).astype(np.uint8)
    return Image.fromarray(whole[..., 0] if whole.shape[-1] == 1 else whole)


def resize(pixels: np.ndarray, side: int) -> np.ndarray:
    resized = [np.asarray(_image(one).resize((side, side), Image.Resampling.BILINEAR)) for one in pixels]
    return np.reshape(resized, (len(pixels), side, side, -1))


def framed(pixels: np.ndarray, resize: Resize | None) -> np.ndarray:
    """With the margin that the model's own preprocessing cuts off again."""
    if not (whole := resize and (resize.short_side or resize.square_side)):
        return pixels
    margins = [max(0, whole - side) for side in pixels.shape[1:3]]
    return np.pad(
        pixels, [(0, 0), *((margin // 2, margin - margin // 2) for margin in margins), (0, 0)], "edge"
    )


def _fitted(image: Image.Image, width: int, height: int, resize: Resize) -> Image.Image:
    if not (whole := resize.short_side or resize.square_side):
        return image.resize((width, height), resize.resample)
    sides = [int(whole * side / min(image.size)) if resize.short_side else whole for side in image.size]
    left, top = (sides[0] - width) // 2, (sides[1] - height) // 2
    if sides[0] * sides[1] > limits.IMAGE_PIXELS:
        raise TooLarge(f"an image may have at most {limits.IMAGE_PIXELS} pixels, also once it is resized")
    return image.resize((sides[0], sides[1]), resize.resample).crop((left, top, left + width, top + height))


def encode(pixels: np.ndarray) -> bytes:
    """One image as a PNG file."""
    file = io.BytesIO()
    _image(pixels).save(file, "PNG")
    return file.getvalue()


@contextmanager
def _opened(file: bytes, formats: tuple[str, ...]) -> Iterator[Image.Image]:
    """With only its header read."""
    too_large = TooLarge(
        f"an image may have at most {limits.IMAGE_PIXELS} pixels, and {limits.IMAGE_SIDE} along a side"
    )
    try:
        with closing(Image.open(io.BytesIO(file), formats=formats)) as image:
            if image.width * image.height > limits.IMAGE_PIXELS or max(image.size) > limits.IMAGE_SIDE:
                raise too_large
            yield image
    except Image.DecompressionBombError:
        raise too_large from None
    except (OSError, ValueError, SyntaxError):
        raise InvalidInput("the upload is not a whole JPEG, PNG, WebP, BMP or GIF image") from None


def count(file: bytes) -> int:
    with _opened(file, FORMATS) as image:
        return image.width * image.height


def decode(file: bytes, spec: InputSpec, formats: tuple[str, ...] = FORMATS) -> np.ndarray:
    """One image file in the shape and scale of the model's input: upright, on white, and resized to fit."""
    _, height, width, channels = channels_last(np.empty((0, *spec.shape))).shape
    with (
        _opened(file, formats) as image,
        _one_large if image.width * image.height > _STRIP else nullcontext(),
    ):
        ImageOps.exif_transpose(image, in_place=True)
        fitted = _fitted(
            _plain(image, "L" if channels == 1 else "RGB"), width, height, spec.resize or Resize()
        )
    pixels = np.asarray(fitted).reshape(1, height, width, -1)
    return from_pixels(pixels, spec.scale, layout_of(spec.shape))[0]


def _plain(image: Image.Image, mode: str) -> Image.Image:
    """A strip at a time, so that a large image is held twice at most."""
    if image.mode == mode and not image.has_transparency_data:
        return image
    result, rows = Image.new(mode, image.size), max(1, _STRIP // image.width)
    for top in range(0, image.height, rows):
        strip = image.crop((0, top, image.width, min(top + rows, image.height)))
        if strip.mode.startswith("I"):  # 16-bit grey, which Pillow would clip
            strip = Image.fromarray((np.asarray(strip) >> 8).astype(np.uint8))
        if strip.has_transparency_data:
            strip = Image.alpha_composite(Image.new("RGBA", strip.size, "white"), strip.convert("RGBA"))
        result.paste(strip.convert(mode), (0, top))
    return result
