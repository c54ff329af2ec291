import pytest

from skyfix import urban
from skyfix.studies.campus import demo_site


@pytest.fixture(scope="session")
def database():
    """The middle of the demo's campus, with a place on Earth."""
    site = demo_site()
    scene = urban.Scene(site.scene.buildings, origin_deg=(52.0, 9.0))
    sensors = dict(zip(site.names, site.sensors_m.tolist(), strict=True))
    return urban.build_database(
        scene, sensors, carrier_hz=2.4e9, area_m=(-99, 99, -81, 81), worlds=3, seed=77
    )


@pytest.fixture(scope="session")
def locator(database):
    return urban.train(database, bandwidth_hz=4e6, seed=77)
