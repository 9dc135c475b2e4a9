"""Parquet, measured before it is unpacked."""

import json
import math
from collections.abc import Iterator
from typing import Any

from tasks.errors import InputError
from tasks.tables.limits import (
    MAX_NESTING,
    MAX_ROW_CHARACTERS,
    Budget,
    nested_too_deeply,
    row_too_long,
)
from tasks.tables.rows import Code, Number, Place, Row, Source, Table, Unreadable, column_name

_BATCH = 4096
# Values that are stored as differences can be measured only by unpacking them, a few at a time.
_DELTA_BATCH = 8
_SCAN_BATCH = 64
_VALUE_SIZE = 8


def read_parquet(source: Source) -> list[Table]:
    return [Table(_rows(source))]


def _rows(source: Source) -> Iterator[Row]:
    import pyarrow
    from pyarrow.parquet import ParquetFile

    try:
        with source.path.open("rb") as stream:
            file = ParquetFile(stream)
            _check_declared_size(source, file)
            _check_real_size(source, stream, file)
            yield from _records(source, file)
    except (InputError, MemoryError, PermissionError):
        raise
    except (pyarrow.ArrowException, OSError, ValueError, LookupError, OverflowError) as error:
        cause = str(error).strip().partition("\n")[0][:200].rstrip(".")
        if "deep" in cause or "nest" in cause:
            raise nested_too_deeply(source.name) from error
        raise InputError(
            f"{source.name} is not a readable Parquet file ({cause}). Export it again."
        ) from error


def _chunks(file: Any) -> Iterator[Any]:
    for group in map(file.metadata.row_group, range(file.num_row_groups)):
        yield from map(group.column, range(group.num_columns))


def _check_declared_size(source: Source, file: Any) -> None:
    leaves = {leaf.path: leaf for leaf in map(file.schema.column, range(len(file.schema)))}
    if any(path.count(".") - leaves[path].max_repetition_level >= MAX_NESTING for path in leaves):
        raise nested_too_deeply(source.name)
    groups = map(file.metadata.row_group, range(file.num_row_groups))
    unpacked = sum(group.total_byte_size for group in groups)
    Budget().spend(source.name, rows=file.metadata.num_rows, unpacked=unpacked)
    # Asking pyarrow about a damaged column aborts the process, while this raises an error.
    file.scan_contents(batch_size=_SCAN_BATCH)
    budget = Budget()
    for chunk in _chunks(file):
        fixed = chunk.num_values * leaves[chunk.path_in_schema].length
        size = max(chunk.total_uncompressed_size, fixed)
        budget.spend(source.name, cells=chunk.num_values, unpacked=size)


def _check_real_size(source: Source, stream: Any, file: Any) -> None:
    """A text that is stored once may be used a million times, so read it as a dictionary."""
    from pyarrow.parquet import ParquetFile

    texts = [chunk for chunk in _chunks(file) if chunk.physical_type == "BYTE_ARRAY"]
    deltas = {chunk.path_in_schema for chunk in texts if "DELTA" in "".join(chunk.encodings)}
    packed = ParquetFile(stream, read_dictionary=list({c.path_in_schema for c in texts} - deltas))
    budget = Budget()
    for group in range(file.num_row_groups):
        size = _DELTA_BATCH if deltas else _BATCH
        for batch in packed.iter_batches(size, row_groups=[group], use_threads=False):
            sizes = _sizes(batch.to_struct_array())
            if sizes.max(initial=0) > MAX_ROW_CHARACTERS:
                number = budget.rows + int((sizes > MAX_ROW_CHARACTERS).argmax()) + 1
                raise row_too_long(Place(source.name, "record", number))
            budget.spend(source.name, rows=len(sizes), unpacked=int(sizes.sum()))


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
    return np.full(len(array), _VALUE_SIZE)


def _records(source: Source, file: Any) -> Iterator[Row]:
    fields = list(file.schema_arrow)
    names = [column_name(field.name) for field in fields]
    if len(set(names)) < len(names):
        raise InputError(f"{source.name}: two columns have the same name. Rename one.")
    codes = _class_labels(file.schema_arrow.metadata or {})
    kinds = [(Code if f.name in codes else Number, "float" in str(f.type)) for f in fields]
    number = 0
    for batch in file.iter_batches(_BATCH, use_threads=False):
        columns = [
            [_plain(value, *kind) for value in column.to_pylist()]
            for column, kind in zip(batch.columns, kinds, strict=True)
        ]
        for values in zip(*columns, strict=True):
            number += 1
            yield Row(Place(source.name, "record", number), dict(zip(names, values, strict=True)))


def _class_labels(metadata: dict[bytes, bytes]) -> set[str]:
    """The columns that Hugging Face marks as positions in a list of classes."""
    try:
        features = json.loads(metadata[b"huggingface"])["info"]["features"]
        return {name for name in features if "names" in features[name]}
    except (ValueError, LookupError, TypeError, RecursionError):
        return set()


def _plain(value: Any, integer: type[Number], is_single_precision: bool) -> Any:
    if value is None or isinstance(value, str | bool):
        return value
    if isinstance(value, int):
        return integer(value)
    if isinstance(value, float):
        return None if math.isnan(value) else Number(_short(value, is_single_precision))
    if isinstance(value, list) and value and isinstance(value[0], tuple):
        value = {str(key): entry for key, entry in value}
    if isinstance(value, list):
        return [_plain(entry, integer, is_single_precision) for entry in value]
    if isinstance(value, dict):
        return {key: _plain(entry, integer, is_single_precision) for key, entry in value.items()}
    if isinstance(value, bytes):
        try:
            return value.decode()
        except UnicodeDecodeError:
            return Unreadable("a value is binary data; store it as text")
    return str(value).removesuffix(" 00:00:00")


def _short(value: float, is_single_precision: bool) -> float:
    """0.1 in single precision would otherwise come out as 0.10000000149."""
    from numpy import float32

    is_exact = is_single_precision and abs(value) < 1e38 and float(float32(value)) == value
    return float(str(float32(value))) if is_exact else value
