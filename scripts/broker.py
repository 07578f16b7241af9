"""Real Apache Kafka on loopback, fetched from Maven Central. Needs only the standard library."""

import base64
import fcntl
import os
import re
import secrets
import shutil
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from scripts.processes import Process, free_port

KAFKA_VERSION = "4.3.0"
LOG4J_VERSION = "2.25.4"  # That of the log4j-api which this Kafka depends on
LOGGING_ARTIFACTS = (
    ("org.apache.logging.log4j", "log4j-core", LOG4J_VERSION),
    ("org.apache.logging.log4j", "log4j-slf4j-impl", LOG4J_VERSION),
)
INSTALL = "On Debian or Ubuntu: apt-get install openjdk-17-jdk-headless maven"
JVM_FLAGS = ("-Xms64m", "-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1")
STARTED = "Kafka Server started"
LOGGING = """\
appender.out.type=Console
appender.out.name=out
appender.out.layout.type=PatternLayout
appender.out.layout.pattern=%d %p %m%n
rootLogger.level=WARN
rootLogger.appenderRef.out.ref=out
logger.start.name=kafka.server.KafkaRaftServer
logger.start.level=INFO
"""


class BrokerError(Exception):
    """Kafka could not be fetched or set up."""


@dataclass(frozen=True)
class SecureListener:
    """A SASL_SSL listener: SCRAM-SHA-256, SCRAM-SHA-512, PLAIN, and OAUTHBEARER unsigned."""

    brokers: str
    ca_file: Path
    username: str
    password: str


class Node(Process):
    """One broker, which is also a controller."""

    def wait_ready(self) -> None:
        self.wait_for(lambda: STARTED in self.output, "Kafka had started", timeout=180)

    def restart(self) -> None:
        """Kill the node if it runs, and bring it back with its data."""
        self.kill()
        self.launch()
        self.wait_ready()


class Cluster:
    """Kafka for the length of a `with` block. Its data is deleted at the end.

    `brokers` is the plaintext address. With `secure`, each node has a second listener, which
    `secure_listener` describes. `settings` override those of the brokers, and may name the classes
    of `plugins`, which are Java source files.
    """

    def __init__(
        self,
        size: int = 1,
        *,
        version: str = KAFKA_VERSION,
        port: int | None = None,
        secure: bool = False,
        settings: Mapping[str, object] | None = None,
        plugins: Sequence[Path] = (),
    ) -> None:
        listeners = ("PLAINTEXT", "CONTROLLER", *(["SECURE"] if secure else []))
        self._ports = {name: [free_port() for _ in range(size)] for name in listeners}
        if port:
            self._ports["PLAINTEXT"] = list(range(port, port + size))
        self._size, self._version = size, version
        self._overrides = dict(settings or {})
        self._plugins = plugins
        self._id = base64.urlsafe_b64encode(b"\0" + secrets.token_bytes(15)).decode().rstrip("=")
        self._password = secrets.token_hex(12)
        self.brokers = self._addresses("PLAINTEXT")
        self.nodes: list[Node] = []

    def __enter__(self) -> Self:
        self.folder = Path(tempfile.mkdtemp(prefix="kafka-"))
        try:
            self._start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        for node in self.nodes:
            node.kill()
        shutil.rmtree(self.folder)

    @property
    def secure_listener(self) -> SecureListener:
        addresses = self._addresses("SECURE")
        return SecureListener(addresses, self.folder / "ca.pem", "streamal", self._password)

    def _addresses(self, listener: str) -> str:
        return ",".join(f"127.0.0.1:{port}" for port in self._ports[listener])

    def _start(self) -> None:
        java, classes = _java(), self.folder / "plugins"
        class_path = ["-cp", f"{fetch(self._version) / '*'}{os.pathsep}{classes}"]
        self._java = [java, *JVM_FLAGS, *class_path]
        if self._plugins:
            sources = map(str, self._plugins)
            _run(self._tool("javac"), "-proc:none", *class_path, "-d", str(classes), *sources)
        logging = self.folder / "log4j2.properties"
        logging.write_text(LOGGING)
        self._java.append(f"-Dlog4j2.configurationFile={logging}")
        if "SECURE" in self._ports:
            self._make_certificate()
        with ThreadPoolExecutor() as pool:
            self.nodes = list(pool.map(self._format, range(self._size)))
        for node in self.nodes:
            node.launch()
        for node in self.nodes:
            node.wait_ready()

    def _format(self, index: int) -> Node:
        path = self.folder / f"node-{index}.properties"
        path.write_text("".join(f"{key}={value}\n" for key, value in self._settings(index).items()))
        options = [f"--cluster-id={self._id}", f"--config={path}"]
        if "SECURE" in self._ports:
            user = f"[name={self.secure_listener.username},password={self._password}]"
            options += [f"--add-scram=SCRAM-SHA-{bits}={user}" for bits in (256, 512)]
        _run(*self._java, "kafka.tools.StorageTool", "format", *options)
        return Node([*self._java, "kafka.Kafka", str(path)], path.with_suffix(".log"))

    def _settings(self, index: int) -> dict[str, object]:
        voters = enumerate(self._addresses("CONTROLLER").split(","))
        listeners = (f"{name}://127.0.0.1:{ports[index]}" for name, ports in self._ports.items())
        copies = min(self._size, 3)
        in_sync = copies // 2 + 1
        return {
            "node.id": index,
            "process.roles": "broker,controller",
            "log.dirs": self.folder / f"data-{index}",
            "listeners": ",".join(listeners),
            "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,"
            "SECURE:SASL_SSL",
            "controller.listener.names": "CONTROLLER",
            "controller.quorum.voters": ",".join(f"{node}@{address}" for node, address in voters),
            "auto.create.topics.enable": "false",
            "default.replication.factor": copies,
            "min.insync.replicas": in_sync,
            "offsets.topic.replication.factor": copies,
            "offsets.topic.num.partitions": 1,
            "transaction.state.log.replication.factor": copies,
            "transaction.state.log.min.isr": in_sync,
            "transaction.state.log.num.partitions": 1,
            "share.coordinator.state.topic.replication.factor": copies,
            "share.coordinator.state.topic.min.isr": in_sync,
            "group.initial.rebalance.delay.ms": 0,
            "group.min.session.timeout.ms": 1000,
            "log.cleaner.dedupe.buffer.size": 8 << 20,
            "log.index.size.max.bytes": 1 << 20,
            **(self._security() if "SECURE" in self._ports else {}),
            **self._overrides,
        }

    def _security(self) -> dict[str, object]:
        user = self.secure_listener.username
        logins = {
            "SCRAM-SHA-256": "scram.ScramLoginModule required",
            "SCRAM-SHA-512": "scram.ScramLoginModule required",
            "PLAIN": f'plain.PlainLoginModule required user_{user}="{self._password}"',
            "OAUTHBEARER": "oauthbearer.OAuthBearerLoginModule required "
            'unsecuredLoginStringClaim_sub="broker"',
        }
        return {
            "ssl.keystore.type": "PKCS12",
            "ssl.keystore.location": self.folder / "broker.p12",
            "ssl.keystore.password": self._password,
            "sasl.enabled.mechanisms": ",".join(logins),
            **{
                f"listener.name.secure.{mechanism.lower()}.sasl.jaas.config": (
                    f"org.apache.kafka.common.security.{login};"
                )
                for mechanism, login in logins.items()
            },
        }

    def _tool(self, name: str) -> str:
        path = Path(self._java[0]).resolve().with_name(name)
        if not path.exists():
            raise BrokerError(f"this Java has no `{name}`. {INSTALL}")
        return str(path)

    def _make_certificate(self) -> None:
        keytool = [self._tool("keytool"), "-alias", "broker"]
        keytool += ["-keystore", str(self.folder / "broker.p12"), "-storepass", self._password]
        subject = ["-dname", "CN=localhost", "-ext", "SAN=IP:127.0.0.1,DNS:localhost"]
        _run(*keytool, "-genkeypair", "-keyalg", "EC", *subject)
        _run(*keytool, "-exportcert", "-rfc", "-file", str(self.secure_listener.ca_file))


