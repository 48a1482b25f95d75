import pytest

from tests.faults.suite import run_suite


@pytest.mark.usefixtures("kafka_installed")
def test_every_kind_of_fault_leaves_outputs_and_tables_as_in_the_embedded_run(tmp_path):
    counts = run_suite(tmp_path, seed=7, faults=None, signatures=1000, rate=60, report=print)
    assert counts["faults"] == 15
    assert counts["quality"] == counts["signatures"] >= 1000
