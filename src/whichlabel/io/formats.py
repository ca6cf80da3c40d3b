"""Which reader a file needs. Its content decides, then its extension."""

from collections.abc import Iterator
from importlib import import_module
from typing import Any

from whichlabel.errors import InputError
from whichlabel.io.grid import Grid
from whichlabel.io.options import FileOptions
from whichlabel.io.source import Source, open_source

_SIGNATURES = {
    b"PAR1": "parquet",
    b"MATLAB 5.0": "matlab",
    b"MATLAB 7.3": "matlab",
    b"\x89HDF": "matlab",
    b"\xd0\xcf\x11\xe0": "workbook",
}
_SUFFIXES = {
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), "workbook"),
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), "jsonl"),
    **dict.fromkeys((".parquet", ".pq"), "parquet"),
    ".arff": "arff",
    ".mat": "matlab",
    ".npz": "npz",
}


def read_grid(path: Any, **options: Any) -> Grid:
    """Read the cells of a table, giving no column a role. `options` are as in `read_table`."""
    (grid,) = read_grids(path, FileOptions.of(**options))
    return grid


def read_grids(path: Any, options: FileOptions, chunk_cells: int | None = None) -> Iterator[Grid]:
    """Yield a file as one grid or, where the format allows, in grids of about `chunk_cells`."""
    with open_source(path) as source:
        reader = _reader_for(source)
        if chunk_cells is None or reader not in ("delimited", "jsonl"):
            source.check_unpacked(options.limits)
        if options.sheet is not None and reader not in ("workbook", "matlab", "npz"):
            raise InputError(f"{source.name} is not a workbook and has no sheets. Drop --sheet.")
        yield from import_module(f"whichlabel.io.{reader}").read(source, options, chunk_cells)


def _reader_for(source: Source) -> str:
    head = source.head()
    if head.startswith(b"PK\x03\x04"):
        is_npz = source.suffix == ".npz" or b".npy" in head[:300]
        return "npz" if is_npz else "workbook"
    for signature, reader in _SIGNATURES.items():
        if head.startswith(signature) and b"," not in head[:12]:
            return reader
    if source.suffix in _SUFFIXES:
        return _SUFFIXES[source.suffix]
    text = head.replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe \t\r\n").lower()
    if text.replace(b" ", b"").replace(b"\n", b"").startswith((b'{"', b'[{"')):
        return "jsonl"
    is_arff = text.startswith(b"@relation") or (text.startswith(b"%") and b"\n@relation" in text)
    return "arff" if is_arff else "delimited"
