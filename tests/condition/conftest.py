import pytest

from spanwatch.condition import fit
from spanwatch.condition.simulate import simulate_inspections


@pytest.fixture(scope="package")
def inspections():
    return simulate_inspections(400, 16)


@pytest.fixture(scope="package")
def model(inspections):
    return fit(inspections)
