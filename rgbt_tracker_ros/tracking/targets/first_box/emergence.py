"""A warm target that was given while it was still coming out from behind something, or into the image.

The filter keeps to the part that it was shown. But the target's silhouette lengthens, with its rear edge standing still
over the scenery.
"""

import cv2
import numpy as np

from rgbt_tracker_ros.tracking.box import Box
from rgbt_tracker_ros.tracking.crop import Pair
from rgbt_tracker_ros.tracking.targets.cameras.camera_image import CameraImage

_SIDE, _SIZES = 64, 4  # A crop's side in its pixels, and in the box's sizes.
_INSIDE = np.s_[3 * _SIDE // 8 : 5 * _SIDE // 8]
_SECONDS = 1.5  # after the start, or after it last grew
_LEVEL = 0.45  # of the way from the surroundings' warmth to the target's
_FIT, _STEP = 0.6, 0.7  # The least overlap of the silhouette with the first box, and with itself a frame before.
_LEAST_GROWTH = 6.0  # Pixels. Less may be blur or a wingbeat.
_LONGER, _STILL, _BROADER = 1.3, 0.3, 1.35


class Emergence:
    """Silhouettes are over the scenery, so less its offset."""

    def __init__(self, image: CameraImage | None, box: Box, offset: Pair, time: float) -> None:
        first = _silhouette(image, box, offset) if image else None
        fits = first and first.moved(*offset).iou(box) > _FIT
        self._first, self._last, self._since = first, first if fits else None, time
        self._start = np.subtract(box.centre, offset)

    def whole(self, image: CameraImage | None, box: Box, offset: Pair, time: float) -> Box | None:
        """The box around all that has come out by now, if that is much more than the `box` holds."""
        first, last = self._first, self._last
        if not (image and first and last and time - self._since < _SECONDS):
            return None
        now = _silhouette(image, box, offset)
        # A neighbour would join the silhouette all at once.
        self._last = now if now and now.resized(last.width, last.height).iou(now) > _STEP else None
        if not now or not self._last:
            return None
        before, after = (np.array(each.corners[::2]) for each in (first, now))
        growth, lengths = np.ptp(after, axis=0) - np.ptp(before, axis=0), np.ptp(before, axis=0)
        axis = int((growth / lengths).argmax())
        rear_travel = abs(after - before)[:, axis].min()
        longer, broader = 1 + (growth / lengths)[[axis, 1 - axis]]
        if longer < _LONGER or broader > min(_BROADER, longer**0.5) or rear_travel > _STILL * growth[axis]:
            return None
        if growth[axis] < _LEAST_GROWTH:
            return None
        # The box must have gone along with the front edge, and left the rest behind.
        travel = abs(np.subtract(box.centre, offset) - self._start)[axis]
        if (
            travel < (1 - _STILL) * growth[axis]
            or np.ptp(after, axis=0)[axis] < _LONGER * (box.width, box.height)[axis]
        ):
            return None
        self._first, self._since, self._start = now, time, np.array(now.centre)
        return now.moved(*offset)


def _silhouette(image: CameraImage, box: Box, offset: Pair) -> Box | None:
    """Of the warm thing that fills most of the box, unless it runs out of the crop."""
    warmth = image.sample(box.centre, (_SIZES * box.width, _SIZES * box.height), _SIDE)
    around, own = np.median(warmth[::3, ::3]), np.quantile(warmth[_INSIDE, _INSIDE], 0.7)
    if not own > around:
        return None
    _, parts, stats, _ = cv2.connectedComponentsWithStats((warmth > around + _LEVEL * (own - around)).view(np.uint8))
    left, top, width, height, _ = stats[
        np.bincount(parts[_INSIDE, _INSIDE].ravel(), minlength=2)[1:].argmax() + 1
    ].tolist()
    if min(left, top) == 0 or max(left + width, top + height) == _SIDE:
        return None
    (x, y), step_x, step_y = box.centre, _SIZES * box.width / _SIDE, _SIZES * box.height / _SIDE
    x, y = x - offset[0] + (left - _SIDE / 2) * step_x, y - offset[1] + (top - _SIDE / 2) * step_y
    return Box(x, y, width * step_x, height * step_y)
