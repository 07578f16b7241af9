"""What the tests and benchmarks share: a real broker, and the real service as a process."""

from scripts.broker import Cluster
from scripts.processes import free_port, wait_until
from tests.support.service import Service

__all__ = ["Cluster", "Service", "free_port", "wait_until"]
