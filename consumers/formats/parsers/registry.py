"""Records framed for a Schema Registry: a zero byte, a 4-byte schema id, then Avro or JSON."""

import logging
import time
from collections.abc import Callable, Mapping
from typing import Any
from uuid import UUID

from confluent_kafka.schema_registry import Schema, SchemaRegistryClient, SchemaRegistryError

from oddwatch.consumers.errors import SettingsError
from oddwatch.consumers.formats.limits import MAX_DEPTH
from oddwatch.consumers.formats.parsers.avro import Avro
from oddwatch.consumers.formats.parsers.json_values import parse_one
from oddwatch.consumers.formats.table import Unavailable, Unreadable

Reader = Callable[[bytes], Any]

# Newer serializers can name the schema by a 1 and a GUID, and can put either form in a header.
_PREFIX_BYTES = {b"\0": 5, b"\1": 17}
_SCHEMA_NOT_FOUND = 40403
_PATIENCE_SECONDS = 5.0


class Registry:
    """Only the registry's own "no such schema" is a record's fault. All else is `Unavailable`."""

    def __init__(self, properties: Mapping[str, Any]) -> None:
        for name in ("httpx", "httpx2"):  # they log each URL, with any password in it
            logging.getLogger(name).setLevel(logging.WARNING)
        config = {"timeout": _PATIENCE_SECONDS, "max.retries": 0} | dict(properties)
        try:
            self._client = SchemaRegistryClient(config)
        except (ValueError, TypeError, OSError) as error:
            cause = "a url is invalid" if "://" in str(error) else error
            raise SettingsError(f"Registry settings: {cause}") from None
        self._readers: dict[bytes, Reader] = {}
        self._unknown: list[bytes] = []
        self._waited_seconds = 0.0

    def read(self, payload: bytes, header: bytes | None = None) -> Any:
        """The value, or an `Unreadable`. What is not framed is read as JSON."""
        if header:
            payload = header + payload
        size = _PREFIX_BYTES.get(payload[:1])
        if size is None or len(payload) < size:
            return parse_one(payload)
        prefix = payload[:size]
        return (self._readers.get(prefix) or self._fetch(prefix))(payload[size:])

    def end_batch(self) -> None:
        """A schema that was unknown may have been registered by the next batch."""
        while self._unknown:
            del self._readers[self._unknown.pop()]
        self._waited_seconds = 0.0

    def _fetch(self, prefix: bytes) -> Reader:
        if self._waited_seconds > _PATIENCE_SECONDS:
            self._waited_seconds = 0.0
            raise Unavailable("the records name many schemas, which are still being fetched")
        began = time.monotonic()
        try:
            reader = self._reader(prefix)
        except Unreadable as error:
            fault = Unreadable(*error.args)
            reader = lambda _: fault  # noqa: E731
        except SchemaRegistryError as error:
            raise Unavailable(
                f"the schema registry answered with status {error.http_status_code}"
            ) from None
        except Exception as error:  # of whichever HTTP library the client uses; may quote a secret
            kind = type(error).__name__
            raise Unavailable(f"the schema registry cannot be reached ({kind})") from None
        self._waited_seconds += time.monotonic() - began
        self._readers[prefix] = reader
        return reader

    def _reader(self, prefix: bytes) -> Reader:
        client = self._client
        name: Any = (
            str(UUID(bytes=prefix[1:])) if prefix[0] else int.from_bytes(prefix[1:], signed=True)
        )
        try:
            schema = client.get_schema_by_guid(name) if prefix[0] else client.get_schema(name)
        except SchemaRegistryError as error:
            if error.error_code != _SCHEMA_NOT_FOUND:
                raise
            self._unknown.append(prefix)
            reason = (
                f"The registry has no schema {name}. Is `registry` the one that was written to?"
            )
            raise Unreadable("no_schema", reason) from None
        if not schema.schema_str:  # something else answered, and the client has kept that
            client.clear_caches()
            raise ValueError
        if schema.schema_type == "JSON":
            return parse_one
        if schema.schema_type not in ("AVRO", None):
            reason = f"Schema {name} is {schema.schema_type}. Only Avro and JSON Schema are read."
            raise Unreadable("no_schema", reason)
        texts: dict[str, None] = {}
        self._gather(schema, texts, 0)
        return Avro(list(texts)).read

    def _gather(self, schema: Schema, texts: dict[str, None], depth: int) -> None:
        """Each schema once, after those that it refers to."""
        if schema.schema_str in texts or depth > MAX_DEPTH:
            return
        for reference in schema.references or ():
            found = self._client.get_version(reference.subject or "", reference.version or 0, True)
            self._gather(found.schema, texts, depth + 1)
        texts[schema.schema_str or ""] = None
