"""Background work."""

from gateway.jobs import Job

JOBS: list[Job] = []
