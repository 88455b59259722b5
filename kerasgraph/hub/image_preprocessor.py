"""Raw images to a vision model's input, by the same Pillow calls as in `transformers`."""

import os
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import keras
import numpy as np
from PIL import Image

from kerasgraph.backend import tf_data
from kerasgraph.hub.preprocessor import HostPreprocessor
from kerasgraph.layers.common import register
from kerasgraph.models.graph_model import plain

SETTINGS_FILE = "preprocessor_config.json"
_MODES = {1: "L", 3: "RGB"}


@register
class ImagePreprocessor(HostPreprocessor):
    """Resizes, crops at the centre and normalises: `(pixels * scale - mean) / std`.

    An image is a path, a Pillow image, or a `(height, width[, channels])` array of values
    from 0 to 255. A list may mix sizes; grey and RGBA images are converted.

    Args:
        shape: The model's `(height, width, channels)`.
        resize: `(height, width)`, the length of the shorter side, or `None`.
        resample: Pillow's number for the filter: 2 is bilinear, and 3 bicubic.
        scale: Like `mean` and `std`, which may have a value for each channel.

    Example:
        >>> ImagePreprocessor((8, 8, 3), resize=(8, 8))([np.zeros((20, 30), "uint8")]).shape
        (1, 8, 8, 3)
    """

    def __init__(
        self,
        shape: Sequence[int],
        resize: Sequence[int] | int | None = None,
        resample: int = 2,
        scale: float = 1 / 255,
        mean: Sequence[float] | float = 0.5,
        std: Sequence[float] | float = 0.5,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.shape, self.resize, self.resample = tuple(shape), resize, resample
        self.scale, self.mean, self.std = scale, mean, std

    @classmethod
    def from_transformers(
        cls, config: Mapping[str, Any], shape: Sequence[int], distilled: bool
    ) -> "ImagePreprocessor":
        """From a `preprocessor_config.json`, with the defaults of the class that it names."""
        kind = config.get("image_processor_type") or config.get("feature_extractor_type")
        if kind is not None and not kind.startswith(("ViT", "DeiT")):
            raise ValueError(f"{SETTINGS_FILE} names {kind}; only ViT's and DeiT's are supported.")
        deit = distilled if kind is None else kind.startswith("DeiT")
        defaults = {
            "size": [round(side * 256 / 224) if deit else side for side in shape[:2]],
            "resample": 3 if deit else 2,
            "do_center_crop": deit,
            "crop_size": shape[:2],
        }
        config = {**defaults, **{key: value for key, value in config.items() if value is not None}}
        resize = _size(config["size"]) if config.get("do_resize", True) else None
        final = _size(config["crop_size"]) if config["do_center_crop"] else resize
        if final not in (None, list(shape[:2])):
            raise ValueError(f"{SETTINGS_FILE} gives size {final}; the model takes {shape[:2]}.")
        scale = config.get("rescale_factor", 1 / 255) if config.get("do_rescale", True) else 1.0
        mean, std = config.get("image_mean", 0.5), config.get("image_std", 0.5)
        mean, std = (mean, std) if config.get("do_normalize", True) else (0.0, 1.0)
        return cls(shape, resize, int(config["resample"]), scale, mean, std)

    def convert(self, x: Any) -> Any:
        if not tf_data.is_symbolic(x):
            return self._batch(x)
        rows = tuple(x.shape[:1]) if len(x.shape) in (1, 4) else ()
        specs = {"images": ((*rows, *self.shape), "float32")}
        each = self._batch if rows else self._one
        return tf_data.on_host(lambda images: {"images": each(images)}, x, specs)["images"]

    def _batch(self, x: Any) -> np.ndarray:
        if is_one_image(x):
            return self._one(x)
        return np.array([self._one(image) for image in x], np.float32).reshape(-1, *self.shape)

    def _one(self, item: Any) -> np.ndarray:
        planes = self._planes(item)
        width, height = planes[0].size
        if isinstance(self.resize, int):
            height, width = (side * self.resize // min(height, width) for side in (height, width))
        elif self.resize is not None:
            height, width = self.resize
        rows, columns, _ = self.shape
        if height < rows or width < columns:
            raise ValueError(f"An image of {height} × {width} is too small for {rows} × {columns}.")
        pixels = np.dstack([np.asarray(p.resize((width, height), self.resample)) for p in planes])
        pixels = pixels[(height - rows) // 2 :, (width - columns) // 2 :][:rows, :columns]
        pixels = (np.broadcast_to(pixels, self.shape) * self.scale - self.mean) / self.std
        return np.asarray(pixels, np.float32)

    def _planes(self, item: Any) -> list[Image.Image]:
        """One 8-bit image, or a float image for each channel."""
        mode = _MODES[self.shape[2]]
        if isinstance(item, np.ndarray) and item.ndim == 0:
            item = item.item()
        if isinstance(item, str | bytes | os.PathLike):
            with Image.open(item) as image:
                return [image.convert(mode)]
        if isinstance(item, Image.Image):
            return [item.convert(mode)]
        pixels = np.atleast_3d(_to_numpy(item))
        if pixels.ndim != 3 or pixels.shape[2] not in (1, 3, 4) or not pixels.size:
            raise ValueError(
                f"An image must be (height, width, channels). Received: shape {pixels.shape}."
            )
        if not (pixels.min() >= 0 and pixels.max() <= 255):
            raise ValueError(
                f"Pixels must run from 0 to 255, not from {pixels.min():g} to {pixels.max():g}. "
                "For images that are preprocessed already, set `model.preprocessor = None`."
            )
        if pixels.dtype.kind != "f" or not (pixels % 1).any():
            whole = pixels.astype(np.uint8)
            return [Image.fromarray(whole[..., 0] if whole.shape[2] == 1 else whole).convert(mode)]
        if pixels.max() <= 1 and self.scale < 1:
            warnings.warn(
                "An image's pixels are all below 1: they should run to 255.", stacklevel=2
            )
        return [Image.fromarray(plane) for plane in np.moveaxis(pixels.astype("f4"), 2, 0)[:3]]

    def settings(self) -> dict[str, Any]:
        names = ("shape", "resize", "resample", "scale", "mean", "std")
        return {name: plain(getattr(self, name)) for name in names}


def is_one_image(x: Any) -> bool:
    """Whether `x` is an image and not a batch. Three axes are one image if the last is short."""
    if isinstance(x, str | bytes | os.PathLike | Image.Image):
        return True
    shape = tuple(getattr(x, "shape", ()))
    return len(shape) == 2 or (len(shape) == 3 and shape[2] in (1, 3, 4))


def _to_numpy(item: Any) -> np.ndarray:
    return np.asarray(keras.ops.convert_to_numpy(item) if keras.ops.is_tensor(item) else item)


def _size(size: Any) -> Any:
    if not isinstance(size, Mapping):
        return np.broadcast_to(size, 2).tolist()
    return size.get("shortest_edge") or [size["height"], size["width"]]
