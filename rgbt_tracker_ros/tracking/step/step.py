"""One frame's tensor work for a batch of targets. Tracking compiles it, and training calls it as it is."""

from collections.abc import Mapping
from typing import NamedTuple

import torch
from torch import Tensor

from rgbt_tracker_ros.tracking.common_settings import CommonSettings
from rgbt_tracker_ros.tracking.step import peak_estimator
from rgbt_tracker_ros.tracking.step.boxes.box_estimator import BoxEstimator, Findings
from rgbt_tracker_ros.tracking.step.boxes.box_network import BoxNetwork, inner_points
from rgbt_tracker_ros.tracking.step.boxes.field import Field
from rgbt_tracker_ros.tracking.step.estimate import Estimate, fuse
from rgbt_tracker_ros.tracking.step.filters import histogram
from rgbt_tracker_ros.tracking.step.filters.correlation import Correlation, CorrelationFilter
from rgbt_tracker_ros.tracking.step.filters.features import Crops, Features
from rgbt_tracker_ros.tracking.step.filters.fourier import Grid
from rgbt_tracker_ros.tracking.step.sampling import unit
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
        """The whole state of new targets, which lie at the centres of the crops, and their "description"."""
        crops, controls = unpack(inputs)
        state = self.filter.start(crops, controls)
        if not self._boxes:
            return {}, state
        state |= self._boxes.start(crops, controls, self.filter.correlate(crops, controls, state))
        return {"description": _description(state)}, state

    def track(self, inputs: Tensors, state: State) -> tuple[Tensors, State]:
        """Find each target and learn from it, as far as each camera is sure of it.

        The outputs are the fused "response" and "relative_response", over its usual peak (targets, cells, cells);
        "cameras" (targets, cameras, 9), the fields of `Estimate` side by side; and the masked filter's "convergence"
        (targets, cameras, 5). The box network adds each camera's "cues" (see `Findings`) and "description" of the box.
        """
        crops, controls = unpack(inputs)
        found = self.localise(crops, controls, state)
        estimate = found.estimate
        box = fuse(estimate.box, estimate.weight).expand_as(estimate.box)
        outputs, sample = dict(_outputs(found.seen, estimate, state)), self._sample(found, box)
        if found.findings:
            outputs["cues"], outputs["description"] = found.findings.quality, _description(sample)
        return outputs, self._learn(state, found, sample, box, controls.rate, learning_gate(estimate, controls))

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
        return self._learn(state, found, self._sample(found, box), box, rate, gate)

    def _sample(self, found: Localisation, box: Tensor) -> State:
        """What the box holds, under the names of the state's running means of it."""
        centre, size = box[..., :2], box[..., 2:].exp()
        sample = {"histograms": histogram.count(found.seen.bins, centre, size, self.filter.grid)}
        return sample | (self._boxes.sample(found.findings, centre, size) if self._boxes and found.findings else {})

    def _learn(
        self, state: State, found: Localisation, sample: State, box: Tensor, rate: Tensor, gate: Tensor
    ) -> State:
        centre, rate, gate, peak = box[..., :2], rate[..., 0], gate[..., 0], found.estimate.peak[..., 0]
        changes = self.filter.learn(state, found.seen, centre, sample["histograms"], peak, rate, gate)
        if self._boxes and found.findings:
            changes |= self._boxes.learn(state, found.findings, sample, rate, gate)
        return changes


def _description(sample: State) -> Tensor:
    """(targets, cameras, length): unit keys at 16 points, the edges' layout, and the two histograms."""
    keys = unit(inner_points(sample["memory"]), -1)
    return torch.cat([keys.flatten(2), sample["layout"][:, :, 0], sample["histograms"].flatten(2)], 2)


def _outputs(seen: Correlation, estimate: Estimate, state: State) -> Tensors:
    relative = estimate.weight[..., None] * seen.response
    response = state["usual_peak"][..., None, None] * relative
    outputs = {"response": response.sum(1), "relative_response": relative.sum(1), "cameras": torch.cat(estimate, -1)}
    return outputs | ({"convergence": state["solver_stats"].clone()} if "solver_stats" in state else {})


def unpack(inputs: Tensors) -> tuple[Crops, Controls]:
    crops = {name: crop.permute(0, 3, 1, 2) for name, crop in inputs.items() if name != "controls"}
    return crops, Controls.unpack(inputs["controls"])


def learning_gate(estimate: Estimate, controls: Controls) -> Tensor:
    gate = ((estimate.confidence - _GATE_LOW) / (_GATE_HIGH - _GATE_LOW)).clamp(0, 1)
    gate = gate * (estimate.clarity / _CLEAR).clamp_max(1) * controls.trust
    return torch.maximum(gate, controls.least_gate * (controls.trust > 0))
