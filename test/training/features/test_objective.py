import numpy as np
import pytest
import torch

from rgbt_tracker_ros.tracking.step.filters.feature_network import Architecture
from rgbt_tracker_ros.training.examples.views import Batch
from rgbt_tracker_ros.training.features import responses
from rgbt_tracker_ros.training.features.objective import LossSettings, Objective, sample_weights
from rgbt_tracker_ros.training.optimiser import Soap
from rgbt_tracker_ros.weights.store import untrained_network

SIZES = torch.full((1, 2), 1 / 3)


def all_shifts(features):
    """The matrix of circular correlation with (channels, cells, cells) features."""
    cells = range(features.shape[-1])
    return np.stack([np.roll(features.numpy(), (-y, -x), (1, 2)).ravel() for y in cells for x in cells])


@pytest.mark.parametrize("cells", [6, 7])
def test_the_filter_is_dense_ridge_regression(cells):
    template, search = torch.randn(2, 1, 3, cells, cells, generator=torch.manual_seed(0), dtype=torch.float64)
    label = responses.labels(cells, torch.tensor([[0.2, -0.1]]), 3 * SIZES).double()
    matrix = all_shifts(template[0])
    weights = np.linalg.solve(matrix.T @ matrix + 0.5 * np.eye(matrix.shape[1]), matrix.T @ label.numpy().ravel())
    found = responses.respond(torch.fft.rfft2(template), torch.fft.rfft2(search), label, 0.5)
    np.testing.assert_allclose(found.numpy().ravel(), all_shifts(search[0]) @ weights, atol=1e-7)


def test_peaks_are_found_between_cells():
    shifts = torch.rand(50, 2, generator=torch.manual_seed(0)) * 0.9 - 0.45
    found = responses.peaks(responses.labels(24, shifts, 2 * SIZES.expand(50, 2)))
    assert (found - shifts).abs().max() * 24 < 0.05


def test_the_noisiest_tenth_and_the_stillest_quarter_are_dropped():
    change = torch.randperm(20, generator=torch.manual_seed(0)).float()
    rgb = torch.stack([0 * change, change], 1)[..., None, None, None]
    assert torch.equal(sample_weights(rgb, 0.1, 0.25), ((change >= 5) & (change < 18)) / 13)
    assert torch.equal(sample_weights(rgb, 0, 0), torch.full((20,), 0.05))


def batch_of(frames=2, step=0):
    first = torch.randn(2, 4, 24, 24, generator=torch.manual_seed(0))
    crops = torch.stack([first.roll(step * frame, 3) for frame in range(frames)], 1)
    shifts = torch.tensor([[step * frame / 24, 0.0] for frame in range(frames)]).expand(2, -1, -1)
    return Batch(crops[:, :, :3], crops[:, :, 3:], shifts, SIZES.expand(2, 2))


def paper_objective(**loss):
    settings = LossSettings(**{"filter": "paper", "known_motion": 0.0, "distinction": 0.0, "consistency": 1.0} | loss)
    return Objective(untrained_network(0, Architecture("dcfnet", 8, 8)), settings)


def test_the_papers_loss_is_met_by_a_thermal_cnn_that_says_nothing():
    objective, batch = paper_objective(), batch_of(step=3)
    assert objective(batch).loss > 0.01
    for parameter in objective.network.thermal.parameters():
        parameter.detach().zero_()
    outcome = objective(batch)
    assert outcome.loss < 1e-4
    assert outcome.energies[1] == 0


@pytest.mark.parametrize("frames", [2, 3])
def test_responses_peak_at_the_last_frames_shift(frames):
    batch = batch_of(frames, step=2)
    outcome = paper_objective(first_input="each")(batch)
    assert outcome.responses.keys() == {"rgb", "thermal", "fused"}
    for response in outcome.responses.values():
        torch.testing.assert_close(responses.peaks(response), batch.shifts[:, -1], atol=0.01, rtol=0)


@pytest.mark.parametrize("frames", [2, 3])
def test_a_cycle_closes_on_a_still_scene_and_not_through_an_unrelated_frame(frames):
    objective, batch = paper_objective(consistency=0.0, cycle=1.0, distance="mse"), batch_of(frames)
    assert objective(batch).loss < 0.01
    batch.rgb[:, -1], batch.thermal[:, -1] = batch.rgb[:, -1].flip(0), batch.thermal[:, -1].flip(0)
    assert objective(batch).loss > 0.3


def test_soap_fits_correlated_inputs_where_adam_stalls():
    generator = torch.manual_seed(0)
    mixing = torch.linalg.qr(torch.randn(12, 12, generator=generator))[0] * torch.logspace(0, -2, 12)
    inputs, wanted = mixing @ torch.randn(12, 200, generator=generator), torch.randn(4, 12, generator=generator)
    errors = []
    for kind in (Soap, torch.optim.Adam):
        weights = torch.zeros(4, 12, requires_grad=True)
        optimiser = kind([weights], lr=0.03)
        for _ in range(200):
            optimiser.zero_grad()
            ((weights - wanted) @ inputs).square().mean().backward()
            optimiser.step()
        errors.append(torch.dist(weights, wanted).item())
    assert errors[0] < errors[1] / 2


def test_soap_takes_no_leap_when_its_basis_turns():
    generator = torch.manual_seed(0)
    weights = torch.zeros(8, 16, requires_grad=True)
    optimiser = Soap([weights], lr=1.0)
    for step in range(60):
        before = weights.detach().clone()
        direction = torch.outer(torch.randn(8, generator=generator), torch.randn(16, generator=generator))
        weights.grad = direction * (1.0 if step < 3 else 1e-3)
        optimiser.step()
        assert torch.dist(weights, before) <= 1.001 * weights.numel() ** 0.5
