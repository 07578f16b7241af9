import subprocess
import sys

PROGRAM = """
import logging
from streamal.config.log import LogSettings
from streamal.cli.running import configure_logs

configure_logs(LogSettings())
for transport in ("[none] (closed)", "[127.0.0.1:9092]"):
    logging.getLogger("kafka.net.transport").error(
        "%s: Error receiving network data closing socket", f"<KafkaTCPTransport {transport}>"
    )
"""


def test_the_clients_read_error_is_logged_only_for_a_socket_that_was_open():
    done = subprocess.run(
        [sys.executable, "-c", PROGRAM], capture_output=True, text=True, check=True
    )
    (line,) = done.stderr.splitlines()
    assert "127.0.0.1:9092" in line
