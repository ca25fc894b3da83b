import os
import signal
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "suite",
    deadline=None,
    derandomize="CI" in os.environ,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("suite")
# A job in the background starts with Ctrl-C ignored, and some tests press it.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def data_folder():
    if "LASSOLDA_DATA" not in os.environ:
        pytest.skip("LASSOLDA_DATA is not set")
    return Path(os.environ["LASSOLDA_DATA"])


@pytest.fixture(scope="session")
def real_data(data_folder):
    """Loads a data set by name, as (X, y)."""

    def load(name):
        with np.load(data_folder / f"{name}.npz") as stored:
            return stored["X"].astype(float), stored["y"]

    return load
