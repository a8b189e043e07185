"""Background work."""

from gateway.evidence import checkpoints
from gateway.jobs import Job

JOBS = [Job("checkpoint", "sender", 600, lambda gateway: checkpoints.make(gateway.store))]
