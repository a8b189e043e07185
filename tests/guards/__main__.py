"""Removes each guard in turn from a copy of the project, and fails unless a test then fails.

Give promise numbers to try only their guards.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.guards.table import GUARDS

ROOT = Path(__file__).parents[2]
TESTS_FAILED = 1  # pytest's exit status. Any other failure, such as a module that no longer imports, proves nothing.


def first_failure(copy, tests):
    """The name of the first test that fails, or None if all pass."""
    paths = [f"tests/gateway/{path}" for path in tests]
    command = [sys.executable, "-m", "pytest", "--exitfirst", "--quiet", "--tb=no", "-rf", *paths]
    # Python would take a cached module for a file that changed within the same second.
    environment = os.environ | {"PYTHONPATH": str(copy), "PYTHONDONTWRITEBYTECODE": "1"}
    done = subprocess.run(command, cwd=copy, env=environment, capture_output=True, text=True)
    if done.returncode not in (0, TESTS_FAILED):
        raise SystemExit(done.stdout + done.stderr)
    return next(
        (line.split(" - ")[0].partition("::")[2] for line in done.stdout.splitlines() if "FAILED" in line), None
    )


def unnoticed(copy, guards):
    if failure := first_failure(copy, {path for guard in guards for path in guard.tests.split()}):
        raise SystemExit(f"{failure} fails with every guard in place")
    missed = 0
    for guard in guards:
        file = copy / "gateway" / guard.file
        source = file.read_text("utf-8")
        file.write_text(source.replace(guard.code, guard.without), "utf-8")
        failure = first_failure(copy, guard.tests.split())
        file.write_text(source, "utf-8")
        print(f"{guard.promise:2} {guard.name:45} {failure or 'NO TEST FAILS'}", flush=True)
        missed += failure is None
    return missed


if __name__ == "__main__":
    chosen = [guard for guard in GUARDS if str(guard.promise) in sys.argv[1:] or not sys.argv[1:]]
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(ROOT, folder, ignore=shutil.ignore_patterns(".*", "__pycache__"), dirs_exist_ok=True)
        missed = unnoticed(Path(folder), chosen)
    print(f"{len(chosen) - missed} of {len(chosen)} guards are noticed when they are removed")
    sys.exit(bool(missed))
