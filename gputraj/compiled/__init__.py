"""Numba building blocks that compiled code in other files calls.

Numba's disk cache watches only a function's own file. `jit` therefore keys the cache on the source of this
package, and compiled code may call across files only into this package.
"""
