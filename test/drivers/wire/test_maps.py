import numpy as np
import pytest

from legbridge.drivers.unitree import reports
from legbridge.drivers.wire import cdr
from legbridge.drivers.wire.maps import GRID_MAP, decode_grid_map, encode_grid_map
from legbridge.errors import MalformedMessage
from legbridge.state import ElevationMap


def grid_map(values, start=(0, 0)):
    """Three rows and two columns of 1 m around (10, 20), stored column by column."""
    axes = [{"label": "column_index", "size": 2}, {"label": "row_index", "size": 3}]
    message = {
        "info": {"resolution": 1.0, "pose": {"position": {"x": 10.0, "y": 20.0}}},
        "layers": ["elevation"],
        "data": [{"layout": {"dim": axes}, "data": values}],
        "outer_start_index": start[0],
        "inner_start_index": start[1],
    }
    return cdr.encode(GRID_MAP, message)


@pytest.mark.parametrize(
    ("values", "start"), [([1, 2, 3, 4, 5, 6], (0, 0)), ([6, 4, 5, 3, 1, 2], (1, 1))]
)
def test_a_grid_maps_first_cell_is_at_the_largest_x_and_y(values, start):
    elevation = decode_grid_map(grid_map(values, start), "elevation")
    assert elevation.origin == (9.0, 19.5)
    assert elevation.heights.tolist() == [[6, 3], [5, 2], [4, 1]]


def test_a_height_maps_x_index_runs_fastest():
    message = {"resolution": 0.5, "width": 3, "height": 2, "data": [1, 2, 3, 4, 5, 6]}
    elevation = reports.decode_height_map(cdr.encode(reports.KIND, message))
    assert elevation.heights.tolist() == [[1, 4], [2, 5], [3, 6]]


def test_what_the_simulator_writes_reads_back():
    sent = ElevationMap("world", np.arange(12.0).reshape(4, 3), (1.5, -2.0), 0.25)
    for read in (
        decode_grid_map(encode_grid_map(sent, 1.0), "elevation"),
        reports.decode_height_map(reports.encode_height_map(sent, 1.0)),
    ):
        assert (read.frame, read.origin, read.resolution) == (
            "world",
            (1.5, -2.0),
            0.25,
        )
        assert (read.heights == sent.heights).all()


def test_a_wrong_layer_or_size_is_named():
    with pytest.raises(MalformedMessage, match=r"one of \['elevation'\]"):
        decode_grid_map(grid_map([0] * 6), "height")
    with pytest.raises(MalformedMessage, match="5 values for 2 by 3"):
        decode_grid_map(grid_map([0] * 5), "elevation")
