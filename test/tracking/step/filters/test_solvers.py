"""The filters' closed forms against dense linear algebra, on tiny problems."""

import numpy as np
import pytest
import scipy.linalg
import scipy.optimize
import torch

from rgbt_tracker_ros.tracking.common_settings import SolverSettings
from rgbt_tracker_ros.tracking.step.filters import tikhonov
from rgbt_tracker_ros.tracking.step.filters.fourier import Grid, inner, real_inner
from rgbt_tracker_ros.tracking.step.filters.ridge import RidgeFilter
from rgbt_tracker_ros.tracking.step.filters.solver import MaskedFilter

CHANNELS = 2
TARGET = torch.tensor([3.0, 3.0]).double()


class Problem:
    """Random features of unit energy, with the operators A and L as matrices over flattened filters."""

    def __init__(self, cells, seed=0):
        self.cells, self.random = cells, np.random.default_rng(seed)
        self.grid = Grid(cells, torch.device("cpu"), torch.float64)
        self.features = self.sample()
        self.label = self.grid.label(torch.tensor([0.8], dtype=torch.float64))
        lags = (np.arange(cells) + cells // 2) % cells - cells // 2
        self.y = np.exp(-0.5 * (lags[:, None] ** 2 + lags**2) / 0.8**2).ravel()
        self.a = self.correlation(self.features)
        step, identity = np.roll(np.eye(cells), 1, 1) - np.eye(cells), np.eye(cells)
        self.l = np.kron(np.eye(CHANNELS), np.vstack([np.kron(identity, step), np.kron(step, identity)]))
        self.identity = np.eye(CHANNELS * cells**2)
        self.spectrum = spectrum(self.features)
        self.power = real_inner(self.spectrum, self.spectrum)

    def sample(self):
        values = self.random.normal(size=(CHANNELS, self.cells, self.cells))
        return values / np.linalg.norm(values)

    def correlation(self, features):
        return np.array([np.roll(features, lag, (1, 2)).ravel() for lag in np.ndindex(self.cells, self.cells)])

    def step(self, previous, weight, coupling, ridge):
        """The free filter after one step from `previous`."""
        pull = weight * self.l.T @ self.l + coupling * self.identity
        return np.linalg.solve(self.a.T @ self.a + pull + ridge * self.identity, self.a.T @ self.y + pull @ previous)

    def flat(self, filters):
        return self.grid.spatial(filters).numpy().ravel()


def spectrum(values):
    """By torch's own FFT, which the step does not use."""
    return torch.view_as_real(torch.fft.rfft2(torch.from_numpy(values))).movedim(-1, -3)


@pytest.fixture(params=[5, 6])
def problem(request):
    return Problem(request.param)


@pytest.mark.parametrize("cells", [5, 6, 32])
def test_the_matrix_products_are_the_dft_and_its_inverse(cells):
    grid = Grid(cells, torch.device("cpu"), torch.float64)
    values = np.random.default_rng(0).normal(size=(2, 1, 3, cells, cells))
    torch.testing.assert_close(grid.spectrum(torch.from_numpy(values)), spectrum(values))
    np.testing.assert_allclose(grid.spatial(spectrum(values)), values, atol=1e-10)
    np.testing.assert_allclose(grid.energy(spectrum(values)), (values**2).sum((2, 3, 4)))


def test_the_ridge_filter_is_ridge_regression(problem):
    state, a = RidgeFilter(problem.grid, 0.1).start(problem.spectrum, problem.label, TARGET, None), problem.a
    dense = np.linalg.solve(a.T @ a + 0.1 * problem.identity, a.T @ problem.y)
    np.testing.assert_allclose(problem.flat(state["filter"]), dense, atol=1e-10)


def test_the_solve_at_each_frequency_is_the_dense_tikhonov_solution(problem):
    previous, pull = problem.sample(), 0.6 * problem.grid.roughness + 4.0
    damping = pull + 0.01
    prior = spectrum(previous) * pull / damping
    solved = tikhonov.solve([problem.spectrum], tikhonov.gains([problem.spectrum], damping), problem.label, prior)
    np.testing.assert_allclose(problem.flat(solved), problem.step(previous.ravel(), 0.6, 4.0, 0.01), atol=1e-10)


def test_context_samples_are_solved_together(problem):
    contexts, prior = [problem.sample() for _ in range(4)], problem.sample()
    samples = [problem.spectrum, *map(spectrum, contexts)]
    gains = tikhonov.gains(samples, torch.full_like(problem.power, 0.3))
    solved = tikhonov.solve(samples, gains, problem.label, spectrum(prior))
    a, b = problem.a, np.vstack([problem.correlation(context) for context in contexts])
    dense = np.linalg.solve(a.T @ a + b.T @ b + 0.3 * problem.identity, a.T @ problem.y + 0.3 * prior.ravel())
    np.testing.assert_allclose(problem.flat(solved), dense, atol=1e-10)


def test_generalised_singular_values_are_those_of_the_dense_pair(problem):
    varying = scipy.linalg.orth(problem.l.T)  # L's null space has the infinite ones
    a, differences = problem.a @ varying, problem.l @ varying
    dense = scipy.linalg.eigvalsh(a.T @ a, differences.T @ differences)[1 - problem.cells**2 :] ** 0.5
    values = tikhonov.generalised_singular_values(problem.grid, problem.power)[0, 0].numpy()
    assert np.isinf(values[0, 0])
    mirrored = values[:, 1 : (problem.cells + 1) // 2]
    np.testing.assert_allclose(np.sort(np.concatenate([values.ravel()[1:], mirrored.ravel()])), dense, rtol=1e-8)


def test_the_discrepancy_root_is_the_dense_one_and_is_clamped(problem):
    previous, weights = problem.sample(), tikhonov.candidate_weights(problem.grid, 0.6)

    def residual(weight):
        return np.linalg.norm(problem.a @ problem.step(previous.ravel(), weight, 4.0, 0.001) - problem.y)

    predicted = inner(problem.spectrum, spectrum(previous))
    residuals = tikhonov.residual_norms(problem.grid, problem.power, predicted, problem.label, weights, 4.0, 0.001)
    np.testing.assert_allclose(residuals, [residual(weight) for weight in weights.tolist()], rtol=1e-9)
    for share in (0.2, 0.5, 0.9):
        goal = residuals[0].lerp(residuals[-1], share)
        exact = scipy.optimize.brentq(lambda weight, goal=goal: residual(weight) - float(goal), 0.06, 6)
        assert float(tikhonov.discrepancy_root(weights, residuals, goal)) == pytest.approx(exact, rel=0.01)
    assert float(tikhonov.discrepancy_root(weights, residuals, residuals[0] / 2)) == pytest.approx(0.06)
    assert float(tikhonov.discrepancy_root(weights, residuals, residuals[-1] * 2)) == pytest.approx(6)


def refitted(problem, **changes):
    """The state after one solve on new features, its filter before that, and its mask."""
    exact = {"multiplier_decay": 0.0, "slow_weight": 0.0, "spatial_weight": 0.0, "coupling": 1.0}
    solver = MaskedFilter(problem.grid, SolverSettings(**exact | changes))
    mask = torch.zeros_like(problem.grid.window)
    mask[1:4, 2:5] = 1
    state = solver.start(spectrum(problem.sample()), problem.label, TARGET, mask)
    previous = problem.flat(state["filter"])
    state |= solver.learn(state, problem.spectrum, mask.new_ones(()))
    state |= solver.solve(state, problem.label, TARGET, mask)
    return state, previous, np.tile(mask.numpy().ravel() > 0, CHANNELS)


def test_iterations_converge_to_the_exact_masked_minimiser(problem):
    errors = []
    for iterations in (2, 10, 100):
        state, previous, inside = refitted(problem, iterations=iterations)
        a, smooth = problem.a, 0.6 * problem.l.T @ problem.l
        matrix, right = a.T @ a + smooth + 0.001 * problem.identity, a.T @ problem.y + smooth @ previous
        exact = np.zeros_like(previous)
        exact[inside] = np.linalg.solve(matrix[np.ix_(inside, inside)], right[inside])
        errors.append(np.linalg.norm(problem.flat(state["filter"]) - exact) / np.linalg.norm(exact))  # eq. 24
    assert errors[0] > errors[1] > errors[2]
    assert errors[2] < 1e-4
    _, multiplier_change, relative_change, count, weight = state["solver_stats"].tolist()
    assert max(multiplier_change, relative_change) < 1e-4
    assert (count, weight) == (100, 0.6)


def test_a_tolerance_stops_the_iterations(problem):
    def solved(**changes):
        solver = MaskedFilter(problem.grid, SolverSettings(multiplier_decay=0.0, **changes))
        return solver.solve(state | {"template": template}, problem.label, TARGET, problem.grid.window > 0.3)

    state, template = refitted(problem)[0], spectrum(problem.sample())
    stopped = solved(iterations=100, tolerance=0.01)
    _, _, relative_change, count, _ = stopped["solver_stats"].tolist()
    assert relative_change < 0.01
    assert 1 < count < 100
    torch.testing.assert_close(stopped, solved(iterations=round(count)))


@pytest.mark.parametrize("seed", range(3))
def test_a_shift_in_the_fourier_domain_moves_the_target_to_the_centre(seed):
    problem = Problem(6, seed)
    x, y = problem.random.integers(-2, 3, 2).tolist()
    moved = spectrum(np.roll(problem.features, (y, x), (1, 2)))
    torch.testing.assert_close(problem.grid.shifted(moved, torch.tensor([x, y]).double()), problem.spectrum)
    response = problem.grid.response(problem.spectrum, moved)
    assert divmod(int(response.argmax()), 6) == (3 + y, 3 + x)
