import pytest

from legbridge.errors import InputError
from legbridge.ros.teleop.script import parse


def test_a_script_may_span_lines_with_comments_and_any_case():
    steps = parse(
        "stand;  Forward 2 # out; and back\r\nturn -90 at 30;; backward 1e-1\n"
        "wait 1; lie down;"
    )
    assert [step[1:] for step in steps] == [
        ("stand", 0, 0),
        ("forward", 2, 0.5),
        ("turn", -90, 30),
        ("back", 0.1, 0.5),
        ("wait", 1, 0),
        ("lie", 0, 0),
    ]


@pytest.mark.parametrize(
    ("script", "message"),
    [
        (" ; # nothing", "no moves"),
        (
            "stand; forwrad 2",
            "step 2, 'forwrad 2': unknown move .* nearest valid name is 'forward'",
        ),
        ("forward", r"write it as 'forward <metres> \[at <m/s>\]'"),
        ("forward 2 turn 90", "a semicolon before the next move"),
        ("stand 2", "write it as 'stand'"),
        ("forward 2m", "'2m' must be a number of metres"),
        ("forward nan", "'nan' must be a number"),
        ("forward 1 at 30", "m/s from 0.1 to 3"),
        ("wait -1", "seconds from 0"),
    ],
)
def test_a_bad_script_is_refused_with_its_step(script, message):
    with pytest.raises(InputError, match=message):
        parse(script)
