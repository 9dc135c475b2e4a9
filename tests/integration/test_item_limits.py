"""Files that would take all of the memory are refused by a process that has little."""

import struct
import sys
import zipfile
import zlib
from contextlib import closing
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from item_files import SHEET, SeparateReader, edit_workbook, read, shared_strings, write

ITEM = {"question": "q", "answer": "12"}
CAPPED = """
import resource
resource.setrlimit(resource.RLIMIT_DATA, (600_000_000, 600_000_000))
"""
# Each thread's stack counts towards the cap, and these libraries start one for each core.
ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}


def sparse_file():
    with Path("a.csv").open("wb") as file:
        file.truncate(500_000_001)
    return "a.csv"


def with_rows(xml, **parts):
    edits = {SHEET: lambda old: old.replace("</sheetData>", f"{xml}</sheetData>")}
    return edit_workbook(write("a.xlsx", [ITEM]), edits | parts)


def zip_bomb():
    with (
        zipfile.ZipFile("a.xlsx", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("[Content_Types].xml", "w") as part,
    ):
        for _ in range(251):
            part.write(bytes(1_000_000))
    return "a.xlsx"


def lying_zip():
    """Its directory gives the size and the checksum of the first 100 bytes."""
    data = bytearray(Path(zip_bomb()).read_bytes())
    entry = data.rindex(b"PK\1\2")
    struct.pack_into("<I", data, entry + 16, zlib.crc32(bytes(100)))
    struct.pack_into("<I", data, entry + 24, 100)
    return write("a.xlsx", bytes(data))


def repeated_shared_text():
    parts = shared_strings(f"<t> {'x' * 10**6}</t>")
    return with_rows('<row><c t="s"><v>0</v></c></row>' * 2000, **parts)


def entities():
    laughs = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(9))
    bomb = f'<!DOCTYPE a [<!ENTITY e0 "ha">{laughs}]><a>&e9;</a>'
    return with_rows("", **{"xl/styles.xml": lambda _: bomb})


def parquet(column, **options):
    pq.write_table(pa.table({"question": column}), "a.parquet", store_schema=False, **options)
    return "a.parquet"


def repeated(count):
    return pa.DictionaryArray.from_arrays(np.zeros(count, np.int32), ["x" * 500_000])


def nested(depth):
    value = "x"
    for _ in range(depth):
        value = {"a": value}
    return [value]


CASES = {
    "file": (sparse_file, "500,000,000 bytes"),
    "csv row": (lambda: write("a.csv", 'question,answer\n"' + "x\n" * 10 + "x" * 10**7), "line 2"),
    "csv width": (lambda: write("a.csv", "x," * 10**6), "16,384 columns"),
    "json row": (lambda: write("a.json", '[{"a": "' + "x" * 11**7), "10,000,000 characters"),
    "json nesting": (lambda: write("a.jsonl", '{"a":' * 10**5), "100 levels"),
    "json nesting, just": (lambda: write("a.jsonl", nested(101)), "100 levels"),
    "zip bomb": (zip_bomb, "250,000,000 bytes"),
    "lying zip": (lying_zip, "not a readable workbook"),
    "shared text": (repeated_shared_text, "250,000,000 bytes"),
    "far row": (lambda: with_rows('<row r="4000000000"><c><v>1</v></c></row>'), "1,048,576 rows"),
    "far columns": (
        lambda: with_rows("".join(f'<row><c r="XFD{n}"/></row>' for n in range(3, 9000))),
        "30,000,000 cells",
    ),
    "crowded row": (lambda: with_rows(f"<row>{'<c/>' * 10**6}</row>"), "XML elements"),
    "xml nesting": (lambda: with_rows("<a>" * 10**5), "100 levels"),
    "entities": (entities, "XML entities"),
    "parquet dictionary": (lambda: parquet(repeated(20_000)), "250,000,000 bytes"),
    "parquet list": (
        lambda: parquet(pa.ListArray.from_arrays([0, 20_000], repeated(20_000))),
        "record 1: the size of one row",
    ),
    "parquet values": (
        lambda: parquet(
            pa.ListArray.from_arrays([0, 31_000_000], pa.nulls(31_000_000, pa.bool_()))
        ),
        "30,000,000 cells",
    ),
    "parquet differences": (
        lambda: parquet(
            pa.chunked_array([["x" * 500_000] * 10] * 60),
            use_dictionary=False,
            column_encoding="DELTA_BYTE_ARRAY",
        ),
        "250,000,000 bytes",
    ),
    "parquet runs": (lambda: parquet(pa.nulls(2_000_000, pa.int8())), "1,000,000 rows"),
    "parquet nesting": (lambda: parquet(nested(101)), "100 levels"),
}


@pytest.fixture(scope="module")
def capped():
    with closing(SeparateReader(ONE_THREAD, prelude=CAPPED)) as reader:
        yield reader


@pytest.mark.skipif(sys.platform != "linux", reason="the memory cap is Linux's")
@pytest.mark.parametrize("case", CASES)
def test_a_limit_is_refused_under_a_memory_cap(capped, case):
    make, message = CASES[case]
    file = Path(make()).resolve()
    error = capped.read(file)["error"]
    assert error.startswith(str(file))
    assert message in error


@pytest.mark.parametrize("suffix", [".csv", ".json", ".jsonl", ".parquet"])
def test_an_item_longer_than_most_models_take_is_read(suffix):
    question = "word " * 1_000_000 + "?"
    (item,) = read(write(f"a{suffix}", [ITEM | {"question": question}])).items
    assert item.question == question
