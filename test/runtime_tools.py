"""Steps, inputs and settings that the tests of the runtimes share."""

from dataclasses import replace

import numpy as np
import torch
from tracker_tools import walk

from rgbt_tracker_ros.pipeline.settings import NodeSettings
from rgbt_tracker_ros.tracking.registry import build_step
from rgbt_tracker_ros.weights import store, weight_files

UNUSUAL = [
    NodeSettings().updated(changes)
    for changes in (
        {"rgbt.cells": 25, "rgbt.search_scale": 3.0},
        {"rgbt.solver.tolerance": 0.2, "rgbt.solver.iterations": 4, "rgbt.solver.inertia": 0.5},
        {"rgbt.joint_filter": True, "rgbt.solver.adaptive_mask": True},
    )
]
ARCHITECTURES = [{"fusion": "dff"}, {"fusion": "average", "shared": True}, {"backbone": "dcfnet"}]


def eventful():
    """Each camera drops out for a while, and then the target does."""
    scene = walk()[:24]
    for index in (4, 5, 6):
        scene[index] = replace(scene[index][0], rgb=None), scene[index][1]
    scene[9] = replace(scene[9][0], thermal=None), scene[9][1]
    for index in range(14, 18):
        frame, box = scene[index]
        scene[index] = replace(frame, rgb=frame.rgb[::-1].copy(), thermal=frame.thermal[::-1].copy()), box
    return scene


def shipped_step(settings, device="cpu", features=None):
    features = features or store.load_network(weight_files.resolve_weights(settings.weights))
    network = store.load_box_network(weight_files.resolve_weights(None, weight_files.SHIPPED_BOXES_NAME))
    uses_network = getattr(settings, settings.tracker).size_search == "network"
    return build_step(settings.tracker, settings, torch.device(device), features, network if uses_network else None)


def inputs_for(step, cameras, rows, seed=0):
    random = np.random.default_rng(seed)
    shapes = {camera: (rows, step.pixels, step.pixels, 3 if camera == "rgb" else 1) for camera in cameras}
    controls = np.tile([0.25, 0.25, 100, 100, -1, -1, 1, 1, 0, 0, 120, 30, 1, 0, 0.1, 1], (rows, len(cameras), 1))
    controls[..., :2] *= random.uniform(0.7, 1.4, (rows, 1, 2))
    arrays = {camera: random.normal(size=shape) for camera, shape in shapes.items()} | {"controls": controls}
    return {name: array.astype(np.float32) for name, array in arrays.items()}


class WholeNetwork(torch.nn.Module):
    """The tracking network, from a first crop and its box to its proposals for another crop."""

    def __init__(self, network):
        super().__init__()
        self.network = network

    def forward(self, first, boxes, crops, context):
        exposure = 100 + 50 * context[:, :2]
        template = self.network.remember(self.network.embed(first, exposure, context), boxes)
        return self.network(self.network.embed(crops, exposure, context), template, template, context)


def network_inputs(device="cpu"):
    first, crops = torch.randn(2, 2, 3, 128, 128, generator=torch.Generator().manual_seed(0))
    boxes, context = torch.tensor([[0.0, 0, -1.4, -1.4]] * 2), torch.tensor([[-1.4] * 4 + [0, 0], [-1.4] * 4 + [0, 1]])
    return tuple(each.to(device) for each in (first, boxes, crops, context))
