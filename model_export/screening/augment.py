"""Shows a training image as another laboratory's stain, microscope and camera would."""

import cv2
import numpy as np

from calibration.arrays import Floats, Integers, Pixels
from edge_app.vision.working import GLASS, UM_PER_PX, white_level, whiten
from model_export.screening.scenes import STORED_UM_PER_PX

_DENSITY = np.maximum(-np.log((np.arange(256, dtype=np.float32) + 2) / (GLASS + 2)), 0)
_GREY = np.full((3, 3), 1 / 3)
_CHROMA = np.eye(3) - _GREY
_QUARTER_TURN = np.array([[0, -1, 1], [1, 0, -1], [-1, 1, 0]]) / np.sqrt(3)  # of hue, about grey
_NOISE = np.random.default_rng(0).standard_normal(2**21, np.float32)  # fresh noise would be slow


class Augmenter:
    """A seeded source of random views. Lengths are in working pixels."""

    def __init__(self, rng: np.random.Generator, strength: float = 1.0) -> None:
        self.rng, self._strength = rng, strength

    def placement(self, centre: Floats, side_px: int, zoom: float = 0.12) -> Floats:
        """A turn, flip, zoom and slight squeeze that puts `centre` in the middle of a square."""
        angle, flip, size, squeeze = self.rng.uniform(-1, 1, 4).tolist()
        scale = STORED_UM_PER_PX / UM_PER_PX * np.exp(zoom * size)
        cos, sin = scale * np.cos(np.pi * angle), scale * np.sin(np.pi * angle)
        wide = 1 + 0.1 * squeeze
        tall = (1 if flip > 0 else -1) / wide
        turn = np.array([[cos * wide, -sin * wide], [sin * tall, cos * tall]])
        return np.column_stack([turn, (side_px - 1) / 2 - turn @ centre])

    def photograph(self, image: Pixels) -> Pixels:
        """Restains in optical density, then adds the blur, flare, noise and JPEG of a camera."""
        strength = self._strength * min(1.0, self.rng.uniform(0.1, 1.5))
        depth, curve, hue, saturation, light = (strength * self.rng.uniform(-1, 1, 5)).tolist()
        blur, flare, noise, chance, quality = self.rng.random(5).tolist()
        tint = strength * self.rng.standard_normal((3, 4))

        angle = hue * (np.pi if chance < 0.15 else 0.7)
        colour = np.cos(angle) * _CHROMA + np.sin(angle) * _QUARTER_TURN
        stain = np.exp(0.6 * depth - 0.15 * strength) * (_GREY + np.exp(0.6 * saturation) * colour)
        lamp = 0.04 * tint[:, 3] + 0.15 * light - 0.08 * strength + np.log(GLASS)
        density = cv2.LUT(image, _DENSITY ** np.float32(np.exp(0.3 * curve)))
        seen = cv2.exp(cv2.transform(density, np.column_stack([0.05 * tint[:, :3] - stain, lamp])))

        if (sigma := 2.0 * strength * blur**1.5) > 0.35:
            side = 2 * round(2 * sigma) + 1
            seen = cv2.GaussianBlur(seen, (side, side), sigma)
        start = self.rng.integers(len(_NOISE) - seen.size)
        grain = _NOISE[start : start + seen.size].reshape(seen.shape)
        veil = 0.3 * strength * flare**2
        taken = cv2.addWeighted(
            seen, 1 - veil, grain, 9 * strength * noise**2, veil * GLASS, dtype=cv2.CV_8U
        )
        return recompress(taken, round(45 + 45 * quality)) if chance > 0.85 else taken

    def overlay(self, one: Pixels, other: Pixels) -> Pixels:
        """As if both lay on one slide, each thinned at random: their transmissions multiply."""
        curves = GLASS * np.exp(-self.rng.uniform(0.4, 1, (2, 1)) * _DENSITY)
        lower, upper = map(cv2.LUT, (one, other), np.rint(curves).astype(np.uint8))
        return cv2.multiply(lower, upper, scale=1 / GLASS)

    def crop(self, image: Pixels, middle: Floats) -> tuple[Pixels, Integers]:
        """A close crop laid on glass, as single pictures of cells are, and its two corners."""
        reach = self.rng.uniform(11, 40) * self.rng.uniform(0.75, 1.25, (2, 2))
        corners = np.maximum(middle + reach * [[-1], [1]], 0).astype(int)
        (left, top), (right, bottom) = corners
        inside = image[top:bottom, left:right]
        cropped = np.full_like(image, GLASS)
        on_its_own = self.rng.random() < 0.5
        cropped[top:bottom, left:right] = (
            whiten(inside, white_level(inside)) if on_its_own else inside
        )
        return cropped, corners


def view(image: Pixels, placement: Floats, side_px: int) -> Pixels:
    return cv2.warpAffine(image, placement, (side_px, side_px), borderValue=(GLASS,) * 3)


def recompress(rgb: Pixels, quality: int) -> Pixels:
    _, data = cv2.imencode(".jpg", rgb[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, quality])
    return np.asarray(cv2.imdecode(data, cv2.IMREAD_COLOR_RGB))
