"""The box from the filters and the box network together. The filter's peak leads, and the network corrects it."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from rgbt_tracker_ros.tracking.step.boxes import thermal
from rgbt_tracker_ros.tracking.step.boxes.box_network import (
    CELLS,
    FIELD,
    HABITS,
    PIXELS,
    BoxNetwork,
    Proposals,
    cell_grid,
    cell_places,
)
from rgbt_tracker_ros.tracking.step.boxes.edge_layout import EdgeLayouts
from rgbt_tracker_ros.tracking.step.boxes.field import Field
from rgbt_tracker_ros.tracking.step.boxes.growth import Growth
from rgbt_tracker_ros.tracking.step.estimate import Estimate, fuse, shares
from rgbt_tracker_ros.tracking.step.filters.correlation import Correlation
from rgbt_tracker_ros.tracking.step.filters.features import Crops
from rgbt_tracker_ros.tracking.step.sampling import (
    blend,
    cell_centres,
    find_peak,
    outer,
    resample,
    response_lags,
    tents,
)
from rgbt_tracker_ros.tracking.step.state import Controls, State

_MEMORY_RATE, _RIVALS_RATE, _HABIT_RATE = 0.08, 0.6, 0.15
_LAYOUT_SHARE = 0.25  # of the filter's rate
_CUE_GAIN = 20  # brings the edges' steps to about 1
_NEAR = 0.04  # Sigma, as a share of the crop, of where the filter's peak may lie from the proposed centre.


class Findings(NamedTuple):
    """What learning and training need beside the estimate. Their rows are targets * cameras.

    rivals: (2, 12, 12), the response and the likeness, which show what else is around.
    proposed: (4), the box of the best cells; decided: the network's own last word.
    logits: (2), of its confidence and its clarity.
    grey: (1, S, S), the crop; cues: (6), whose running means are the habits.
    picture, framing: (targets, 1, ...), see `Growth`; None without a thermal camera.
    quality: (targets, cameras, 8), for the confidence model: the logits; the best score elsewhere; the cosines of the
        first and the recent edges; the mask's logit; and how far the proposal is from the prior, now and at first.
    """

    field: Field
    keys: Tensor
    rivals: Tensor
    proposals: Proposals
    proposed: Tensor
    decided: Tensor
    logits: Tensor
    grey: Tensor
    cues: Tensor
    picture: Tensor | None
    framing: Tensor | None
    quality: Tensor


class BoxEstimator:
    def __init__(self, network: BoxNetwork, device: torch.device) -> None:
        self.network, self._edges, self._growth = network, EdgeLayouts(device), Growth(device)

    def start(self, crops: Crops, controls: Controls, seen: Correlation) -> State:
        """Remember the targets at the centres of `crops`."""
        size = controls.size
        centre, embedded = torch.zeros_like(size), self._embed(crops, field := Field())
        memory = _by_camera(self.network.remember(embedded[1], centre.flatten(0, 1), size.flatten(0, 1)), size)
        grey = _grey(crops)
        layout = _by_camera(self._edges.describe(grey, centre.flatten(0, 1), size.flatten(0, 1)), size)
        state = {"first_memory": memory, "memory": memory, "first_layout": layout, "layout": layout}
        state |= {"rivals": size.new_zeros(*size.shape[:2], 2, CELLS, CELLS), "bias": torch.cat([centre, centre], -1)}
        state["layout_variance"] = torch.full_like(layout[:, :, :1], 1e-6)
        state["picture"] = _by_camera(self._growth.picture(grey), size)
        state["framing"] = torch.cat([centre, controls.resolution], -1)
        state["habits"] = size.new_zeros(*size.shape[:2], HABITS)
        state["rivals"] = _by_camera(self._estimate(embedded, crops, controls, seen, state, field)[1].rivals, size)
        # Here the box is known, so the network's error can be taken out from now on.
        proposed = _by_camera(self._estimate(embedded, crops, controls, seen, state, field)[1].proposed, size)
        bias = torch.cat([-proposed[..., :2] / size, size.log() - proposed[..., 2:]], -1)
        return state | {"bias": bias.clamp(-0.4, 0.4)}

    def estimate(
        self, crops: Crops, controls: Controls, seen: Correlation, state: State, field: Field
    ) -> tuple[Estimate, Findings]:
        return self._estimate(self._embed(crops, field), crops, controls, seen, state, field)

    def sample(self, found: Findings, centre: Tensor, size: Tensor) -> State:
        """What this box holds, and what lies around it."""
        row_centres = centre.flatten(0, 1)
        field_centres, field_sizes = found.field.from_crop(row_centres, size.flatten(0, 1))
        memory = _by_camera(self.network.remember(found.keys, field_centres, field_sizes), size)
        rivals = resample(found.rivals, tents(field_centres[..., None] / FIELD + cell_centres(CELLS, size), CELLS))
        layout = _by_camera(self._edges.describe(found.grey, row_centres, size.flatten(0, 1)), size)
        return {"memory": memory, "rivals": _by_camera(rivals, size), "layout": layout}

    def learn(self, state: State, found: Findings, sample: State, rate: Tensor, gate: Tensor) -> State:
        """The entries that change on seeing the target in `sample`. `rate`, the filter's, speeds up the others."""
        memory, layout = sample["memory"], sample["layout"]
        layout_rate, errors = gate * (rate * (rate + _LAYOUT_SHARE)).clamp_max(1), (layout - state["layout"])[:, :, :1]
        changes = {
            "memory": blend(state["memory"], memory, gate * rate.clamp_min(_MEMORY_RATE)),
            "layout": blend(state["layout"], layout, layout_rate),
            "layout_variance": blend(state["layout_variance"], errors * errors, layout_rate),
            "habits": blend(state["habits"], _by_camera(found.cues, rate), gate * _HABIT_RATE),
            "rivals": blend(state["rivals"], sample["rivals"], gate * rate.clamp_min(_RIVALS_RATE)),
        }
        for entry, latest in (("picture", found.picture), ("framing", found.framing)):
            if latest is not None:
                changes[entry] = blend(state[entry], latest, (gate > 0).to(gate.dtype))
        return changes

    def _embed(self, crops: Crops, field: Field) -> tuple[Tensor, Tensor]:
        cuts = [field.image(crop) for crop in crops.values()]
        rows = cuts[0]
        if len(cuts) > 1:
            rows = torch.stack([cut.expand(-1, 3, -1, -1) for cut in cuts], 1).flatten(0, 1)
        return self.network.embed(rows)

    def _estimate(
        self,
        embedded: tuple[Tensor, Tensor],
        crops: Crops,
        controls: Controls,
        seen: Correlation,
        state: State,
        field: Field,
    ) -> tuple[Estimate, Findings]:
        size, rows = controls.size, Controls(*(each.flatten(0, 1) for each in controls))
        flags = [torch.full_like(size[:, :1, :1], float(camera == "thermal")) for camera in crops]
        is_thermal, habits = torch.cat(flags, 1).flatten(0, 1), state["habits"].flatten(0, 1)
        resolution = (field.pixels_across(controls.resolution) * (FIELD / PIXELS)).clamp_max(2).log().flatten(0, 1)
        context = torch.cat([rows.size.log() + 1.4, resolution, is_thermal, rows.doubt, habits], 1)
        proposals, response = self._propose(embedded, seen, state, field, rows.bounds, context)

        area = (rows.size * rows.resolution).prod(1, keepdim=True)
        ruled = is_thermal * (1 - self.network.thermal_say)
        leads = thermal.filter_leads(area, ruled)
        place, pooling, scores = _choose(proposals, response, leads, controls)
        hidden = (proposals.hidden @ pooling)[..., 0]
        proposed = field.to_crop((proposals.boxes @ pooling)[..., 0] + functional.pad(rows.size.log(), (2, 0)))
        # Where the filter leads, its peak is in the chosen cell. Elsewhere it is sought near the proposed centre.
        aim = blend(proposed.detach()[:, :2], place, leads)
        centre, peak = _peak_near(seen.response.flatten(0, 1), aim, _NEAR * (1 + leads))

        grey, layouts = _grey(crops), torch.stack([state["first_layout"], state["layout"]], 2).flatten(0, 1)
        layout = self._edges.describe(grey, centre, rows.size)
        changes, cosines = self._edges.align(layout, layouts, state["layout_variance"].flatten(0, 1))
        cues, evidence = _evidence(centre / rows.size, peak.clamp(-1, 2), scores, changes, cosines, habits)
        prior, context = torch.cat([centre, rows.size.log()], 1), torch.cat([rows.growth, context], 1)
        decided, logits = self.network.decide(hidden, context, prior, proposed, state["bias"].flatten(0, 1), evidence)

        box, verdicts, picture, framing = decided, logits.sigmoid(), None, None
        if "thermal" in crops:
            slot = list(crops).index("thermal")
            picture = self._growth.picture(crops["thermal"])[:, None]
            framing = _by_camera(torch.cat([centre, rows.resolution], 1), size)[:, slot : slot + 1]
            last = state["picture"][:, slot], state["framing"][:, slot]
            growth = self._growth.measure(picture[:, 0], framing[:, 0], *last, size[:, slot])
            growth = growth[:, None].expand(-1, len(crops), -1, -1).flatten(0, 1)
            trend = habits[:, -2:-1] / _CUE_GAIN
            box = prior + thermal.step(decided - prior, changes, trend, growth, area, leads, ruled)
            verdicts = thermal.verdicts(verdicts, peak, cosines.amax(1), is_thermal)
        weight = shares(_by_camera(verdicts[:, :1] * scores[:, :1], size), controls.trust)
        answers = (_by_camera(each, size) for each in (box, *verdicts.split(1, 1), scores[:, :1], peak))
        rivals = torch.cat([response, proposals.likeness.reshape(-1, 1, CELLS, CELLS)], 1)
        mask = (proposals.masks @ pooling).mean(1)
        gaps = torch.stack([proposed - prior, state["bias"].flatten(0, 1)], 1).abs().sum(2)
        quality = _by_camera(torch.cat([logits / 4, scores[:, 1:], cosines.flatten(1), mask / 4, gaps], 1), size)
        findings = Findings(
            field, embedded[1], rivals, proposals, proposed, decided, logits, grey, cues, picture, framing, quality
        )
        return Estimate._make([*answers, weight]), findings

    def _propose(
        self,
        embedded: tuple[Tensor, Tensor],
        seen: Correlation,
        state: State,
        field: Field,
        bounds: Tensor,
        context: Tensor,
    ) -> tuple[Proposals, Tensor]:
        """Each cell's proposal, and the filter's response on the cells, (rows, 1, 12, 12)."""
        # In training, the response stays where the field's centre is, so that it tells the cells which, and not where.
        response = field.cut(seen.response.clamp(-1, 2).flatten(0, 1)[:, None], 2 * CELLS, moves=False)
        fine_maps = torch.cat([response, field.cut(seen.likelihood.flatten(0, 1)[:, None], 2 * CELLS)], 1)
        maps = torch.cat([_inside_image(bounds, field), state["rivals"].flatten(0, 1)], 1)
        memories = torch.cat([state["first_memory"], state["memory"]], 2).flatten(0, 1)
        return self.network.propose(*embedded, memories, fine_maps, maps, context), functional.max_pool2d(response, 2)


