"""Takes rows down trees, in code that Numba compiles. `Trees` describes the arrays."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np
from numba import njit

from streamal.learning.arrays import Floats, Ints

_ROWS_AT_ONCE, _PATHS_AT_ONCE = 256, 512
_Function = TypeVar("_Function", bound=Callable[..., Any])


def _compiled(function: _Function) -> _Function:
    try:
        return cast(_Function, njit(nogil=True, cache=True)(function))
    except RuntimeError:  # no folder may be written, so each process compiles it
        return cast(_Function, njit(nogil=True)(function))


@_compiled
def leaves(table: Floats, roots: Ints, columns: Ints, thresholds: Floats, children: Ints) -> Ints:
    """(trees, rows). Many paths take one step each in turn, so that no step waits for another."""
    count, splits, cells = len(table), np.uint32(len(columns)), table.reshape(table.size)
    ends = np.empty(len(roots) * count, np.uint32)
    starts = np.empty(len(ends), np.uint32)
    for tree in range(len(roots)):
        for row in range(count):
            ends[tree * count + row], starts[tree * count + row] = roots[tree], row * table.shape[1]
    going = np.empty(_PATHS_AT_ONCE, np.uint32)
    for first in range(0, len(ends), _PATHS_AT_ONCE):
        left = np.uint64(0)
        for path in range(first, min(first + _PATHS_AT_ONCE, len(ends))):
            going[left] = path
            left += np.uint64(ends[path] < splits)
        while left:
            paths, left = left, np.uint64(0)
            for place in range(paths):
                each = going[place]
                node = ends[each]
                is_above = cells[starts[each] + columns[node]] > thresholds[node]
                child = children[node + node + np.uint32(is_above)]
                ends[each], going[left] = child, each
                left += np.uint64(child < splits)
    for path in range(len(ends)):
        ends[path] -= splits
    return ends.reshape(len(roots), count)


@_compiled
def leaf_sums(
    table: Floats, roots: Ints, columns: Ints, thresholds: Floats, children: Ints, values: Floats
) -> Floats:
    """(rows, outputs)"""
    sums = np.zeros((len(table), values.shape[1]))
    for first in range(0, len(table), _ROWS_AT_ONCE):
        part = sums[first : first + _ROWS_AT_ONCE]
        found = leaves(table[first : first + _ROWS_AT_ONCE], roots, columns, thresholds, children)
        for tree in range(len(roots)):
            for row in range(len(part)):
                leaf = found[tree, row]
                for output in range(values.shape[1]):
                    part[row, output] += values[leaf, output]
    return sums
