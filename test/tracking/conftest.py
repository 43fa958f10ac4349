import numpy as np
import pytest
from tracker_tools import stage


@pytest.fixture(autouse=True)
def seeded_noise():
    stage.random = np.random.default_rng(0)
