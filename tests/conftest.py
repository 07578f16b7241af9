import os

# The tests run side by side with brokers and services; more threads would only contend.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("OMP_NUM_THREADS", "1")

pytest_plugins = ["tests.support.plugin", "tests.support.tiny_encoder"]
