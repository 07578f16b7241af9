"""Settings for the log: brokers, topics and the state directory."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, SecretStr, StringConstraints, model_validator

from streamal.config.base import AsTable, Duration, Names, Section

TopicName = Annotated[str, StringConstraints(pattern=r"^[a-zA-Z0-9._-]{1,249}$")]
AnyCase = BeforeValidator(lambda value: value.upper() if isinstance(value, str) else value)
OrOff = BeforeValidator(lambda value: None if value == "off" else value)
SecurityProtocol = Literal["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"]
Mechanism = Literal[
    "PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER", "AWS_MSK_IAM", "GSSAPI"
]
PASSWORDLESS = ("AWS_MSK_IAM", "GSSAPI")
"""These mechanisms take their credentials from the environment."""
# The forms that RFC 7628 allows.
ExtensionName = Annotated[str, StringConstraints(pattern=r"^[A-Za-z]+$")]
ExtensionValue = Annotated[str, StringConstraints(pattern=r"^[ -~]+$")]


class KafkaSettings(Section):
    brokers: Names = Field((), description="Kafka brokers. If not set, the embedded log is used")
    require_brokers: bool = Field(False, description="Refuse to run on the embedded log")
    broker_timeout: Duration = Field(10, description="How long the log may take to confirm a send")
    security_protocol: Annotated[SecurityProtocol | None, AnyCase] = Field(
        None,
        description="`PLAINTEXT`, `SSL`, `SASL_PLAINTEXT` or `SASL_SSL`. "
        "By default, any `sasl_` or `ssl_` setting turns TLS on",
    )
    ssl_cafile: Path | None = Field(
        None, description="The certificate authority that signs the brokers' certificates"
    )
    ssl_certfile: Path | None = Field(None, description="A client certificate")
    ssl_keyfile: Path | None = Field(None, description="The client certificate's key")
    ssl_password: SecretStr | None = Field(None, description="The key's password")
    ssl_password_file: Path | None = Field(None, description="A file that holds `ssl_password`")
    sasl_mechanism: Annotated[Mechanism | None, AnyCase] = Field(
        None,
        description="`PLAIN`, `SCRAM-SHA-256`, `SCRAM-SHA-512`, `OAUTHBEARER`, `AWS_MSK_IAM` "
        "or `GSSAPI`",
    )
    sasl_username: str | None = Field(None, description="The user, or the OAuth client's id")
    sasl_password: SecretStr | None = Field(
        None, description="The password, the OAuth client's secret, or else the OAuth token itself"
    )
    sasl_password_file: Path | None = Field(
        None, description="A file that holds `sasl_password`; read again for each OAuth token"
    )
    oauth_token_url: str | None = Field(
        None, description="Where to get OAuth tokens, by the client credentials grant"
    )
    oauth_scope: str | None = Field(None, description="The scope to request from `oauth_token_url`")
    oauth_extensions: Annotated[dict[ExtensionName, ExtensionValue], AsTable] = Field(
        {},
        repr=False,
        description="Sent with OAuth tokens, as in `logicalCluster=lkc-1,identityPoolId=pool-1`",
    )
    kafka_options: Annotated[dict[str, Any], AsTable] = Field(
        {}, repr=False, description="Other kafka-python settings, as in `session_timeout_ms=10000`"
    )

    @property
    def protocol(self) -> SecurityProtocol:
        if self.security_protocol:
            return self.security_protocol
        if self.sasl_mechanism:
            return "SASL_SSL"
        has_tls = any(value for name, value in self if name.startswith("ssl_"))
        return "SSL" if has_tls else "PLAINTEXT"

    @property
    def poll_interval(self) -> float:
        """The longest stall after which a replica is still in its group."""
        options = {name.replace(".", "_"): value for name, value in self.kafka_options.items()}
        return float(options.get("max_poll_interval_ms", 300_000)) / 1000

    @model_validator(mode="after")
    def _sasl_is_complete(self) -> Self:
        has_password = bool(self.sasl_password or self.sasl_password_file)
        if self.oauth_extensions and self.sasl_mechanism != "OAUTHBEARER":
            raise ValueError("oauth_extensions needs sasl_mechanism OAUTHBEARER")
        has_login = any(value for name, value in self if name.startswith("sasl_"))
        if not (has_login or self.protocol.startswith("SASL")):
            return self
        if not self.sasl_mechanism:
            raise ValueError("SASL needs the setting sasl_mechanism")
        if not self.protocol.startswith("SASL"):
            raise ValueError("sasl_mechanism needs security_protocol SASL_SSL or SASL_PLAINTEXT")
        if self.sasl_mechanism == "AWS_MSK_IAM" and self.protocol != "SASL_SSL":
            raise ValueError("AWS_MSK_IAM needs security_protocol SASL_SSL")
        if self.sasl_mechanism in PASSWORDLESS:
            if has_password or self.sasl_username:
                raise ValueError(
                    f"{self.sasl_mechanism} takes its credentials from the environment; "
                    "remove sasl_username and sasl_password"
                )
            return self
        if not has_password:
            raise ValueError("SASL needs the setting sasl_password or sasl_password_file")
        is_bare_token = self.sasl_mechanism == "OAUTHBEARER" and not self.oauth_token_url
        if not (self.sasl_username or is_bare_token):
            raise ValueError("SASL needs the setting sasl_username")
        return self


class LogSettings(KafkaSettings):
    state_dir: Path = Field(
        Path(".streamal"), description="Holds the ledger, and the embedded log if that is used"
    )
    group: str = Field("streamal", min_length=1, description="The replicas' consumer group")
    examples_topic: TopicName = Field("streamal.examples", description="Where examples are read")
    former_examples_topic: TopicName | None = Field(
        None,
        description="Set to the deployment's present examples topic "
        "to move it to `examples_topic` on purpose",
    )
    queries_topic: TopicName = Field("streamal.queries", description="Where labels are asked for")
    labels_topic: TopicName = Field("streamal.labels", description="Where answers are read")
    dead_letters_topic: TopicName = Field(
        "streamal.dead-letters", description="Where records that cannot be used are put"
    )
    predictions_topic: TopicName | None = Field(
        None, description="If set, a prediction is published here for every example"
    )
    decisions_topic: Annotated[TopicName | None, OrOff] = Field(
        None,
        description="Where every example gets its final decision, or `off`. "
        "If unset, the deployment's stays",
    )
    start_from: Literal["earliest", "latest"] = Field(
        "earliest", description="Where a new group starts to read examples: `earliest` or `latest`"
    )
    partitions: int = Field(
        6, ge=1, description="Partitions of a new examples, predictions or decisions topic"
    )
    replication_factor: int | None = Field(
        None, ge=1, description="For topics that have to be created; by default 3, if brokers allow"
    )
    purge_after: Duration = Field(
        30 * 86400, description="How long an unanswered query is kept after it has expired"
    )
    max_unmatched_labels: int = Field(
        10_000, ge=0, description="The most labels to keep for unknown ids"
    )
    log_level: Annotated[Literal["DEBUG", "INFO", "WARNING", "ERROR"], AnyCase] = Field(
        "INFO", description="`debug`, `info`, `warning` or `error`"
    )
    log_format: Literal["json", "text"] | None = Field(
        None, description="`json` or `text`. By default, text on a terminal and JSON elsewhere"
    )

    @model_validator(mode="after")
    def _topics_differ(self) -> Self:
        named: dict[str, str] = {}
        for setting in LogSettings.model_fields:
            if setting == "former_examples_topic":
                continue
            if setting.endswith("_topic") and (topic := getattr(self, setting)):
                first = named.setdefault(topic, setting)
                if first != setting:
                    raise ValueError(f"{first} and {setting} must differ, but both are {topic}")
        return self
