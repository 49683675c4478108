"""Protobuf bodies as JSON values, by descriptors from a registry or from a file."""

from collections.abc import Callable, Iterable
from importlib import import_module
from pathlib import Path
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.message import DecodeError

from oddwatch.consumers.errors import SettingsError
from oddwatch.consumers.formats.cells import decimal
from oddwatch.consumers.formats.size_limits import MAX_DEPTH, TOO_DEEP
from oddwatch.consumers.formats.standards.common.logical_types import AS_TEXT
from oddwatch.consumers.formats.table import Unreadable

Convert = Callable[[Any, int], Any]  # a value and its depth

_WELL_KNOWN = "any descriptor duration empty field_mask struct timestamp wrappers".split()  # noqa: SIM905


class Protobuf:
    def __init__(self, files: Iterable[Any]) -> None:
        """Each file's descriptor comes after those that it imports. The last has the messages."""
        self._pool = descriptor_pool.DescriptorPool()
        self._converters: dict[str, Convert] = {}
        self._readers: dict[tuple[int, ...], Callable[[bytes], Any]] = {}
        self.files = []
        for name in _WELL_KNOWN:
            module = import_module(f"google.protobuf.{name}_pb2")
            self._pool.AddSerializedFile(module.DESCRIPTOR.serialized_pb)
        for file in files:
            if file.name.removeprefix("google/protobuf/").removesuffix(".proto") not in _WELL_KNOWN:
                self._pool.Add(file)
                self.files.append(file)

    def read_framed(self, body: bytes) -> Any:
        """After a registry's prefix, a list of small zigzag numbers says which message it is."""
        count = body[0] >> 1 if body else 0
        path = tuple(index >> 1 for index in body[1 : 1 + count]) or (0,)
        if path not in self._readers:
            file = self.files[-1]
            name, choices = file.package, file.message_type
            for index in path:
                if index >= min(len(choices), 64):
                    return Unreadable("malformed", "Its schema has no such Protobuf message.")
                name, choices = f"{name}.{choices[index].name}", choices[index].nested_type
            self._readers[path] = self.reader(name.lstrip("."))
        return self._readers[path](body[1 + count :])

    def reader(self, name: str) -> Callable[[bytes], Any]:
        descriptor = self._pool.FindMessageTypeByName(name)
        parse = message_factory.GetMessageClass(descriptor).FromString
        convert = self._of_message(descriptor)

        def read(body: bytes) -> Any:
            try:
                return convert(parse(body), 0)
            except DecodeError:
                return Unreadable("malformed", f"The record is not a Protobuf {name}.")
            except Unreadable as fault:
                return fault

        return read

    def _of_message(self, descriptor: Any) -> Convert:
        """Several times quicker than `MessageToDict`, which also makes text of long integers."""
        name = descriptor.full_name
        if name == "google.protobuf.Timestamp":
            as_text = AS_TEXT["timestamp-micros"]
            return lambda time, _: as_text(time.seconds * 1_000_000 + time.nanos // 1000)
        if name == "confluent.type.Decimal":
            return lambda number, _: decimal(number.value, number.scale)
        if descriptor.file.name == "google/protobuf/wrappers.proto":
            return lambda box, _: box.value
        if name not in self._converters:
            fields: list[tuple[str, bool, Convert | None]] = []

            def convert(message: Any, depth: int) -> Any:
                if depth >= MAX_DEPTH:
                    raise Unreadable("too_large", TOO_DEEP)
                # A field without presence that is not sent is zero, and a reading all the same.
                return {
                    field: inner(getattr(message, field), depth + 1)
                    if inner
                    else getattr(message, field)
                    for field, may_lack, inner in fields
                    if not may_lack or message.HasField(field)
                }

            self._converters[name] = convert
            fields += [(f.name, f.has_presence, self._of_field(f)) for f in descriptor.fields]
        return self._converters[name]

    def _of_field(self, field: Any) -> Convert | None:
        if field.message_type and field.message_type.GetOptions().map_entry:
            value = self._of_one(field.message_type.fields_by_name["value"]) or _as_it_is
            return lambda cells, depth: {str(key): value(cells[key], depth) for key in cells}
        one = self._of_one(field)
        if field.is_repeated:
            item = one or _as_it_is
            return lambda cells, depth: [item(cell, depth) for cell in cells]
        return one

    def _of_one(self, field: Any) -> Convert | None:
        if field.message_type:
            return self._of_message(field.message_type)
        if field.enum_type:
            names = {value.number: value.name for value in field.enum_type.values}
            return lambda number, _: names.get(number, f"#{number}")
        if field.type == field.TYPE_FLOAT:
            return lambda single, _: float(f"{single:.7g}")  # 21.3, and not 21.299999237
        return None


def _as_it_is(cell: Any, _: int) -> Any:
    return cell


def from_file(path: str, message: str | None) -> Callable[[bytes], Any]:
    """The file is what `protoc --include_imports --descriptor_set_out` writes."""
    try:
        schema = Protobuf(descriptor_pb2.FileDescriptorSet.FromString(Path(path).read_bytes()).file)
        file = schema.files[-1]
    except OSError as error:
        raise SettingsError(f"protobuf_file {path}: {error.strerror}.") from None
    except (DecodeError, TypeError, IndexError):
        raise SettingsError(
            f"protobuf_file {path} is not a whole descriptor set. Make one with "
            "`protoc --include_imports --descriptor_set_out=FILE your.proto`."
        ) from None
    names = [f"{file.package}.{each.name}".lstrip(".") for each in file.message_type]
    chosen = [name for name in names if message in (None, name, name.rpartition(".")[2])]
    try:
        read = schema.reader(chosen[0] if len(chosen) == 1 else message or "")
    except KeyError:
        raise SettingsError(f"Set `protobuf_message` to one of {', '.join(names)}.") from None
    # No message starts with a zero byte, so that is a registry's prefix.
    return lambda body: read(body[6 + (body[5] >> 1) :] if len(body) > 5 and not body[0] else body)


def from_registry(serialized: dict[str, bytes]) -> Callable[[bytes], Any]:
    """By the names under which they are imported, the record's own last."""
    try:
        files = [
            descriptor_pb2.FileDescriptorProto.FromString(each) for each in serialized.values()
        ]
        for name, file in zip(serialized, files, strict=True):
            file.name = name
        return Protobuf(files).read_framed
    except (DecodeError, TypeError) as error:
        raise Unreadable("no_schema", f"Its Protobuf schema is invalid: {error!s:.200}.") from None
