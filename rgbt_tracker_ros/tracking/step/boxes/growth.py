"""How much a thermal target, and its surroundings, have grown since the last picture that was learnt.

That picture is laid over the crop at the filter's peak, and one Lucas-Kanade step measures the change of scale. The
share of the change that this explains tells a zoom or an approach from a stride or a passer-by.
"""

import torch
from torch import Tensor

from rgbt_tracker_ros.tracking.step.sampling import cell_centres, outer, resample, tents

_SIDE = 64
_BLUR, _SOFTENING = 2.0, 1.0  # Sigmas, in a picture's pixels.
_WINDOW = 0.55  # Sigma of the target's window, in its sizes.
_RIM = 4.0  # The surroundings start where that window has fallen by this factor.
_FAINTNESS = 1000.0  # Their weight, as they may have far less contrast than the target.
_MAX_STEP = 0.2


class Growth:
    """A picture's framing is (targets, 4): the target's place in it, and its resolution, as in `Controls`."""

    def __init__(self, device: torch.device) -> None:
        self._places = cell_centres(_SIDE, torch.zeros((), device=device))
        self._blur, self._soft = _gaussians(self._places, _BLUR), _gaussians(self._places, _SOFTENING)
        # The slope of the mean of two pictures, from their sum.
        self._slope = torch.gradient(self._soft, dim=0)[0] * (_SIDE / 2)
        self._around = _FAINTNESS * outer(torch.cos(torch.pi * self._places).expand(2, -1) ** 2)

    def picture(self, crops: Tensor) -> Tensor:
        """(targets, 1, 64, 64): crops (targets, 1, S, S) less their blur."""
        shrink = tents(self._places, int(crops.shape[-1]))
        small = shrink @ (crops @ shrink.T)
        return small - self._blur @ (small @ self._blur.T)

    def measure(self, now: Tensor, framing: Tensor, last: Tensor, last_framing: Tensor, size: Tensor) -> Tensor:
        """(targets, 2, 2): for the target and then its surroundings, the step of log scale and the share explained."""
        (place, resolution), (last_place, last_resolution) = (f[..., None].split(2, 1) for f in (framing, last_framing))
        offsets = self._places - place
        last = resample(last, tents(last_place + offsets * (resolution / last_resolution), _SIDE))
        on = outer(torch.exp(-0.5 * (offsets / (_WINDOW * size[..., None])).clamp(-5, 5) ** 2))
        off = (1 - _RIM * on).relu()
        windows = torch.stack([on, off * off * self._around], 1).flatten(2)[:, :, None]

        both = now + last
        along_x, along_y = self._soft @ both @ self._slope.T, self._slope @ both @ self._soft.T
        outward = along_x * offsets[:, :1, None] + along_y * offsets[:, 1:, :, None]
        terms = torch.cat([along_x, along_y, outward, self._soft @ (last - now) @ self._soft.T], 1).flatten(2)
        sums = ((terms[:, None] * windows).flatten(1, 2) @ terms.transpose(1, 2)).reshape(-1, 4, 4)
        for _ in "xy":  # Gaussian elimination of the shift
            sums = sums[:, 1:, 1:] - sums[:, 1:, :1] * sums[:, :1, 1:] / (sums[:, :1, :1] + 1e-3)
        squared, shared, _, changed = sums.reshape(-1, 2, 4).split(1, 2)
        step = shared / (squared + 1e-4)
        return torch.cat([step.clamp(-_MAX_STEP, _MAX_STEP), (step * shared / (changed + 1e-6)).clamp(0, 1)], 2)


def _gaussians(places: Tensor, sigma: float) -> Tensor:
    """Rows of weights that sum to 1. Their far tails are cut, as denormal numbers are slow."""
    gaps = (places - places[:, None]) * (_SIDE / sigma)
    weights = torch.exp(-0.5 * gaps * gaps) * (gaps.abs() < 3)
    return weights / weights.sum(1, keepdim=True)