def _choose(proposals: Proposals, response: Tensor, leads: Tensor, controls: Controls) -> tuple[Tensor, ...]:
    """The cameras choose one cell together. Each then fits its own box there.

    For each row: that cell's place (2); weights (144, 1) of the cells around it; the best score there, and elsewhere.
    """
    size, scores = controls.size, proposals.logits.detach().sigmoid()[:, 0]
    weights = shares(_by_camera(scores.amax(1, keepdim=True), size), controls.trust)
    choices = fuse(_by_camera(thermal.choices(scores, response, leads), size), weights)
    best = choices.argmax(2).expand(size.shape[:2]).flatten()
    near = _neighbours(size)[best]
    chosen = scores * near
    pooling = chosen * chosen + 1e-8 * near
    best_scores = torch.stack([chosen.amax(1), (scores - chosen).amax(1)], 1)
    return cell_grid(size).T[best], (pooling / pooling.sum(1, keepdim=True))[..., None], best_scores


def _peak_near(response: Tensor, aim: Tensor, sigma: Tensor) -> tuple[Tensor, Tensor]:
    gaps = (response_lags(int(response.shape[-1]), aim) - aim[..., None]) / sigma[..., None]
    return find_peak((response.relu() + 0.01) * outer(torch.exp(-0.5 * gaps * gaps)), response)


