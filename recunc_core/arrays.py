"""Array types, and the few sparse-matrix idioms that every layer uses."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

Array: TypeAlias = NDArray[Any]
Arrays: TypeAlias = dict[str, Array]
Matrix: TypeAlias = csr_array

NO_ITEM = -1
"""Fills the places after the end of a short list."""


def row_lengths(matrix: Matrix) -> Array:
    lengths: Array = np.diff(matrix.indptr)
    return lengths


def entry_rows(matrix: Matrix) -> Array:
    """The row of each stored entry."""
    return np.repeat(np.arange(matrix.shape[0], dtype=np.int32), row_lengths(matrix))


def column_counts(matrix: Matrix) -> Array:
    return np.bincount(matrix.indices, minlength=matrix.shape[1])


def row_items(matrix: Matrix, row: int) -> Array:
    items: Array = matrix.indices[matrix.indptr[row] : matrix.indptr[row + 1]]
    return items


def lacking_below(matrix: Matrix) -> Array:
    """For each entry, how many columns to its left are empty in its row."""
    place = np.arange(matrix.nnz, dtype=np.int32) - matrix.indptr[entry_rows(matrix)]
    return np.asarray(matrix.indices - place, np.int32)


def places_in_rows(matrix: Matrix, keys: Array) -> Array:
    """Each entry's place when its row is sorted by `keys`, which lie in [0, 1)."""
    rows = entry_rows(matrix)
    order = np.argsort(rows + keys)
    place = np.empty(matrix.nnz, np.int32)
    place[order] = np.arange(matrix.nnz, dtype=np.int32) - matrix.indptr[rows]
    return place


def order_of(keys: Array) -> Array:
    """`argsort` of int64 keys from 0, which it overwrites. Sorting values is many times quicker."""
    bits = len(keys).bit_length()
    if int(keys.max(initial=0)).bit_length() + bits > 63:
        return np.argsort(keys, kind="stable")
    keys <<= bits
    keys |= np.arange(len(keys))
    keys.sort()
    keys &= (1 << bits) - 1
    return keys


def with_values(matrix: Matrix, values: Array) -> Matrix:
    """The same pattern holding other values. The index arrays are shared, not copied."""
    data = values.astype(np.float32, copy=False)
    return Matrix((data, matrix.indices, matrix.indptr), shape=matrix.shape)


def keep_entries(matrix: Matrix, keep: Array) -> Matrix:
    """The stored entries for which `keep` is true."""
    kept_before = np.concatenate([[0], np.cumsum(keep, dtype=np.int32)], dtype=np.int32)
    parts = matrix.data[keep], matrix.indices[keep], kept_before[matrix.indptr]
    return Matrix(parts, shape=matrix.shape)


def ones_at(rows: Array, columns: Array, shape: tuple[int, int]) -> Matrix:
    """From distinct places that are sorted by row, then by column."""
    indptr = np.searchsorted(rows, np.arange(shape[0] + 1, dtype=rows.dtype)).astype(np.int32)
    ones = np.ones(len(rows), np.float32)
    return Matrix((ones, columns.astype(np.int32, copy=False), indptr), shape=shape)


def as_pairs(items: Array, shape: tuple[int, int]) -> Matrix:
    """Each row's items, as ones."""
    ordered = np.sort(items, axis=1)
    rows, places = np.nonzero(ordered != NO_ITEM)
    return ones_at(rows, ordered[rows, places], shape)


def in_rows(matrix: Matrix, rows: Array, height: int) -> Matrix:
    """Its rows, as those rising `rows` of a taller matrix that is otherwise empty."""
    indptr = np.zeros(height + 1, matrix.indptr.dtype)
    indptr[rows + 1] = row_lengths(matrix)
    parts = matrix.data, matrix.indices, indptr.cumsum(dtype=indptr.dtype)
    return Matrix(parts, shape=(height, matrix.shape[1]))


def has_entries(matrix: Matrix, rows: Array, columns: Array) -> Array:
    """Whether each place holds a value."""
    return np.asarray(matrix[rows, columns] != 0) if len(rows) else np.zeros(0, bool)


def grouped(name: str, arrays: Arrays) -> Arrays:
    """The arrays as `name.<theirs>`, so that several groups can be stored in one file."""
    return {f"{name}.{part}": values for part, values in arrays.items()}


def group(name: str, arrays: Arrays) -> Arrays:
    start = f"{name}."
    return {key.removeprefix(start): v for key, v in arrays.items() if key.startswith(start)}


def values_at(matrix: Matrix, items: Array) -> Array:
    """`matrix[u, items[u, k]]` for every row u, and 0 where a list has ended."""
    rows, places = np.nonzero(items != NO_ITEM)
    values = np.zeros(items.shape, dtype=matrix.dtype)
    if len(rows):
        values[rows, places] = matrix[rows, items[rows, places]]
    return values


def pack(name: str, matrix: Matrix) -> Arrays:
    """A sparse matrix as plain arrays, for storing."""
    return {f"{name}_{part}": getattr(matrix, part) for part in ("data", "indices", "indptr")}


def unpack(name: str, arrays: Arrays, columns: int) -> Matrix:
    data, indices, indptr = (arrays[f"{name}_{part}"] for part in ("data", "indices", "indptr"))
    return Matrix((data, indices, indptr), shape=(len(indptr) - 1, columns))