def fetch(version: str = KAFKA_VERSION) -> Path:
    """Return the folder of Kafka's jars, and download them if it is not there yet."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "streamal"
    cache.mkdir(parents=True, exist_ok=True)
    jars = cache / f"kafka-{version}"
    with (cache / "kafka.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not jars.exists():
            with tempfile.TemporaryDirectory(dir=cache) as work:
                _download(Path(work), version).rename(jars)
    return jars


def _download(work: Path, version: str) -> Path:
    if not shutil.which("mvn"):
        raise BrokerError(f"fetching Kafka needs Maven, and `mvn` is not on PATH. {INSTALL}")
    coordinates = "<groupId>{}</groupId><artifactId>{}</artifactId><version>{}</version>".format
    artifacts = [("org.apache.kafka", "kafka_2.13", version), *LOGGING_ARTIFACTS]
    dependencies = "".join(f"<dependency>{coordinates(*each)}</dependency>" for each in artifacts)
    pom = work / "pom.xml"
    pom.write_text(
        f"<project><modelVersion>4.0.0</modelVersion>{coordinates('streamal', 'broker', 1)}"
        f"<dependencies>{dependencies}</dependencies></project>"
    )
    jars = work / "jars"
    goal = ["dependency:copy-dependencies", f"-DoutputDirectory={jars}"]
    _run("mvn", "--quiet", "--batch-mode", "--file", str(pom), *goal)
    return jars


def _java() -> str:
    home = os.environ.get("JAVA_HOME")
    java = shutil.which("java", path=home and f"{home}/bin")
    version = re.search(r'version "(\d+)', _run(java, "-version")) if java else None
    if not java or not version or int(version[1]) < 17:
        raise BrokerError(f"Kafka needs Java 17 or later, in JAVA_HOME or on PATH. {INSTALL}")
    return java


def _run(*command: str) -> str:
    done = subprocess.run(command, capture_output=True, text=True, timeout=600)
    output = done.stdout + done.stderr
    if done.returncode:
        raise BrokerError(f"{Path(command[0]).name} failed:\n{output[-4000:]}")
    return output