def _evidence(
    shift: Tensor, peak: Tensor, scores: Tensor, changes: Tensor, cosines: Tensor, habits: Tensor
) -> tuple[Tensor, Tensor]:
    """The cues, and all that the decider is told beside the cells' features. `shift` is in target sizes.

    The cues are how far it leapt, how much it changed, and how it grew, each about 0 on average. Beside their running
    means they tell an event in a calm scene from the usual course of a wild one.
    """
    leap = shift.abs().sum(1, keepdim=True)
    surprises = torch.cat([leap, (peak - 1).abs(), 1 - cosines[:, 1], 1 - scores[:, :1]], 1)
    cues = torch.cat([(surprises + 0.01).log() + 2, (_CUE_GAIN * changes[:, 1]).tanh()], 1).detach()
    news = (cues - habits)[:, :4]
    return cues, torch.cat(
        [changes.flatten(1), cues[:, :4], news, cosines.flatten(1), peak, scores, leap.clamp_max(2)], 1
    )


def _grey(crops: Crops) -> Tensor:
    greys = [crop if crop.shape[1] == 1 else crop.mean(1, keepdim=True) for crop in crops.values()]
    return greys[0] if len(greys) == 1 else torch.stack(greys, 1).flatten(0, 1)


def _by_camera(rows: Tensor, like: Tensor) -> Tensor:
    return rows.reshape(*like.shape[:2], *rows.shape[1:])


def _inside_image(bounds: Tensor, field: Field) -> Tensor:
    """(rows, 1, 12, 12): the share of each cell that lies within `bounds` (rows, 4)."""
    low, high = (field.from_crop(corner, corner)[0][..., None] for corner in bounds.split(2, 1))
    centres = cell_places(bounds)
    return outer((torch.minimum(centres - low, high - centres) * (CELLS / FIELD) + 0.5).clamp(0, 1))[:, None]


def _neighbours(like: Tensor) -> Tensor:
    """(144, 144): 1 for the cells that touch each cell, and for itself."""
    index = torch.arange(CELLS, device=like.device)
    touching = ((index[:, None] - index).abs() <= 1).to(like.dtype)
    return (touching[:, None, :, None] * touching[None, :, None, :]).reshape(CELLS**2, CELLS**2)
