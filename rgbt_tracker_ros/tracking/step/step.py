"""One frame's tensor work for a batch of targets. Tracking compiles it, and training calls it as it is."""

from collections.abc import Mapping
from typing import NamedTuple

import torch
from torch import Tensor

from rgbt_tracker_ros.tracking.common_settings import CommonSettings
from rgbt_tracker_ros.tracking.step import peak_estimator
from rgbt_tracker_ros.tracking.step.boxes.box_estimator import BoxEstimator, Findings
from rgbt_tracker_ros.tracking.step.boxes.box_network import BoxNetwork
from rgbt_tracker_ros.tracking.step.boxes.field import Field
from rgbt_tracker_ros.tracking.step.estimate import Estimate, fuse
from rgbt_tracker_ros.tracking.step.filters.correlation import Correlation, CorrelationFilter
from rgbt_tracker_ros.tracking.step.filters.features import Crops, Features
from rgbt_tracker_ros.tracking.step.filters.fourier import Grid
from rgbt_tracker_ros.tracking.step.state import Controls, State

# Learning fades in between these confidences.
_GATE_LOW, _GATE_HIGH = 0.25, 0.75
_CLEAR = 0.7  # the clarity from which it is at its full rate

Tensors = Mapping[str, Tensor]


class Localisation(NamedTuple):
    seen: Correlation
    estimate: Estimate
    findings: Findings | None


class Step:
    """`start`, `track`, `locate` and `solve` take inputs and a state, and give outputs and the state's changed entries.

    The inputs are "controls" (see `Controls`) and, under each camera's name, conditioned crops (targets, S, S, 3 or 1).
    """

    def __init__(self, features: Features, grid: Grid, settings: CommonSettings, network: BoxNetwork | None) -> None:
        self.filter = CorrelationFilter(features, grid, settings)
        self.pixels, self.joint, self.device = grid.cells * features.stride, features.joint, grid.device
        self._boxes = BoxEstimator(network, grid.device) if network else None

    def start(self, inputs: Tensors, state: State) -> tuple[Tensors, State]:
        """The whole state of new targets, which lie at the centres of the crops."""
        crops, controls = unpack(inputs)
        state = self.filter.start(crops, controls)
        if self._boxes:
            state |= self._boxes.start(crops, controls, self.filter.correlate(crops, controls, state))
        return {}, state

    def track(self, inputs: Tensors, state: State) -> tuple[Tensors, State]:
        """Find each target and learn from it, as far as each camera is sure of it.

        The outputs are the fused "response" (targets, cells, cells); "cameras" (targets, cameras, 9), the fields of
        `Estimate` side by side; and the masked filter's "convergence" (targets, cameras, 5).
        """
        crops, controls = unpack(inputs)
        found = self.localise(crops, controls, state)
        estimate = found.estimate
        box = fuse(estimate.box, estimate.weight).expand_as(estimate.box)
        learnt = self.update(state, found, box, controls.rate, learning_gate(estimate, controls))
        return _outputs(found.seen, estimate, state), learnt

    def locate(self, inputs: Tensors, state: State) -> tuple[Tensors, State]:
        """The outputs of `track` from the filters' peaks alone, at a quarter of its cost. Nothing is learnt."""
        crops, controls = unpack(inputs)
        seen = self.filter.correlate(crops, controls, state)
        return _outputs(seen, peak_estimator.estimate(seen, controls, [0.0] * len(crops)), state), {}

    def solve(self, inputs: Tensors, state: State) -> tuple[Tensors, State]:
        """Solve the filters for what they have learnt. It takes no crops."""
        return {}, self.filter.solve(state, Controls.unpack(inputs["controls"]).size)

    def localise(self, crops: Crops, controls: Controls, state: State, field: Field | None = None) -> Localisation:
        seen = self.filter.correlate(crops, controls, state)
        if self._boxes:
            return Localisation(seen, *self._boxes.estimate(crops, controls, seen, state, field or Field()))
        # Temperatures are left out: they pull the box to whoever is warmer.
        colour_weights = [self.filter.features.colour_weight * (camera == "rgb") for camera in crops]
        return Localisation(seen, peak_estimator.estimate(seen, controls, colour_weights), None)

    def update(self, state: State, found: Localisation, box: Tensor, rate: Tensor, gate: Tensor) -> State:
        """The entries that change on learning `box`. `rate` and `gate` are (targets, cameras, 1)."""
        centre, size, rate, gate = box[..., :2], box[..., 2:].exp(), rate[..., 0], gate[..., 0]
        changes = self.filter.learn(state, found.seen, centre, size, found.estimate.peak[..., 0], rate, gate)
        if self._boxes and found.findings:
            changes |= self._boxes.learn(state, found.findings, centre, size, rate, gate)
        return changes


def _outputs(seen: Correlation, estimate: Estimate, state: State) -> Tensors:
    response = (estimate.weight * state["usual_peak"][..., None])[..., None] * seen.response
    outputs = {"response": response.sum(1), "cameras": torch.cat(estimate, -1)}
    return outputs | ({"convergence": state["solver_stats"].clone()} if "solver_stats" in state else {})


def unpack(inputs: Tensors) -> tuple[Crops, Controls]:
    crops = {name: crop.permute(0, 3, 1, 2) for name, crop in inputs.items() if name != "controls"}
    return crops, Controls.unpack(inputs["controls"])


def learning_gate(estimate: Estimate, controls: Controls) -> Tensor:
    gate = ((estimate.confidence - _GATE_LOW) / (_GATE_HIGH - _GATE_LOW)).clamp(0, 1)
    return torch.maximum(gate * (estimate.clarity / _CLEAR).clamp_max(1), controls.least_gate) * controls.trust
