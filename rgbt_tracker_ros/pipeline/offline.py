"""A whole recording through the node's stages, with no frame dropped."""

import dataclasses
import logging
from collections.abc import Iterable, Iterator
from typing import Any

from rgbt_tracker_ros.pipeline.diagnostics import Diagnostics
from rgbt_tracker_ros.pipeline.output import Output
from rgbt_tracker_ros.pipeline.pipeline import Pipeline
from rgbt_tracker_ros.pipeline.settings import CatchUpSettings, PipelineSettings
from rgbt_tracker_ros.rig.calibration import Calibration
from rgbt_tracker_ros.rig.pairing import Pairer
from rgbt_tracker_ros.tracking.tracker import Tracker

Image = tuple[str, int, Any, float]  # the arguments of `Pairer.push`

_LOG = logging.getLogger(__name__)


def track_images(
    tracker: Tracker,
    settings: PipelineSettings,
    cameras: Iterable[str],
    images: Iterable[Image],
    calibration: Calibration | None = None,
) -> Iterator[Output | None]:
    """Follow `settings.initial_box`. Yields once for each pair, and at the end logs what the node would warn of."""
    if settings.uses_tf:
        raise ValueError("alignment tf needs the running node; for a recording, give a file from rgbt-tracker align")
    pipeline = Pipeline(tracker, dataclasses.replace(settings, catch_up=CatchUpSettings(seconds=0.0)), calibration)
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

    for pair in pairer.pairs(watched()):
        yield pipeline.process(pair)
    for kind, problem in (health.report(last_arrival).problems if health else {}).items():
        if not kind.endswith("missing"):  # the remedy is for a live camera
            _LOG.warning("warning: %s", problem)
