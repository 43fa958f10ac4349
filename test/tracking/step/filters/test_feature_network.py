import pytest
import torch

from rgbt_tracker_ros.tracking.step.filters.feature_network import Architecture
from rgbt_tracker_ros.weights.store import untrained_network


@pytest.mark.parametrize("backbone", ["strided", "dcfnet"])
def test_features_are_centred_on_their_cells(backbone):
    """Then mirroring the crop and every kernel mirrors the features."""
    network, mirrored = (untrained_network(0, Architecture(backbone)) for _ in range(2))
    mirrored.load_state_dict({name: t.flip(2, 3) if t.ndim == 4 else t for name, t in network.state_dict().items()})
    crops = torch.randn(1, 3, 32, 32)
    features = network("rgb", crops)
    assert features.shape == (1, 8, 32 // network.stride, 32 // network.stride)
    torch.testing.assert_close(mirrored("rgb", crops.flip(2, 3)), features.flip(2, 3), atol=1e-4, rtol=1e-4)


def test_a_shared_cnn_sees_thermal_as_grey():
    network, crops = untrained_network(0, Architecture(shared=True)), torch.randn(2, 1, 16, 16)
    torch.testing.assert_close(network("thermal", crops), network("rgb", crops.repeat(1, 3, 1, 1)))


def test_fusion_concatenates_averages_or_mixes_each_channel():
    rgb, thermal = torch.ones(2, 8, 4, 4), torch.zeros(2, 8, 4, 4)
    joined, mean, mixed = (
        untrained_network(0, Architecture(fusion=fusion)).fuse(rgb, thermal)
        for fusion in ("concatenate", "average", "dff")
    )
    assert torch.equal(joined, torch.cat([rgb, thermal], 1))
    assert torch.equal(mean, rgb / 2)
    assert ((mixed > 0) & (mixed < 1)).all()
    assert mixed.std(1).min() > 0
    assert mixed.std((2, 3)).max() < 1e-6
