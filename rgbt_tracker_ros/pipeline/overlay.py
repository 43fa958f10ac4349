"""A picture of what the tracker sees and says."""

from collections.abc import Iterable, Sequence

import cv2
import numpy as np

from rgbt_tracker_ros.pipeline.trails import Trails, colour_of
from rgbt_tracker_ros.tracking.box import Box
from rgbt_tracker_ros.tracking.frame import CAMERAS, Frame
from rgbt_tracker_ros.tracking.result import TargetResult, TrackResult, TrackState

_COLOURS = {  # BGR
    TrackState.TRACKING: (80, 230, 60),
    TrackState.UNCERTAIN: (0, 200, 255),
    TrackState.LOST: (70, 70, 255),
}
_WHITE = (255, 255, 255)
_INSET_SHARE = 0.3
_RANGE_RATE = 0.2


class Overlay:
    """Draws frames in turn. The reference camera is at the origin in its own pixels, so clicks on it are valid.

    `layout` puts the other camera in an "inset", "side_by_side", or nowhere ("none"). With `many`, each target has its
    id and its trail.
    """

    def __init__(self, layout: str = "side_by_side", many: bool = False) -> None:
        self.layout, self._many, self._trails = layout, many, Trails()
        self._shapes: dict[str, tuple[int, int]] = {}
        self._range: np.ndarray | None = None

    def draw(self, frame: Frame, result: TrackResult | None, targets: Sequence[TargetResult] = ()) -> np.ndarray:
        """(H, W, 3) uint8 BGR. `result` is the selected one of `targets`, or None while there is none."""
        other = next(camera for camera in CAMERAS if camera != frame.reference)
        for camera, image in frame.images().items():
            self._shapes[camera] = (image.shape[0], image.shape[1])
        height, width = self._shapes.get(frame.reference) or self._shapes.get(other, (240, 320))
        box = result.box if result and result.state is not TrackState.LOST else None
        colour = _COLOURS[result.state] if result else _WHITE

        if frame.image(frame.reference) is None and frame.image(other) is not None and self.layout != "side_by_side":
            picture = self._in_reference_grid(frame, other, box, (width, height))
            _outline(picture, box, None, colour)
        else:
            picture = self._panel(frame, frame.reference, box, colour, (width, height))
            if other in self._shapes and self.layout != "none":
                picture = self._with_other(picture, frame, other, box, colour)
        shown = [each for each in targets if self._many and each.state is not TrackState.LOST]
        self._trails.extend({each.id: each.box.centre for each in shown})
        for target in shown:
            _draw_target(picture[:, :width], target, self._trails[target.id], target is result)
        _caption(picture, _summary(result, self._many), colour)
        return picture

    def _with_other(self, picture: np.ndarray, frame: Frame, other: str, box: Box | None, colour: tuple) -> np.ndarray:
        height, width = picture.shape[:2]
        rows, columns = self._shapes[other]
        scale = height / rows if self.layout == "side_by_side" else _INSET_SHARE * min(height / rows, width / columns)
        size = (max(round(columns * scale), 1), max(round(rows * scale), 1))
        panel = self._panel(frame, other, box, colour, size)
        if self.layout == "side_by_side":
            return np.hstack([picture, panel])
        in_the_way = box and box.intersection(Box(width - size[0], height - size[1], *size))
        left = 0 if in_the_way else width - size[0]
        picture[height - size[1] :, left : left + size[0]] = panel
        return picture

    def _panel(self, frame: Frame, camera: str, box: Box | None, colour: tuple, size: tuple[int, int]) -> np.ndarray:
        image = frame.image(camera)
        if image is None:
            return np.zeros((size[1], size[0], 3), np.uint8)
        panel = self._displayed(image, _corners(box, frame.reference_to(camera)))
        scale = np.diag([size[0] / image.shape[1], size[1] / image.shape[0], 1.0])
        if panel.shape[1::-1] != size:
            panel = cv2.resize(panel, size)
        to_camera = frame.reference_to(camera)
        _outline(panel, box, scale if to_camera is None else scale @ to_camera, colour)
        return panel

    def _in_reference_grid(self, frame: Frame, camera: str, box: Box | None, size: tuple[int, int]) -> np.ndarray:
        image, to_camera = frame.image(camera), frame.reference_to(camera)
        assert image is not None
        picture = self._displayed(image, _corners(box, to_camera))
        if to_camera is None:
            return picture
        return cv2.warpPerspective(picture, to_camera, size, flags=cv2.WARP_INVERSE_MAP | cv2.INTER_LINEAR)

    def _displayed(self, image: np.ndarray, corners: np.ndarray | None) -> np.ndarray:
        if image.ndim == 3:
            return cv2.cvtColor(image, cv2.COLOR_RGB2BGR)
        if image.dtype != np.uint8:
            low, high = self._display_range(image, corners)
            scaled = (image.astype(np.float32) - low) * (255 / max(high - low, 1e-6))
            cv2.patchNaNs(scaled, 0)
            image = scaled.clip(0, 255, out=scaled).astype(np.uint8)
        return cv2.cvtColor(image, cv2.COLOR_GRAY2BGR)

    def _display_range(self, image: np.ndarray, corners: np.ndarray | None) -> tuple[float, float]:
        """Most of the scene and of the target, however small, followed smoothly unless the level jumps."""
        regions = [image]
        if corners is not None:
            (left, top), (right, bottom) = (end.clip(0, 1e6).astype(int) for end in (corners.min(0), corners.max(0)))
            regions.append(image[top:bottom, left:right])
        samples = [region[:: len(region) // 48 + 1, :: region.shape[1] // 48 + 1] for region in regions]
        ends = [np.percentile(finite, (1, 99)) for each in samples if (finite := each[np.isfinite(each)]).size]
        if not ends:
            return 0.0, 1.0
        wanted = np.array([np.min(ends), np.max(ends)])
        if self._range is None or np.abs(wanted - self._range).max() > np.ptp(wanted) / 2:
            self._range = wanted
        self._range = self._range + _RANGE_RATE * (wanted - self._range)
        return float(self._range[0]), float(self._range[1])


def _corners(box: Box | None, homography: np.ndarray | None) -> np.ndarray | None:
    if box is None:
        return None
    corners = np.array(box.corners)
    return corners if homography is None else cv2.perspectiveTransform(corners[None], homography)[0]


def _outline(picture: np.ndarray, box: Box | None, homography: np.ndarray | None, colour: tuple) -> None:
    if (corners := _corners(box, homography)) is not None:
        points = np.round(corners.clip(-1e5, 1e5) - 0.5).astype(np.int32)
        cv2.polylines(picture, [points], True, colour, max(round(len(picture) / 300), 1), cv2.LINE_AA)


def _draw_target(picture: np.ndarray, target: TargetResult, trail: Iterable, selected: bool) -> None:
    colour, (scale, thickness) = tuple(255 * each for each in colour_of(target.id)[::-1]), _font(picture)
    if not selected:
        _outline(picture, target.box, None, colour)
    cv2.polylines(picture, [np.clip(list(trail), -1e5, 1e5).astype(np.int32)], False, colour, thickness, cv2.LINE_AA)
    origin = round(max(target.box.x, 0)), round(max(target.box.y - 3, 30 * scale))
    text = f"{target.id}{'?' if target.state is TrackState.UNCERTAIN else ''}"
    cv2.putText(picture, text, origin, cv2.FONT_HERSHEY_SIMPLEX, scale, colour, thickness, cv2.LINE_AA)


def _summary(result: TrackResult | None, many: bool) -> list[str]:
    """The most important part first."""
    if result is None:
        return ["NO TARGET"]
    number = f"#{result.id} " if many and isinstance(result, TargetResult) else ""
    weights = "  ".join(f"{camera} {weight:.0%}" for camera, weight in result.camera_weights.items())
    return [f"{number}{result.state.value} {result.confidence:.2f}", weights]


def _caption(picture: np.ndarray, parts: list[str], colour: tuple) -> None:
    """On one line if it fits, and else a line to each part."""
    scale, thickness = _font(picture)
    (width, height), _ = cv2.getTextSize("   ".join(parts), cv2.FONT_HERSHEY_SIMPLEX, scale, thickness)
    for number, text in enumerate(["   ".join(parts)] if width + height <= picture.shape[1] else parts):
        (width, _), _ = cv2.getTextSize(text, cv2.FONT_HERSHEY_SIMPLEX, scale, thickness)
        picture[2 * height * number : 2 * height * (number + 1), : width + height] //= 4
        origin = (height // 2, height * 3 // 2 + 2 * height * number)
        cv2.putText(picture, text, origin, cv2.FONT_HERSHEY_SIMPLEX, scale, colour, thickness, cv2.LINE_AA)


def _font(picture: np.ndarray) -> tuple[float, int]:
    """Its scale and thickness."""
    scale = max(min(len(picture) / 900, picture.shape[1] / 500), 0.3)
    return scale, max(round(scale * 1.5), 1)
