"""Reads and changes tables with PyIceberg. It answers each line of JSON with another; engine.go has the form."""

import decimal
import functools
import json
import sys
import time
import traceback

import pyarrow as pa
import pyarrow.parquet
from pyiceberg.catalog import load_catalog
from pyiceberg.expressions import AlwaysTrue, EqualTo


@functools.cache
def catalog(properties):
    return load_catalog("driftgate", **json.loads(properties))


def cell(value):
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, bytes):
        return "\\x" + value.hex()
    if isinstance(value, decimal.Decimal):
        return format(value, "f")
    return None if value is None else str(value)


def cells(column):
    if pa.types.is_temporal(column.type):  # Python's own dates end with the year 9999.
        column = column.cast(pa.int32() if pa.types.is_date32(column.type) else pa.int64())
    return [cell(value) for value in column.to_pylist()]


def import_file(opened, request):
    """Makes a table of id, tag, opens and memo, from a file with no field ids and one row."""
    rows = pa.table({"id": pa.array([1], pa.int32()), "tag": pa.array([bytes(16)], pa.uuid()), "opens": pa.array([0], pa.time64("us")), "memo": ["kept"]})
    pyarrow.parquet.write_table(rows, request["value"])
    opened.create_namespace_if_not_exists(request["namespace"])
    opened.create_table((request["namespace"], request["table"]), rows.schema).add_files([request["value"]])
    return {}


def answer(request):
    opened = catalog(json.dumps(request["catalog"]))
    if request["action"] == "import":
        return import_file(opened, request)
    start = time.perf_counter()
    table = opened.load_table((request["namespace"], request["table"]))
    rows = table.scan(EqualTo(request["column"], request["value"]) if "column" in request else AlwaysTrue()).to_arrow()
    if request["action"] == "time":
        return {"seconds": time.perf_counter() - start}
    if request["action"] == "export":
        pyarrow.parquet.write_table(rows, request["value"])
        return {}
    if request["action"] == "rewrite":
        table.overwrite(rows.take(list(reversed(range(len(rows))))))
        return {}
    fields = table.schema().fields
    return {"names": [f.name for f in fields], "types": [str(f.field_type) for f in fields], "rows": list(zip(*map(cells, rows.columns)))}


for line in sys.stdin:
    try:
        print(json.dumps(answer(json.loads(line))), flush=True)
    except Exception:
        print(json.dumps({"error": traceback.format_exc()}), flush=True)
