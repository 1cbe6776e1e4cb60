"""Numba building blocks that compiled code in other folders calls.

Numba's disk cache watches only a function's own file. `jit` therefore keys the cache on the source of this folder and
of the function's own. Compiled code may call across files only into those two.
"""
