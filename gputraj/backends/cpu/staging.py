"""With many channels and one reference, nearly all the work is in the cells' own costs, so these are summed first.

Those of the corridor's tiles are noted down, for the sweep that widens it.
"""

from typing import NamedTuple

from gputraj.backends.cpu.tiles import TILE, Scratch, Strip, Tiles, stage_tile
from gputraj.support.compiled.jit import helper
from gputraj.support.compiled.simd import Pointer, advance, lanes_of
from gputraj.support.compiled.vectors import as_vectors

STAGED_CHANNELS = 32
"""With fewer, it is quicker to keep a tile's costs in registers."""
NOTED_TILES = 4  # of each strip
_CELLS = TILE * TILE


class Notes(NamedTuple):
    """The tiles of a strip, from `start` up to `stop`, whose costs are noted down."""

    strip: int
    start: int
    stop: int
    written: bool


@helper
def _copy_tile(target: Pointer, source: Pointer) -> None:
    for cell in range(_CELLS):
        as_vectors(target)[cell] = as_vectors(source)[cell]


@helper
def stage(scratch: Scratch, strip: Strip, tiles: Tiles, notes: Notes) -> None:
    """Put some tiles' own costs on the stage."""
    lanes = lanes_of(scratch.stage)
    for tile in range(tiles.start, tiles.stop):
        costs = advance(scratch.stage, tile * _CELLS * lanes)
        note = advance(scratch.notes, (notes.strip * NOTED_TILES + tile - notes.start) * _CELLS * lanes)
        is_noted = notes.start <= tile < notes.stop
        if is_noted and notes.written:
            _copy_tile(costs, note)
            continue
        stage_tile(scratch, strip, tile)
        if is_noted:
            _copy_tile(note, costs)
