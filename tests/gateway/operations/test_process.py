import importlib
from pathlib import Path

import gateway
from gateway.operations import process


def test_every_declared_job_is_run():
    parts = [file.parent.name for file in Path(gateway.__file__).parent.glob("*/jobs.py")]
    declared = [job for part in parts for job in importlib.import_module(f"gateway.{part}.jobs").JOBS]
    assert declared
    assert set(process.JOBS) == set(declared)
