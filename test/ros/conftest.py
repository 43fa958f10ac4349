import pytest


@pytest.fixture
def rig():
    """Makes `ros_rig.Rig`s, and closes them after the test. In parameter names, __ stands for a dot."""
    from ros_rig import Rig

    made = []
    yield lambda **options: made.append(Rig(**options)) or made[-1]
    for each in made:
        each.close()
