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
    """Return how many entries each row has."""
    lengths: Array = np.diff(matrix.indptr)
    return lengths


def entry_rows(matrix: Matrix) -> Array:
    """Return the row of each stored entry."""
    return np.repeat(np.arange(matrix.shape[0], dtype=np.int32), row_lengths(matrix))


def column_counts(matrix: Matrix) -> Array:
    """Return how many entries each column has."""
    return np.bincount(matrix.indices, minlength=matrix.shape[1])


def row_items(matrix: Matrix, row: int) -> Array:
    items: Array = matrix.indices[matrix.indptr[row] : matrix.indptr[row + 1]]
    return items


def lacking_below(matrix: Matrix) -> Array:
    """Return, for each entry, how many columns to its left are empty in its row."""
    place = np.arange(matrix.nnz, dtype=np.int32) - matrix.indptr[entry_rows(matrix)]
    return np.asarray(matrix.indices - place, np.int32)


def places_in_rows(matrix: Matrix, keys: Array) -> Array:
    """Return each entry's place when its row is sorted by `keys`, which lie in [0, 1)."""
    rows = entry_rows(matrix)
    order = np.argsort(rows + keys)
    place = np.empty(matrix.nnz, np.int32)
    place[order] = np.arange(matrix.nnz, dtype=np.int32) - matrix.indptr[rows]
    return place


def order_of(keys: Array) -> Array:
    """Return `argsort(keys)` for int64 keys from 0, and overwrite them.

    Each key carries its place in its low bits, because sorting values is many times quicker.
    """
    bits = len(keys).bit_length()
    if int(keys.max(initial=0)).bit_length() + bits > 63:
        return np.argsort(keys, kind="stable")
    keys <<= bits
    keys |= np.arange(len(keys))
    keys.sort()
    keys &= (1 << bits) - 1
    return keys


def with_values(matrix: Matrix, values: Array) -> Matrix:
    """Return the same pattern with other values. The index arrays are shared, not copied."""
    data = values.astype(np.float32, copy=False)
    return Matrix((data, matrix.indices, matrix.indptr), shape=matrix.shape)


def keep_entries(matrix: Matrix, keep: Array) -> Matrix:
    """Return the matrix with only the entries that `keep` marks."""
    kept_before = np.concatenate([[0], np.cumsum(keep, dtype=np.int32)], dtype=np.int32)
    parts = matrix.data[keep], matrix.indices[keep], kept_before[matrix.indptr]
    return Matrix(parts, shape=matrix.shape)


def ones_at(rows: Array, columns: Array, shape: tuple[int, int]) -> Matrix:
    """Return a matrix of ones at distinct places, which must be sorted by row, then by column."""
    indptr = np.searchsorted(rows, np.arange(shape[0] + 1, dtype=rows.dtype)).astype(np.int32)
    ones = np.ones(len(rows), np.float32)
    return Matrix((ones, columns.astype(np.int32, copy=False), indptr), shape=shape)


def as_pairs(items: Array, shape: tuple[int, int]) -> Matrix:
    """Return a matrix with a one for each item in each row's list."""
    ordered = np.sort(items, axis=1)
    rows, places = np.nonzero(ordered != NO_ITEM)
    return ones_at(rows, ordered[rows, places], shape)


def in_rows(matrix: Matrix, rows: Array, height: int) -> Matrix:
    """Return a taller matrix that has these rows at the rising `rows`, and no others."""
    indptr = np.zeros(height + 1, matrix.indptr.dtype)
    indptr[rows + 1] = row_lengths(matrix)
    parts = matrix.data, matrix.indices, indptr.cumsum(dtype=indptr.dtype)
    return Matrix(parts, shape=(height, matrix.shape[1]))


def has_entries(matrix: Matrix, rows: Array, columns: Array) -> Array:
    """Return whether each place holds a value."""
    return np.asarray(matrix[rows, columns] != 0) if len(rows) else np.zeros(0, bool)


def grouped(name: str, arrays: Arrays) -> Arrays:
    """Prefix the arrays' names with `name.`, so that several groups can share a file."""
    return {f"{name}.{part}": values for part, values in arrays.items()}


def group(name: str, arrays: Arrays) -> Arrays:
    """Undo `grouped` for one name."""
    start = f"{name}."
    return {key.removeprefix(start): v for key, v in arrays.items() if key.startswith(start)}


def values_at(matrix: Matrix, items: Array) -> Array:
    """Return `matrix[u, items[u, k]]` for every row u, and 0 where a list has ended."""
    rows, places = np.nonzero(items != NO_ITEM)
    values = np.zeros(items.shape, dtype=matrix.dtype)
    if len(rows):
        values[rows, places] = matrix[rows, items[rows, places]]
    return values


def pack(name: str, matrix: Matrix) -> Arrays:
    """Return a sparse matrix as plain arrays, for storing."""
    return {f"{name}_{part}": getattr(matrix, part) for part in ("data", "indices", "indptr")}


def unpack(name: str, arrays: Arrays, columns: int) -> Matrix:
    data, indices, indptr = (arrays[f"{name}_{part}"] for part in ("data", "indices", "indptr"))
    return Matrix((data, indices, indptr), shape=(len(indptr) - 1, columns))
