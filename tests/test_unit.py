"""Runs each group of the C unit and property tests."""

import subprocess

import pytest
from harness import DATA, HELPERS


@pytest.mark.parametrize("group", ["text", "dumps", "logs", "windows", "rules"])
def test_group(group):
    done = subprocess.run([HELPERS / "unit_tests", DATA, group], timeout=300, check=False)
    assert done.returncode == 0
