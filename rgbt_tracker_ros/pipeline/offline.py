"""A whole recording through the node's stages, with no frame dropped."""

import dataclasses
import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any

from rgbt_tracker_ros.pipeline.diagnostics import Diagnostics
from rgbt_tracker_ros.pipeline.loading import pipeline_for
from rgbt_tracker_ros.pipeline.multi_pipeline import MultiPipeline
from rgbt_tracker_ros.pipeline.output import Output
from rgbt_tracker_ros.pipeline.settings import CatchUpSettings, PipelineSettings
from rgbt_tracker_ros.rig.calibration import Calibration
from rgbt_tracker_ros.rig.pairing import Pairer
from rgbt_tracker_ros.tracking.frame import Frame
from rgbt_tracker_ros.tracking.multi.multi_tracker import MultiTracker
from rgbt_tracker_ros.tracking.result import Detection
from rgbt_tracker_ros.tracking.tracker import Tracker

Image = tuple[str, int, Any, float]  # the arguments of `Pairer.push`

_LOG = logging.getLogger(__name__)


def track_images(
    tracker: Tracker | MultiTracker,
    settings: PipelineSettings,
    cameras: Iterable[str],
    images: Iterable[Image],
    calibration: Calibration | None = None,
    detect: Callable[[int, Frame], Sequence[Detection] | None] = lambda *_: None,
) -> Iterator[Output | None]:
    """Follow `settings.initial_box`, and what `detect` finds in each numbered frame.

    Yields once for each pair, and at the end logs what the node would warn of.
    """
    if settings.uses_tf:
        raise ValueError("alignment tf needs the running node; for a recording, give a file from rgbt-tracker align")
    pipeline = pipeline_for(tracker, dataclasses.replace(settings, catch_up=CatchUpSettings(seconds=0.0)), calibration)
    pairer = Pairer(settings.sync, settings.reference, tuple(cameras), calibration.time_offset if calibration else 0.0)
    health: Diagnostics | None = None
    last_arrival = 0.0

    def watched() -> Iterator[Image]:
        nonlocal health, last_arrival
        for image in images:
            camera, stamp, _, last_arrival = image
            health = health or Diagnostics(
                pairer, pipeline.framer, {c: f"the {c} camera" for c in pairer.cameras}, image[3]
            )
            yield image
            health.saw(camera, stamp)

    for index, pair in enumerate(pairer.pairs(watched())):
        if isinstance(pipeline, MultiPipeline):
            pipeline.detector = partial(detect, index)
        yield pipeline.process(pair)
    if isinstance(tracker, MultiTracker) and tracker.left_out:
        _LOG.warning(
            "warning: %d detections were left out, as targets.max is %d", tracker.left_out, settings.targets.max
        )
    for kind, problem in (health.report(last_arrival).problems if health else {}).items():
        if not kind.endswith("missing"):  # the remedy is for a live camera
            _LOG.warning("warning: %s", problem)
