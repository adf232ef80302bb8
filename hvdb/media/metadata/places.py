"""From a position to a town, a region and a country.

towns.npz is cut down from GeoNames (geonames.org, CC BY 4.0) by tests/media/make_towns.py.
"""

import math
import threading
from functools import cache
from pathlib import Path

import numpy as np

_KM_PER_DEGREE = 111.2
_FARTHEST_KM = 100
_NEAR_KM = 35  # no city reaches farther from its centre
_PEOPLE_PER_KM2 = 10_000  # gives a city's reach from its population
_ENCLAVE_PEOPLE, _ENCLAVE_KM = 1000, 0.6
_loading = threading.Lock()


class _Gazetteer:
    """The towns as arrays in the order of their latitudes, so that a lookup reads one narrow band."""

    def __init__(self) -> None:
        with np.load(Path(__file__).with_name("towns.npz")) as towns:
            self._latitudes, self._longitudes = towns["millidegrees"] / 1000
            self._populations = towns["thousands_of_people"] * 1000.0
            self._region_numbers = towns["region_numbers"]
            self._names = towns["names"].tobytes().decode().split("\n")
            self._regions = [line.split("\t") for line in towns["regions"].tobytes().decode().split("\n")]

    def place_of(self, latitude: float, longitude: float, within_km: float) -> tuple[str, ...]:
        margin = within_km / _KM_PER_DEGREE
        first, last = self._latitudes.searchsorted([latitude - margin, latitude + margin])
        degrees_east = np.abs(self._longitudes[first:last] - longitude)
        across = np.minimum(degrees_east, 360 - degrees_east) * math.cos(math.radians(latitude))
        is_close = across <= margin
        close = first + np.flatnonzero(is_close)
        distances = _KM_PER_DEGREE * np.hypot(across[is_close], self._latitudes[close] - latitude)
        if not len(close) or distances.min() > within_km:
            return ()
        reaches = np.sqrt(self._populations[close] / (math.pi * _PEOPLE_PER_KM2))
        is_reached = distances <= reaches
        # An enclave such as the Vatican may be nearer than the centre of the city that lies all round it.
        is_small_and_far = (self._populations[close] <= _ENCLAVE_PEOPLE) & (distances > _ENCLAVE_KM)
        is_passed_over = is_small_and_far & is_reached.any()
        chosen = close[np.where(is_passed_over, np.inf, distances).argmin()]
        region = self._region_numbers[chosen]
        # The nearest entry is often a city's quarter, where people expect the city.
        around = close[is_reached & (self._region_numbers[close] == region)]
        if len(around):
            chosen = around[self._populations[around].argmax()]
        return tuple(filter(None, (self._names[chosen], *self._regions[region])))


def place_of(latitude: float, longitude: float) -> tuple[str, ...]:
    """Name a position.

    Args:
        latitude: Degrees north.
        longitude: Degrees east.

    Returns:
        The largest city that reaches it, or else the nearest town; then its region, if it has one, and
        its country. Nothing if no town is within 100 km.
    """
    with _loading:
        gazetteer = _gazetteer()
    near = gazetteer.place_of(latitude, longitude, _NEAR_KM)
    return near or gazetteer.place_of(latitude, longitude, _FARTHEST_KM)


@cache
def _gazetteer() -> _Gazetteer:
    return _Gazetteer()
