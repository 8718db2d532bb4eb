"""A large replica as one file, so that a restart builds nothing. It is always safe to delete.

The file is a zip of `.npy` arrays and raw vectors, whose checksums the format itself keeps.
"""

import json
import logging
import os
import zipfile
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from pathwood_learning.views import Basis
from pathwood_runtime.catalog.collections import Collection
from pathwood_services.index.cells.cell_index import CellIndex
from pathwood_services.index.columns.fields import Fields
from pathwood_services.index.columns.names import Names
from pathwood_services.index.columns.tag_table import TagTable
from pathwood_services.index.replication.snapshot import Snapshot
from pathwood_services.index.replication.views import IndexedViews

logger = logging.getLogger(__name__)

Arrays: TypeAlias = Mapping[str, NDArray[Any]]

FOLDER = "snapshots"
FORMAT = 1


def save(path: Path, views: IndexedViews, scratch: Path) -> None:
    snapshot, partial = views.snapshot, scratch / path.name
    assert snapshot.index is not None
    groups: Mapping[str, Arrays] = {
        "rows": {
            "alive": snapshot.alive,
            "tag_counts": snapshot.tag_counts,
            "tag_columns": views.tag_columns,
        },
        "names": snapshot.names.to_arrays(),
        "fields": snapshot.fields.to_arrays(len(snapshot)),
        "tags": snapshot.tag_table.to_arrays(snapshot.tags),
        "index": snapshot.index.to_arrays(),
        "basis": views.basis.to_arrays(),
        "views": views.index.to_arrays(),
    }
    header = {
        "of": _identity(snapshot.collection),
        "version": snapshot.collection.version,
        "aliases": snapshot.aliases,
        "fitted": [views.fitted_length, views.fitted_count],
    }
    with partial.open("wb") as file:
        with zipfile.ZipFile(file, "w") as archive:
            archive.writestr("header.json", json.dumps(header))
            for group, arrays in groups.items():
                for name, array in arrays.items():
                    with archive.open(f"{group}/{name}", "w", force_zip64=True) as member:
                        np.lib.format.write_array(member, array, allow_pickle=False)
            for family, vectors in snapshot.families.items():
                with archive.open(f"vectors/{family}", "w", force_zip64=True) as member:
                    vectors.save(member, len(snapshot))
        file.flush()
        os.fsync(file.fileno())
    path.parent.mkdir(exist_ok=True)
    partial.replace(path)


def load(path: Path, empty: Snapshot, collection: Collection) -> IndexedViews | None:
    """Fill `empty`, which is spoilt even if this gives None because there is no usable file."""
    try:
        with zipfile.ZipFile(path) as archive:
            header = json.loads(archive.read("header.json"))
            if header["of"] != _identity(collection) or header["version"] > collection.version:
                return None
            return _read(archive, header, empty)
    except FileNotFoundError:
        return None
    except Exception as error:
        # Damage shows as almost any error, depending on where it lies.
        logger.warning("rebuilding %s, whose snapshot is damaged: %s", collection.name, error)
        return None


def _read(archive: zipfile.ZipFile, header: Mapping[str, Any], empty: Snapshot) -> IndexedViews:
    def group(name: str) -> Arrays:
        arrays = {}
        for each in archive.namelist():
            if each.startswith(f"{name}/"):
                with archive.open(each) as member:
                    arrays[each.partition("/")[2]] = np.lib.format.read_array(member)
                    # A damaged shape could stop the read short of the checksum.
                    if member.read():
                        raise ValueError(f"{each} is longer than its shape")
        return arrays

    for family, vectors in empty.families.items():
        with archive.open(f"vectors/{family}") as member:
            vectors.load(member)
    rows, table = group("rows"), TagTable.from_arrays(group("tags"))
    snapshot = replace(
        empty,
        collection=replace(empty.collection, version=header["version"]),
        alive=rows["alive"],
        names=Names.from_arrays(group("names")),
        fields=Fields.from_arrays(group("fields")),
        tag_table=table,
        tags=table.matrix(),
        tag_counts=rows["tag_counts"],
        aliases=header["aliases"],
        index=CellIndex.from_arrays(group("index")),
    )
    length, count = header["fitted"]
    basis, index = Basis.from_arrays(group("basis")), CellIndex.from_arrays(group("views"))
    return IndexedViews(snapshot, basis, rows["tag_columns"], length, count, index)


def _identity(collection: Collection) -> list[object]:
    return [FORMAT, collection.id, collection.created_at, collection.feature_set_id]
