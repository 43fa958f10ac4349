"""Turning cached clips into training examples whose motion is known because it was put there."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor

from rgbt_tracker_ros.schema import Settings, setting
from rgbt_tracker_ros.tracking.normalisation import ContrastNormaliser
from rgbt_tracker_ros.training.examples import augmentation
from rgbt_tracker_ros.training.examples.mining import CLIP_FRAMES, PATCH_PIXELS, TARGET_PIXELS, Clip

_SPRITE_PIXELS = 64


@dataclass(frozen=True)
class ViewSettings(Settings):
    pixels: int = setting(96, "Side of a training crop", 16, 256)
    region: float = setting(3.0, "Side of a training crop, in target sizes", 2.0, 5.0)
    frames: int = setting(2, "Frames in an example: the template and one or two searches", 2, 3)
    shift: float = setting(0.8, "Largest known shift of the target, in target sizes", 0.0, 2.0)
    pose: float = setting(1.0, "Strength of the rotation, scaling and bending between frames", 0.0, 3.0)
    look: float = setting(1.0, "Strength of the changes in colour, light, blur and noise", 0.0, 3.0)
    paste: float = setting(0.7, "Share of targets that are cut out and moved over another background", 0.0, 1.0)
    clutter: int = setting(3, "Most other objects pasted around and over a pasted target", 0, 8)
    degrade: float = setting(0.1, "Share of examples in which one camera barely sees", 0.0, 1.0)


class Batch(NamedTuple):
    """rgb (N, frames, 3, S, S) and thermal (N, frames, 1, S, S): conditioned crops, the template first.

    shifts (N, frames, 2): the target's offset (x, y) from the crop's centre, as a share of the crop.
    sizes (N, 2): the target's width and height in the template, as a share of the crop.
    """

    rgb: Tensor
    thermal: Tensor
    shifts: Tensor
    sizes: Tensor

    def to(self, device: torch.device) -> "Batch":
        return Batch(*(tensor.to(device, non_blocking=True) for tensor in self))


def make_batch(
    clips: Sequence[Clip], chosen: Sequence[int], settings: ViewSettings, seeds: Sequence[Sequence[int]]
) -> Batch:
    """One example for each chosen clip and its seed. Backgrounds and clutter come from all `clips`."""
    shape = (len(chosen), settings.frames, settings.pixels, settings.pixels)
    rgb, thermal = np.empty((*shape, 3), np.float32), np.empty((*shape, 1), np.float32)
    shifts, sizes = np.zeros((*shape[:2], 2)), np.empty((len(chosen), 2))
    for row, (index, seed) in enumerate(zip(chosen, seeds, strict=True)):
        rng = np.random.default_rng(seed)
        shifts[row, 1:] = rng.uniform(-1, 1, (settings.frames - 1, 2)) * settings.shift * TARGET_PIXELS
        images, sizes[row] = _Stage(clips, settings, rng).film(clips[index], shifts[row])
        colour, heat = ContrastNormaliser(), ContrastNormaliser()
        for frame, image in enumerate(images):
            rgb[row, frame] = colour.apply(cv2.cvtColor(image, cv2.COLOR_RGBA2RGB))
            thermal[row, frame, ..., 0] = heat.apply(cv2.extractChannel(image, 3))
    side = settings.region * TARGET_PIXELS
    return Batch(
        torch.from_numpy(rgb).movedim(-1, 2),
        torch.from_numpy(thermal).movedim(-1, 2),
        torch.from_numpy(shifts / side).float(),
        torch.from_numpy(sizes / side).float(),
    )


class _Stage:
    """Composes the frames of one example. Lengths are in the pixels of a cached patch."""

    def __init__(self, clips: Sequence[Clip], settings: ViewSettings, rng: np.random.Generator) -> None:
        self.clips, self.settings, self.rng = clips, settings, rng
        self.side = round(settings.region * TARGET_PIXELS)

    def film(self, clip: Clip, shifts: np.ndarray) -> tuple[list[np.ndarray], np.ndarray]:
        """(pixels, pixels, 4) uint8 images with the target at `shifts` (frames, 2), and its size in the first."""
        settings, rng = self.settings, self.rng
        pose = augmentation.base_pose(rng) if settings.pose else np.eye(2)
        if rng.random() < settings.paste:
            drift = shifts * rng.random() + rng.normal(0, 0.3 * TARGET_PIXELS, shifts.shape)
            images = self._backdrop(self._any_clip(), augmentation.base_pose(rng), drift, 0.3 * settings.pose)
            others = [self._clutter(clip, shifts) for _ in range(rng.integers(settings.clutter + 1))]
            in_front = [others.pop()] if others and rng.random() < 0.4 else []
            for layer in (*others, (clip, pose, shifts), *in_front):
                self._paste(images, *layer)
        else:
            images = self._backdrop(clip, pose, shifts, settings.pose)
        if settings.look:
            images = augmentation.photograph(images, settings.look, rng)
        if rng.random() < settings.degrade:
            images = augmentation.degrade_one_camera(images, rng)
        if settings.pixels != self.side:
            images = [cv2.resize(image, (settings.pixels,) * 2, interpolation=cv2.INTER_AREA) for image in images]
        return images, np.sqrt(pose**2 @ _target_size(clip) ** 2)

    def _any_clip(self) -> Clip:
        return self.clips[int(self.rng.integers(len(self.clips)))]

    def _patches(self, clip: Clip) -> list[np.ndarray]:
        """An example's frames: consecutive ones if nothing is posed, else any."""
        order = self.rng.permutation(CLIP_FRAMES) if self.settings.pose else range(CLIP_FRAMES)
        return [clip.patches[index] for index in order[: self.settings.frames]]

    def _clutter(self, target: Clip, shifts: np.ndarray) -> tuple[Clip, np.ndarray, np.ndarray]:
        """A neighbour that passes the target, and is sometimes the target itself in other colours."""
        rng = self.rng
        angles = rng.uniform(0, 2 * math.pi) + rng.normal(0, 0.7, len(shifts))
        distances = rng.uniform(0.5, 1.5, len(shifts)) * TARGET_PIXELS
        distances[0] += 0.4 * TARGET_PIXELS
        places = shifts + distances[:, None] * np.stack([np.cos(angles), np.sin(angles)], 1)
        return target if rng.random() < 0.2 else self._any_clip(), augmentation.base_pose(rng), places

    def _backdrop(self, clip: Clip, pose: np.ndarray, shifts: np.ndarray, strength: float) -> list[np.ndarray]:
        palette = augmentation.palette(clip.patches[0], self.settings.look, self.rng)
        images: list[np.ndarray] = []
        for patch, shift in zip(self._patches(clip), shifts, strict=True):
            grid = (
                augmentation.warp_grid(pose, shift, self.side, strength if images else 0, self.rng) + PATCH_PIXELS / 2
            )
            images.append(cv2.transform(augmentation.warp(patch, grid, cv2.BORDER_REFLECT), palette))
        return images

    def _paste(self, images: list[np.ndarray], clip: Clip, pose: np.ndarray, shifts: np.ndarray) -> None:
        rng, reach = self.rng, _SPRITE_PIXELS // 2
        middle = slice(PATCH_PIXELS // 2 - reach, PATCH_PIXELS // 2 + reach)
        sprites = [patch[middle, middle] for patch in self._patches(clip)]
        palette = augmentation.palette(sprites[0], self.settings.look, rng)
        outlines = augmentation.outlines(sprites, _target_size(clip), rng)
        for frame, (image, sprite, outline, shift) in enumerate(zip(images, sprites, outlines, shifts, strict=True)):
            corner = self.side / 2 + shift - reach
            left, top = np.floor(corner).astype(int)
            region = image[max(top, 0) : max(top + 2 * reach, 0), max(left, 0) : max(left + 2 * reach, 0)]
            if not region.size:
                continue
            strength = self.settings.pose if frame else 0
            grid = augmentation.warp_grid(pose, corner - (left, top), _SPRITE_PIXELS, strength, rng) + reach
            grid = grid[max(-top, 0) :, max(-left, 0) :][: region.shape[0], : region.shape[1]]
            colours = cv2.transform(augmentation.warp(sprite, grid, cv2.BORDER_REFLECT), palette)
            alpha = augmentation.warp(outline, grid, cv2.BORDER_CONSTANT)
            region[:] = cv2.blendLinear(colours, region, alpha, 1 - alpha)


def _target_size(clip: Clip) -> np.ndarray:
    return TARGET_PIXELS * np.array([clip.aspect**0.5, clip.aspect**-0.5])
