"""The storage tests again, with the `shop` and `store` fixtures in a bucket."""

import os

import obstore
import pytest
from obstore.exceptions import GenericError

import retail_etl
from storage import test_faults, test_races
from storage.test_faults import *  # noqa: F403
from storage.test_races import *  # noqa: F403
from storage.test_store import *  # noqa: F403

# Every case also runs on a folder.
pytestmark = [pytest.mark.thorough, pytest.mark.sampled(every=5)]

if not os.environ.get("RETAIL_ETL_EVERY_FAULT"):  # hundreds of loads, at the emulator's pace
    del test_failing_the_nth_storage_call_leaves_the_old_state_or_the_new  # noqa: F821


@pytest.mark.long
def test_eight_processes_load_different_and_identical_files_at_once(shop):
    test_races.test_eight_processes_load_different_and_identical_files_at_once(shop)


@pytest.mark.sampled(every=1)
@pytest.mark.parametrize("fault", ["failure", "lost reply"])
def test_a_fault_in_the_conditional_write_leaves_the_old_state_or_the_new(
    shop, scene, fault, monkeypatch
):
    second, old, new = scene
    put = obstore.put
    failing = test_faults.Saboteur(fault, 1).wrap(put, GenericError("failed"))
    with monkeypatch.context() as patch:
        patch.setattr(
            obstore, "put", lambda *given, **how: (failing if "mode" in how else put)(*given, **how)
        )
        if fault == "failure":
            with pytest.raises(retail_etl.StorageError, match="running it again is safe"):
                shop.load(second)
        else:
            assert shop.load(second).status == "loaded"
    assert shop.tables() == (old if fault == "failure" else new)
    test_faults.assert_recovers(shop, second, old, new)
