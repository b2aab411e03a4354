import pytest


def missed(*values):
    """A target that is not reached. It stands beside a floor under what is."""
    return pytest.param(*values, marks=pytest.mark.xfail(strict=True, reason="a target that is not reached"))
