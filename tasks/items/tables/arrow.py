"""Parquet, and the Arrow files in which `datasets` saves, measured before they are unpacked."""

import json
import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from tasks.errors import InputError
from tasks.items.tables.rows import (
    MAX_NESTING,
    MAX_ROW_CHARACTERS,
    Number,
    Place,
    Row,
    SizeBudget,
    Table,
    TableFile,
    Unreadable,
    column_name,
    nested_too_deeply,
    row_too_long,
)

_BATCH = 4096


def read_arrow(source: TableFile) -> list[Table]:
    from pyarrow import ipc, memory_map
    from pyarrow.parquet import ParquetFile

    with _as_input_errors(source):
        if source.path.suffix.lower() == ".arrow":
            _check_size(source, ipc.open_stream(memory_map(str(source.path))))
            batches = ipc.open_stream(memory_map(str(source.path)))
            schema = batches.schema
        else:
            file = ParquetFile(source.path)
            _check_size(source, _packed_batches(source, file))
            schema, batches = file.schema_arrow, file.iter_batches(_BATCH, use_threads=False)
    info = {}
    with suppress(ValueError, LookupError, TypeError, RecursionError):
        info = dict(json.loads(schema.metadata[b"huggingface"])["info"])
    return [Table(_rows(source, schema, batches), metadata=info)]


@contextmanager
def _as_input_errors(source: TableFile) -> Iterator[None]:
    from pyarrow import ArrowException

    try:
        yield
    except (InputError, MemoryError, PermissionError):
        raise
    except (ArrowException, OSError, ValueError, LookupError, OverflowError) as error:
        cause = str(error).strip().partition("\n")[0][:200].rstrip(".")
        if "deep" in cause or "nest" in cause:
            raise nested_too_deeply(source.name) from error
        kind = source.path.suffix[1:].capitalize()
        raise InputError(
            f"{source.name} is not a readable {kind} file ({cause}). Export it again."
        ) from error


def _packed_batches(source: TableFile, file: Any) -> Iterator[Any]:
    """A text that is stored once may be used a million times, so read it as a dictionary."""
    from pyarrow.parquet import ParquetFile

    leaves = {leaf.path: leaf for leaf in map(file.schema.column, range(len(file.schema)))}
    if any(path.count(".") - leaves[path].max_repetition_level >= MAX_NESTING for path in leaves):
        raise nested_too_deeply(source.name)
    groups = list(map(file.metadata.row_group, range(file.num_row_groups)))
    unpacked = sum(group.total_byte_size for group in groups)
    SizeBudget().add(source.name, rows=file.metadata.num_rows, unpacked=unpacked)
    # Asking pyarrow about a damaged column aborts the process, while this raises an error.
    file.scan_contents(batch_size=64)
    chunks = [group.column(n) for group in groups for n in range(group.num_columns)]
    budget = SizeBudget()
    for chunk in chunks:
        fixed = chunk.num_values * leaves[chunk.path_in_schema].length
        size = max(chunk.total_uncompressed_size, fixed)
        budget.add(source.name, cells=chunk.num_values, unpacked=size)
    texts = [chunk for chunk in chunks if chunk.physical_type == "BYTE_ARRAY"]
    # Texts that are stored as differences can be measured only by unpacking them, a few at a time.
    deltas = {chunk.path_in_schema for chunk in texts if "DELTA" in "".join(chunk.encodings)}
    packed = ParquetFile(source.path, read_dictionary={c.path_in_schema for c in texts} - deltas)
    for group in range(len(groups)):
        yield from packed.iter_batches(8 if deltas else _BATCH, [group], use_threads=False)


def _check_size(source: TableFile, batches: Iterable[Any]) -> None:
    budget = SizeBudget()
    for batch in batches:
        batch.validate(full=True)
        sizes = _sizes(batch.to_struct_array())
        if sizes.max(initial=0) > MAX_ROW_CHARACTERS:
            number = budget.rows + int((sizes > MAX_ROW_CHARACTERS).argmax()) + 1
            raise row_too_long(Place(source.name, "record", number))
        budget.add(source.name, rows=len(sizes), unpacked=int(sizes.sum()))


def _sizes(array: Any) -> Any:
    """The bytes that each value of an Arrow array unpacks to."""
    import numpy as np
    import pyarrow as pa
    from pyarrow import compute

    if isinstance(array, pa.ExtensionArray):
        return _sizes(array.storage)
    if isinstance(array, pa.DictionaryArray):
        known = np.append(_sizes(array.dictionary), 0)
        return known[array.indices.cast("int64").fill_null(len(known) - 1).to_numpy()]
    if isinstance(array, pa.StructArray):
        return sum(map(_sizes, array.flatten()), np.zeros(len(array), np.int64))
    if isinstance(array, pa.FixedSizeListArray):
        return _sizes(array.cast(pa.list_(array.type.value_type)))
    if isinstance(array, pa.ListArray | pa.LargeListArray):
        totals = np.append(0, np.cumsum(_sizes(array.values) + 1))
        return np.diff(totals[array.offsets.to_numpy()])
    if any(kind in str(array.type) for kind in ("string", "binary")):
        return compute.binary_length(array.cast("large_binary")).fill_null(0).to_numpy()
    return np.full(len(array), 8)


def _rows(source: TableFile, schema: Any, batches: Iterable[Any]) -> Iterator[Row]:
    with _as_input_errors(source):
        names = list(map(column_name, schema.names))
        if len(set(names)) < len(names):
            raise InputError(f"{source.name}: two columns have the same name. Rename one.")
        singles = ["float" in str(kind) for kind in schema.types]
        records = (record for batch in batches for record in batch.to_pylist())
        for number, record in enumerate(records, start=1):
            values = zip(names, map(_plain, record.values(), singles), strict=True)
            yield Row(Place(source.name, "record", number), dict(values))


def _plain(value: Any, is_single_precision: bool) -> Any:
    if value is None or isinstance(value, str | bool):
        return value
    if isinstance(value, float) and is_single_precision and abs(value) < 1e38:
        from numpy import float32

        # 0.1 would otherwise come out as 0.10000000149.
        value = float(str(float32(value))) if float(float32(value)) == value else value
    if isinstance(value, int | float):
        return None if math.isnan(value) else Number(value)
    if isinstance(value, list) and value and isinstance(value[0], tuple):
        value = {str(key): entry for key, entry in value}
    if isinstance(value, list):
        return [_plain(entry, is_single_precision) for entry in value]
    if isinstance(value, dict):
        return {key: _plain(entry, is_single_precision) for key, entry in value.items()}
    if isinstance(value, bytes):
        with suppress(UnicodeDecodeError):
            return value.decode()
        return Unreadable("a value is binary data; store it as text")
    return str(value).removesuffix(" 00:00:00")
