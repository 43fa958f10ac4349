"""The tracking network's geometry, and what its shipped weights can do."""

import io

import numpy as np
import onnxruntime
import pytest
import torch
from runtime_tools import WholeNetwork, network_inputs

from rgbt_tracker_ros.data.synthetic.scene import Scene
from rgbt_tracker_ros.tracking.crop import sample
from rgbt_tracker_ros.tracking.normalisation import ContrastNormaliser
from rgbt_tracker_ros.tracking.step.network import colours
from rgbt_tracker_ros.tracking.step.network.backbone import Backbone
from rgbt_tracker_ros.tracking.step.network.tracking_network import PIXELS, cell_places, fused_logits
from rgbt_tracker_ros.tracking.targets.region import SearchRegion
from rgbt_tracker_ros.weights import store
from rgbt_tracker_ros.weights.pretrained import load_backbone
from rgbt_tracker_ros.weights.weight_files import resolve_weights


def test_a_cell_lies_at_the_middle_of_the_pixels_that_it_sees():
    backbone, crop = Backbone(), torch.ones(1, 3, PIXELS, PIXELS, requires_grad=True)
    for parameter in backbone.parameters():
        torch.nn.init.constant_(parameter, 0.1)
    backbone(crop)[0][0, 0, 5, 9].backward()
    seen = (crop.grad[0, 0].nonzero().flip(1).float().mean(0) + 0.5) / PIXELS - 0.5
    torch.testing.assert_close(cell_places(crop)[:, 5 * 16 + 9], seen)


def test_colours_are_counted_as_the_camera_gave_them_whatever_the_exposure():
    picture = torch.full((1, 3, PIXELS, PIXELS), 90.0)
    picture[0, 0, 44:84, 44:84] = 220
    centre, size, colour = torch.zeros(1, 2), torch.full((1, 2), 40 / PIXELS), torch.zeros(1, 1)
    one, other = (
        colours.memberships((picture - level) / spread, torch.tensor([[level, spread]]), colour)
        for level, spread in ((100.0, 30.0), (40.0, 60.0))
    )
    histograms = colours.count(*one, centre, size)
    torch.testing.assert_close(histograms.sum((2, 3)), torch.ones(1, 2))
    torch.testing.assert_close(colours.count(*other, centre, size), histograms)
    likely = colours.likelihood(*other, histograms).view(32, 32)
    assert likely[16, 16] > 0.9 and likely[2, 2] < -0.9


def test_a_blind_camera_has_no_say():
    logits = torch.tensor([[[3.0, -3.0], [-9.0, 9.0]]])
    torch.testing.assert_close(fused_logits(logits, torch.tensor([[[9.0], [-9.0]]])), logits[:, 0], atol=0.01, rtol=0)


@pytest.mark.filterwarnings("ignore")
@torch.no_grad()
def test_onnx_runtime_gives_what_torch_does():
    pytest.importorskip("torch", "2.5")
    whole, inputs = WholeNetwork(store.untrained_tracking_network()).eval(), network_inputs()
    wanted, names = whole(*inputs), ["first", "boxes", "crops", "context"]
    torch.onnx.export(whole, inputs, model := io.BytesIO(), opset_version=16, input_names=names, dynamo=False)
    session = onnxruntime.InferenceSession(model.getvalue(), providers=["CPUExecutionProvider"])
    for found, each in zip(
        session.run(None, dict(zip(names, map(np.asarray, inputs), strict=True))), wanted, strict=True
    ):
        np.testing.assert_allclose(found, each, atol=1e-4)


def test_another_backbone_is_refused(tmp_path):
    store.save_tracking_network(tmp_path / "model.safetensors", store.untrained_tracking_network(), {})
    with pytest.raises(ValueError, match=r"does not hold MobileNetV4-Conv-Small.*bn1"):
        load_backbone(Backbone(), str(tmp_path))


@pytest.mark.parametrize("camera", ["rgb", "thermal"])
@torch.no_grad()
def test_the_shipped_weights_box_a_target_that_has_moved_and_score_nothing_without_it(camera):
    scene, network = Scene(seed=1, hazards=False), store.load_tracking_network(resolve_weights("tracker.safetensors"))

    def seen(index, region):
        normaliser, context = ContrastNormaliser(), torch.tensor([region.context(first_region, camera == "thermal")])
        crop = normaliser.apply(sample(getattr(scene, camera)(index), region.centre, region.extent, PIXELS))
        crop = torch.from_numpy(crop).view(1, PIXELS, PIXELS, -1).permute(0, 3, 1, 2).expand(-1, 3, -1, -1)
        return network.embed(crop, torch.tensor([[normaliser.level, normaliser.spread]]), context), context

    def best(index, region):
        features, context = seen(index, region)
        found = network(features, template, template, context)
        score, cell = found.logits[0].sigmoid().max(0)
        return score, region.box(*found.boxes[0, :, cell].tolist())

    region = first_region = SearchRegion.around(scene.box(0))
    first = region.encode(scene.box(0))
    template, truth = network.remember(seen(0, region)[0], torch.tensor([first])), scene.box(10)
    score, box = best(
        10, region._replace(centre=(truth.centre[0] + truth.width / 2, truth.centre[1] - truth.width / 2))
    )
    assert score > 0.5 and box.iou(truth) > 0.7
    assert best(10, region._replace(centre=region.point(0, -1)))[0] < 0.3
