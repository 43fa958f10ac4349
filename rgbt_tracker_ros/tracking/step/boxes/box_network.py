"""The box network's layers. A row is one target in one camera; `box_estimator` joins them to the filter.

A box is (x, y, log width, log height), in shares of the crop and from its centre.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from rgbt_tracker_ros.tracking.step.boxes.trunk import Trunk
from rgbt_tracker_ros.tracking.step.sampling import cell_centres, resample, tents, unit

# The network sees the middle of the crop: the filter's window leaves little of the rest, which costs as much again.
FIELD, PIXELS, CELLS = 0.75, 96, 12
CONTEXT, HABITS = 8, 6  # numbers that describe a row, and its recent past: see `BoxNetwork.propose`
_EVIDENCE = 30
_WIDTH, _EXPANDED, _BLOCKS, _KEYS, _DECIDING = 48, 96, 3, 32, 96
# A memory is the keys at 6 x 6 points: 4 x 4 in the box, and a ring around it.
_POINTS, _SPAN = 6, 1.5
_SHARPNESS, _NO_MATCH = 8.0, 0.5  # Of the match between a cell and the points, and the cosine that means none.
_SHIFT_UNIT, _GROWTH_UNIT = 0.125, 0.5


class Proposals(NamedTuple):
    """What each of the 12 x 12 cells says; each is (rows, ..., 144).

    logits: of the IoU between the cell's box and the target's.
    boxes: (4), with the width and height as the log of their change from the last box.
    masks: (4), logits of the target in each quarter of the cell.
    likeness: how well the cell matches the recent memory, about 0 to 1.
    """

    logits: Tensor
    boxes: Tensor
    masks: Tensor
    hidden: Tensor
    likeness: Tensor


def cell_places(like: Tensor) -> Tensor:
    """(12,): where the cells lie along one side of the crop."""
    return FIELD * cell_centres(CELLS, like)


def cell_grid(like: Tensor) -> Tensor:
    """(2, 144): the x and the y of each cell."""
    places = cell_places(like)
    return torch.stack([places.repeat(CELLS), places[:, None].expand(-1, CELLS).flatten()])


def inner_points(memory: Tensor) -> Tensor:
    """(..., 16, channels): the points of a memory that lie in the box."""
    return memory.reshape(*memory.shape[:-2], _POINTS, _POINTS, -1)[..., 1:-1, 1:-1, :].flatten(-3, -2)


class _Block(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.spread = nn.Conv2d(_WIDTH, _WIDTH, 5, padding=2, groups=_WIDTH)
        self.expand, self.project = nn.Conv2d(_WIDTH, _EXPANDED, 1), nn.Conv2d(_EXPANDED, _WIDTH, 1)

    def forward(self, features: Tensor) -> Tensor:
        return features + self.project(self.expand(self.spread(features)).relu_())


class BoxNetwork(nn.Module):
    """thermal_say: 0 to 1, its share of a thermal camera's box. The rules in `thermal` have the rest."""

    def __init__(self) -> None:
        super().__init__()
        self.thermal_say = 0.0
        self.trunk = Trunk()
        fine, middle, coarse = Trunk.channels
        self.from_fine = nn.Conv2d(fine, _WIDTH, 2, 2)
        self.from_middle, self.from_coarse = nn.Conv2d(middle, _WIDTH, 1), nn.Conv2d(coarse, _WIDTH, 1)
        self.to_keys = nn.Conv2d(_WIDTH, _KEYS, 1)
        self.from_maps = nn.Conv2d(2, _WIDTH, 4, 2, 1)
        self.from_matches = nn.Conv2d(_POINTS**2 + 8, _WIDTH, 1)
        self.from_context = nn.Linear(CONTEXT + HABITS - 2, _WIDTH)
        self.blocks = nn.Sequential(*(_Block() for _ in range(_BLOCKS)))
        self.to_proposals = nn.Conv2d(_WIDTH, 9, 1)
        self.decider = nn.Sequential(
            nn.Linear(_WIDTH + CONTEXT + HABITS + _EVIDENCE, _DECIDING),
            nn.ReLU(),
            nn.Linear(_DECIDING, _DECIDING),
            nn.ReLU(),
            nn.Linear(_DECIDING, 16),
        )
        # The first memory's points; the recent one's in the box; and its ring.
        inside = functional.pad(torch.ones(_POINTS - 2, _POINTS - 2), (1, 1, 1, 1)).flatten()
        groups = torch.block_diag(torch.ones_like(inside), torch.stack([inside, 1 - inside]))
        self.point_groups: Tensor
        self.register_buffer("point_groups", groups, persistent=False)
        self.pull_directions: Tensor
        directions = [[2.0, 2.0], [2.0, -2.0], [2.0, 2.0], [2.0, -2.0], [-0.3, 0.0], [0.0, -0.3]]
        self.register_buffer("pull_directions", functional.pad(torch.tensor(directions), (2, 0)), persistent=False)
        with torch.no_grad():
            # The trunk's features are several times as large as the layers' usual start assumes.
            for layer in (self.from_fine, self.from_middle, self.from_coarse, self.to_proposals):
                layer.weight *= 0.2
            self.from_matches.weight *= 3
            assert self.to_proposals.bias is not None
            self.to_proposals.bias.copy_(torch.tensor([-4.0, 0, 0, 0, 0, -2, -2, -2, -2]))

    def embed(self, crops: Tensor) -> tuple[Tensor, Tensor]:
        """Features and unit keys, (rows, channels, 12, 12), of conditioned crops (rows, 3 or 1, 96, 96)."""
        fine, middle, coarse = self.trunk(crops)
        coarse = functional.interpolate(self.from_coarse(coarse), scale_factor=2.0, mode="bilinear")
        features = self.from_fine(fine) + (self.from_middle(middle) + coarse)
        return features, unit(self.to_keys(features), 1)

    @staticmethod
    def remember(keys: Tensor, centre: Tensor, size: Tensor) -> Tensor:
        """(rows, 36, channels): the keys in and around a box."""
        # The trunk's strides leave each cell half a cell up and to the left of its place.
        places = centre[..., None] + size[..., None] * (_SPAN * cell_centres(_POINTS, size)) + 0.5 * FIELD / CELLS
        return resample(keys, tents(places / FIELD, CELLS)).flatten(2).transpose(1, 2)

    def propose(
        self, features: Tensor, keys: Tensor, memories: Tensor, fine_maps: Tensor, maps: Tensor, context: Tensor
    ) -> Proposals:
        """A box and its score for each cell.

        memories: (rows, 72, channels), the first and the recent one.
        fine_maps: (rows, 2, 24, 24), the filter's response and the histogram's likelihood.
        maps: (rows, 3, 12, 12), the image's extent, and the last frames' response and likeness.
        context: (rows, 12), the last box's shape in the crop, the crop's resolution, the camera, the doubt, and the
            running means of the cues. `decide` also gets the size's change since the first box, ahead of these.
        """
        votes = ((_SHARPNESS * unit(memories, -1)) @ keys.flatten(2)).exp()
        totals = self.point_groups @ votes + math.exp(_SHARPNESS * _NO_MATCH)
        likeness = totals.log() * (2 / _SHARPNESS) - 2 * _NO_MATCH
        places = cell_grid(keys)
        # Only the first memory says where in the box a cell lies. The recent one would hand on the last box's errors.
        layers = [votes[:, : _POINTS**2] / totals[:, :1], likeness, maps, (4 * places.abs()).expand(len(keys), -1, -1)]
        matches = torch.cat([layer.reshape(len(keys), -1, CELLS, CELLS) for layer in layers], 1)

        hidden = self.from_maps(fine_maps) + (self.from_matches(matches) + features)
        hidden = self.blocks(hidden + self.from_context(context)[..., None, None]).relu()
        logits, shifts, growths, masks = self.to_proposals(hidden).flatten(2).split([1, 2, 2, 4], 1)
        boxes = torch.cat([places + _SHIFT_UNIT * shifts, _GROWTH_UNIT * growths], 1)
        return Proposals(logits, boxes, masks, hidden.flatten(2), likeness[:, 1])

    def decide(
        self, hidden: Tensor, context: Tensor, prior: Tensor, proposed: Tensor, bias: Tensor, evidence: Tensor
    ) -> tuple[Tensor, Tensor]:
        """The box (rows, 4), and the logits (rows, 2) of its being on the target and of a clear view of that.

        prior: the filter's peak with the last size. The box leaves it only as far as the learnt gates allow.
        proposed: the cells' box; bias: what that lacked on the first frame, with x and y in target sizes.
        evidence: (rows, 4 + 14), the changes of log scale and shape by the first and the recent edges; then cues.
        """
        size = prior[:, 2:].exp()
        lengths = torch.cat([size, torch.ones_like(size)], 1)
        correction = (proposed - prior) / lengths
        changes, cues = evidence.split([4, 14], 1)
        gaps = torch.cat([5 * correction, 5 * bias, 20 * changes], 1)
        inputs = [hidden, context, cues, gaps.tanh(), (gaps[:, :4].abs() + 0.1).log()]
        gates, logits = self.decider(torch.cat(inputs, 1)).split([14, 2], 1)
        moving, biasing, resizing = gates.sigmoid().split([4, 4, 6], 1)
        # Toward the first edges, the recent ones, and the first size.
        pulls = resizing * torch.cat([changes, context[:, :2]], 1)
        return prior + moving * (correction + 2 * biasing * bias) * lengths + pulls @ self.pull_directions, logits
