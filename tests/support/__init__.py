"""What the tests and benchmarks share: a real broker, and the real service as a process."""

from pathlib import Path

from scripts.broker import Cluster
from scripts.processes import free_port, wait_until
from tests.support.service import Service

ROOT = Path(__file__).parents[2]

__all__ = ["ROOT", "Cluster", "Service", "free_port", "wait_until"]
