"""A store and an encoder that write only the abstract methods of their base classes do the main job."""

import pytest
from helpers import picture
from released.shop import ids

from hvdb.testing import StoreConformance


class TestMemoryStore(StoreConformance):
    @pytest.fixture
    def place(self, in_memory):
        return in_memory, "test"


def test_the_main_job_runs_on_plugins(shop):
    hits = shop.search(picture(5), notion="look", where=["style=shoe", "stock<6"])
    assert (hits[0].id, set(ids(hits))) == ("S05", {"S01", "S03", "S05"})
    assert shop.remove("S05") == 1
    report = shop.check()
    assert (report.problems, report.points) == ([], 24)
