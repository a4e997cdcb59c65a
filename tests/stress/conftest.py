"""The stress suite: quick by default, and at full size with SPOTTER_STRESS=long. SPOTTER_SEED repeats a run."""

import os
import random

import pytest


@pytest.fixture
def size():
    """size(QUICK, LONG) gives the one that applies."""
    return lambda quick, long: long if os.environ.get("SPOTTER_STRESS") == "long" else quick


@pytest.fixture
def chance(request):
    """Random numbers that depend on the seed and the test alone."""
    return random.Random(f"{os.environ.get('SPOTTER_SEED', '1')} {request.node.name}")
