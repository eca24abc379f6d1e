"""A Kafka address and its consumer's properties. No message here repeats a value: it may be a secret."""

import os
import re

from coterie.errors import CoterieError
from coterie.readers.files import open_binary

_ADDRESS = re.compile(r"kafka://(?P<servers>[\w.\-\[\]:,]+)/(?P<topic>[A-Za-z0-9._-]+)")
_PROPERTY = re.compile(r"(?P<name>[a-z][a-z0-9._]*)\s*[=:]\s*(?P<value>.*)")
_PUBLIC_PROPERTY = re.compile(
    r"security\.protocol|sasl\.mechanism|isolation\.level|auto\.offset\.reset|.*\.(id|class|type|ms|bytes|records)"
)
_LOGIN_WITHOUT_OPTIONS = re.compile(r"[\w.]+LoginModule\s+required\s*;")
_FILE_PROVIDER = {
    "config.providers": "file",
    "config.providers.file.class": "org.apache.kafka.common.config.provider.FileConfigProvider",
}


def parse_address(address: str) -> tuple[str, str]:
    """The bootstrap servers and the topic."""
    if not (match := _ADDRESS.fullmatch(address)):
        raise CoterieError(
            "a Kafka topic is written kafka://HOST:PORT[,...]/TOPIC; credentials go in `kafka_config`"
        )
    return match["servers"], match["topic"]


def read_consumer_config(path: str) -> dict[str, str]:
    """The properties, with a reference to the file in place of every value that could be a secret.

    Kafka's client resolves the references on the worker, so the secrets never enter the job's graph.
    """
    with open_binary(path) as file:
        text = file.read().decode("utf-8-sig", errors="replace")
    config = {}
    for number, line in enumerate(re.sub(r"\\\r?\n", " ", text).splitlines(), 1):
        line = line.strip()
        if not line or line[0] in "#!":
            continue
        if not (match := _PROPERTY.fullmatch(line)):
            raise CoterieError(f"{path}, line {number} (continued lines count as one): expected name=value")
        name, value = match.groups()
        if _PUBLIC_PROPERTY.fullmatch(name) or _LOGIN_WITHOUT_OPTIONS.fullmatch(value):
            config[name] = value
        elif "://" in path:
            raise CoterieError(
                f"{path}: {name} may be a secret, so its file must be on the workers' own disk"
            )
        else:
            config[name] = f"${{file:{os.path.abspath(path)}:{name}}}"
            config |= _FILE_PROVIDER
    return config
