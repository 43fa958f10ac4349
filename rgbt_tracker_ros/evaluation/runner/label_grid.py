"""Which labels a tracker's boxes can be compared with, when the cameras may not share a pixel grid."""

from dataclasses import dataclass, replace

import numpy as np

from rgbt_tracker_ros.data.labels.ground_truth import GroundTruth
from rgbt_tracker_ros.data.recording import Recording

Size = tuple[int, int]
_TRIES = 10  # images in which to find one that decodes


@dataclass(frozen=True)
class LabelGrid:
    """truth: only the labels in the pixel grid of `recording.reference`. size: that grid's, where it is known."""

    recording: Recording
    truth: GroundTruth
    size: Size | None


def find_label_grid(recording: Recording, trust_equal_sizes: bool = True) -> LabelGrid:
    """The reference camera becomes the labelled one, where its own pixels are not labelled."""
    truth = recording.truth
    if truth is None:
        raise ValueError(f"{recording.path} has no ground truth: give --truth FILE or --truth-topic TOPIC")
    sizes = {camera: _size(recording, camera) for camera in recording.recorded_cameras}
    one_grid = len(sizes) < 2 or (len(set(sizes.values())) == 1 and trust_equal_sizes and not recording.calibration)
    if one_grid:
        return LabelGrid(recording, truth, next(iter(sizes.values()), None))
    camera = recording.reference
    if camera not in truth.boxes:
        labelled = next(iter(truth.boxes))
        if labelled not in recording.cameras and not recording.calibration:
            raise ValueError(
                f"the labels are taken to be in {labelled} pixels, and the {camera} camera is not aligned with "
                f"those: give --calibration, or --reference-camera {camera} if the labels are its own"
            )
        return find_label_grid(recording.with_options(replace(recording.options, reference=labelled)), False)
    outlines: dict[str, np.ndarray] = {name: values for name, values in truth.outlines.items() if name == camera}
    return LabelGrid(recording, replace(truth, boxes={camera: truth.boxes[camera]}, outlines=outlines), sizes[camera])


def _size(recording: Recording, camera: str) -> Size:
    cause = "there is none"
    for _, image in zip(range(_TRIES), recording.read([camera]), strict=False):
        try:
            pixels = image.decode()
        except ValueError as error:
            cause = str(error)
            continue
        height, width = pixels.shape[:2]
        return width, height
    raise ValueError(f"no {camera} image can be decoded: {cause}")
