"""What the box network is asked to get right. Boxes are the step's: x, y, log width and log height."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from rgbt_tracker_ros.tracking.step.boxes.box_network import CELLS, FIELD, cell_places
from rgbt_tracker_ros.tracking.step.sampling import outer
from rgbt_tracker_ros.tracking.step.step import Localisation

_HIDDEN, _SEEN = 0.12, 0.4  # Between these visibilities the target goes from absent to present.
_CLEAR = 0.9
_OFF, _ON = 0.15, 0.4  # Between these IoUs a box goes from off the target to on it.
_SPREAD = 0.2  # Sigma, in target sizes, of the cells that are asked for its box.
_WEIGHTS = {"score": 1.0, "ranking": 0.3, "proposals": 2.5, "box": 3.0, "confidence": 0.7, "clarity": 0.5, "mask": 0.7}


class Outcome(NamedTuple):
    """overlaps and presence are (rows,): the IoU of each box, and how far its target counts as there."""

    loss: Tensor
    terms: dict[str, Tensor]
    overlaps: Tensor
    presence: Tensor


def box_loss(found: Localisation, last_size: Tensor, truth: Tensor, visibility: Tensor, masks: Tensor) -> Outcome:
    """For one camera's rows. `last_size` is (rows, 2), `truth` (rows, 4), and the rest are `Truth`'s."""
    assert found.findings is not None
    proposals, box = found.findings.proposals, found.findings.decided
    centre, size = found.findings.field.from_crop(truth[:, :2], truth[:, 2:].exp())
    presence = _ramp(visibility, _HIDDEN, _SEEN) * (centre.abs().amax(1) < 0.47 * FIELD)
    sigmas = (_SPREAD * size).clamp_min(0.55 * FIELD / CELLS)
    nearness = outer(torch.exp(-0.5 * ((cell_places(truth) - centre[..., None]) / sigmas[..., None]) ** 2))
    nearness = nearness.flatten(1)
    attention = nearness / (nearness.sum(1, keepdim=True) + 1e-9) * presence[:, None]

    boxes = proposals.boxes.transpose(1, 2) + functional.pad(last_size.log(), (2, 0))[:, None]
    cell_overlaps, cell_errors = _errors(boxes, torch.cat([centre, size.log()], 1)[:, None])
    overlaps, errors = _errors(box, truth)
    # Quality focal loss: a cell on the target scores its box's IoU, and any other 0.
    logits = proposals.logits[:, 0]
    centred = (1.5 * nearness / (nearness.amax(1, keepdim=True) + 1e-9)).clamp_max(1)
    wanted = cell_overlaps.detach() * centred * presence[:, None]
    focus = (logits.sigmoid() - wanted) ** 2
    # The last stage can only mend a box that is on the right thing.
    reachable = presence * _ramp(_errors(found.findings.proposed.detach(), truth)[0], _OFF, _ON)
    on_target = presence * _ramp(overlaps.detach(), _OFF, _ON)
    clear = on_target * _ramp(visibility, _SEEN, _CLEAR)
    answers = torch.stack([on_target, clear], 1)
    verdicts = functional.binary_cross_entropy_with_logits(found.findings.logits, answers, reduction="none")
    terms = {
        "score": (functional.binary_cross_entropy_with_logits(logits, wanted, reduction="none") * focus).sum(1),
        "ranking": -(attention * (logits.log_softmax(1) - attention.clamp_min(1e-9).log())).sum(1),
        "proposals": (attention * cell_errors).sum(1),
        "mask": _mask_errors(proposals.masks, found.findings.field.cut(masks[:, None], 2 * CELLS)),
        "box": reachable * errors,
        "confidence": verdicts[:, 0],
        "clarity": verdicts[:, 1],
    }
    terms = {name: term.mean() for name, term in terms.items()}
    loss = torch.stack([_WEIGHTS[name] * term for name, term in terms.items()]).sum()
    return Outcome(loss, terms, overlaps.detach(), presence)


def _mask_errors(logits: Tensor, masks: Tensor) -> Tensor:
    """Cross-entropy over the target's area. Masks teach where it ends far faster than its four edges do."""
    wanted = functional.pixel_unshuffle(masks, 2).flatten(2)
    known = wanted.isfinite().flatten(1).all(1)
    wanted = wanted.nan_to_num().clamp(0, 1)
    errors = functional.binary_cross_entropy_with_logits(logits, wanted, reduction="none").sum((1, 2))
    return known * errors / (wanted.sum((1, 2)) + 25)


def _errors(boxes: Tensor, truth: Tensor) -> tuple[Tensor, Tensor]:
    """The IoU, and the GIoU loss plus the mean error in target sizes."""
    half, true_half = boxes[..., 2:].clamp(-8, 2).exp() / 2, truth[..., 2:].exp() / 2
    gap = boxes[..., :2] - truth[..., :2]
    shared = _area((torch.minimum(gap + half, true_half) - torch.maximum(gap - half, -true_half)).relu())
    hull = _area(torch.maximum(gap + half, true_half) - torch.minimum(gap - half, -true_half))
    union = 4 * (_area(half) + _area(true_half)) - shared
    distance = torch.cat([gap / (2 * true_half), boxes[..., 2:] - truth[..., 2:]], -1).abs().mean(-1)
    return shared / union, 2 - shared / union - union / hull + distance


def _area(sides: Tensor) -> Tensor:
    return sides[..., 0] * sides[..., 1]


def _ramp(values: Tensor, low: float, high: float) -> Tensor:
    return ((values - low) / (high - low)).clamp(0, 1)
