"""Records framed for a Schema Registry: a zero byte, a 4-byte schema id, then the body."""

import logging
import re
import time
from base64 import b64decode
from collections.abc import Callable, Mapping
from typing import Any
from uuid import UUID

from confluent_kafka.schema_registry import Schema, SchemaRegistryClient, SchemaRegistryError

from oddwatch.consumers.errors import SettingsError
from oddwatch.consumers.formats.parsers.avro import Avro
from oddwatch.consumers.formats.parsers.json_values import parse_one
from oddwatch.consumers.formats.parsers.payloads import has_extra, install
from oddwatch.consumers.formats.size_limits import MAX_DEPTH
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
        # Without any login that the address holds.
        self._name = "the schema registry at " + re.sub(r"(?<=//)[^,]*@", "", str(config["url"]))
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
        except SettingsError:
            raise
        except SchemaRegistryError as error:
            raise Unavailable(
                f"{self._name} answered with status {error.http_status_code}"
            ) from None
        except Exception as error:  # of whichever HTTP library the client uses; may quote a secret
            kind = type(error).__name__
            raise Unavailable(f"{self._name} cannot be reached ({kind})") from None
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
            lacks_guids = prefix[0] and error.http_status_code == 404
            if error.error_code != _SCHEMA_NOT_FOUND and not (lacks_guids and self._is_up()):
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
        if schema.schema_type == "PROTOBUF":
            return self._protobuf(name)
        if schema.schema_type not in ("AVRO", None):
            raise Unreadable("no_schema", f"Schema {name} is of a kind that is not read.")
        texts: dict[str, None] = {}
        self._gather(schema, texts, 0)
        return Avro(list(texts)).read

    def _is_up(self) -> bool:
        """Karapace knows no GUIDs, and answers for one as a proxy would for a wrong address."""
        try:
            self._client.get_schema(2**31 - 1)
        except SchemaRegistryError as error:
            return error.error_code == _SCHEMA_NOT_FOUND
        return True

    def _protobuf(self, name: Any) -> Reader:
        """The registry compiles the schema, when it is asked for as `serialized`."""
        if not has_extra("protobuf"):
            raise SettingsError(f"Schema {name} is Protobuf. {install('protobuf')}")
        from oddwatch.consumers.formats.parsers.protobuf import from_registry

        client, files = self._client, {}

        def gather(schema: Schema, file: str, depth: int) -> None:
            for each in schema.references or () if depth < MAX_DEPTH else ():
                if each.name not in files:
                    subject, version = each.subject or "", each.version or 0
                    found = client.get_version(subject, version, True, "serialized")
                    gather(found.schema, each.name or "", depth + 1)
            try:
                files[file] = b64decode(schema.schema_str or "", validate=True)
            except ValueError:
                reason = "The registry gives no compiled PROTOBUF schema. Set `protobuf_file`."
                raise Unreadable("no_schema", reason) from None

        client.clear_caches()  # which hold its text
        fetch = client.get_schema if type(name) is int else client.get_schema_by_guid
        gather(fetch(name, fmt="serialized"), "record.proto", 0)
        client.clear_caches()
        return from_registry(files)

    def _gather(self, schema: Schema, texts: dict[str, None], depth: int) -> None:
        """Each schema once, after those that it refers to."""
        if schema.schema_str in texts or depth > MAX_DEPTH:
            return
        for reference in schema.references or ():
            found = self._client.get_version(reference.subject or "", reference.version or 0, True)
            self._gather(found.schema, texts, depth + 1)
        texts[schema.schema_str or ""] = None
