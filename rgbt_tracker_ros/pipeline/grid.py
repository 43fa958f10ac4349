"""Keeping a track in the pixel grid in which it began, when the reference camera changes its size."""

import dataclasses

import cv2
import numpy as np

from rgbt_tracker_ros.rig.framing import Size
from rgbt_tracker_ros.tracking.box import Box
from rgbt_tracker_ros.tracking.frame import Frame


def frame_in_grid(frame: Frame, size: Size, grid: Size) -> Frame:
    """A frame whose reference camera is of `size`, as if it were of size `grid`."""
    image, homography = frame.image(frame.reference), frame.thermal_to_rgb
    scale = np.diag([grid[0] / size[0], grid[1] / size[1], 1.0])
    homography = np.eye(3) if homography is None else homography
    resized = None if image is None else cv2.resize(image, grid)
    if frame.reference == "rgb":
        return dataclasses.replace(frame, rgb=resized, thermal_to_rgb=scale @ homography)
    return dataclasses.replace(frame, thermal=resized, thermal_to_rgb=homography @ np.linalg.inv(scale))


def box_in_grid(box: Box, size: Size, grid: Size) -> Box:
    across, down = grid[0] / size[0], grid[1] / size[1]
    return Box(box.x * across, box.y * down, box.width * across, box.height * down)
