"""Parquet, whose encodings can fold gigabytes into a small file."""

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from pancasila.errors import InputError
from pancasila.storage import files
from pancasila.tables.records import from_arrow
from pancasila.tables.table import Table, check_shape

_EXPANDED_AT_ONCE = 256


def read_parquet(name: str, content: bytes) -> Table:
    try:
        file = pq.ParquetFile(pa.BufferReader(content))
        _check_unpacked(name, content, file.metadata)
        return from_arrow(name, file.read())
    except (pa.ArrowException, OSError, KeyError, ValueError, OverflowError) as error:
        raise InputError(f"{name} is not a readable Parquet file: {error}") from None


def _check_unpacked(name: str, content: bytes, metadata: pq.FileMetaData) -> None:
    """The footer counts a text once however often it repeats, so texts are measured, unexpanded."""
    groups = [metadata.row_group(n) for n in range(metadata.num_row_groups)]
    chunks = [[group.column(n) for n in range(group.num_columns)] for group in groups]
    check_shape(name, metadata.num_rows, metadata.num_columns)
    check_shape(name, 1, sum(chunk.num_values for own in chunks for chunk in own))
    files.check_size(f"{name}, unpacked,", sum(group.total_byte_size for group in groups))
    size = 0
    for number, own in enumerate(chunks):
        coded = [chunk.path_in_schema for chunk in own if chunk.has_dictionary_page]
        file = pq.ParquetFile(pa.BufferReader(content), metadata=metadata, read_dictionary=coded)
        rows = _EXPANDED_AT_ONCE if any(map(_expands, own)) else max(groups[number].num_rows, 1)
        for batch in file.iter_batches(rows, [number]):  # each batch copies the dictionary
            size += sum(map(_bytes_in, batch.columns))
            files.check_size(f"{name}, unpacked,", size)


def _expands(chunk: pq.ColumnChunkMetaData) -> bool:
    """Whether its repeats have to be written out in order to be measured."""
    return "DELTA_BYTE_ARRAY" in chunk.encodings or chunk.physical_type == "FIXED_LEN_BYTE_ARRAY"


def _bytes_in(array: pa.Array) -> int:
    if isinstance(array, pa.DictionaryArray):
        return int(pc.sum(pc.binary_length(array.dictionary).take(array.indices)).as_py() or 0)
    if isinstance(array, pa.StructArray):
        return sum(map(_bytes_in, array.flatten()))
    return _bytes_in(array.values) if pa.types.is_nested(array.type) else int(array.nbytes)
