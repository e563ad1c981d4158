from datetime import datetime, timedelta

import numpy as np
import pytest

from mmgait_hf.errors import MMGaitError
from mmgait_hf.extraction.schedule import Schedule
from mmgait_hf.modalities import Walk


def serial(moment):
    return (moment - datetime(1899, 12, 30)) / timedelta(days=1)


TIMES_OF_DAY = ["{:%H:%M:%S.%f}".format, "{:%I:%M:%S.%f %p}".format, lambda moment: f"{serial(moment) % 1:.9f}"]
DATES = [
    "{:%Y-%m-%d %H:%M:%S.%f}".format,
    "{:%Y/%m/%d %H:%M:%S,%f}".format,
    "{:%d/%m/%Y %H:%M:%S.%f}".format,
    "{:%m/%d/%y %I:%M:%S.%f %p}".format,
    "{:%d.%m.%Y %H:%M:%S.%f}".format,
    "{:%d-%b-%y %H:%M:%S.%f}".format,
    "{:%A, %B %d, %Y %I:%M:%S.%f %p}".format,
    lambda moment: f"{serial(moment):.9f}",
]


@pytest.fixture
def schedule(tmp_path):
    def make(walks, start=None, name="a.mp4", subject="ann"):
        rows = [f"{subject};NM-{number};090;{times}" for number, times in enumerate(walks)]
        (tmp_path / "walks.csv").write_text("\n".join(["subject;condition;view;start;end", *rows]), "utf-8")
        (tmp_path / "starts.csv").write_text(f"recording;start\n{name};{start}", "utf-8")
        return Schedule(tmp_path / "walks.csv", tmp_path / "starts.csv" if start else None)

    return make


@pytest.fixture
def offsets(schedule, tmp_path):
    def read(walks, start=None):
        found = schedule(walks, start)
        return [time - found.start_of(tmp_path / "a.mp4") for slot in found.slots for time in slot[:2]]

    return read


@pytest.mark.parametrize("seed", range(40))
def test_any_form_of_time_gives_the_same_walks_or_a_refusal(offsets, seed):
    rng = np.random.default_rng(seed)
    began = datetime(2026, 5, rng.choice([1, 5, 12, 31]), rng.choice([0, 11, 14, 23]), 59, 30)
    expected = rng.integers(10, 200, 6).cumsum() / 10
    forms = DATES if seed % 4 else TIMES_OF_DAY
    write, write_start = (forms[index] for index in rng.integers(len(forms), size=2))
    walks = [";".join(write(began + timedelta(seconds=time)) for time in pair) for pair in expected.reshape(3, 2)]
    try:
        np.testing.assert_allclose(offsets(walks, write_start(began)), expected, atol=2e-3)
    except MMGaitError as error:
        refusal = str(error)
        assert "whose date is" in refusal and began.day <= 12 and {write, write_start} & set(DATES[2:4])


@pytest.mark.parametrize(
    ("walks", "start", "expected"),
    [
        (["23:59:58;0:00:03"], "23:59:50", [8, 13]),
        (["12:00:01 AM;12:00:05 a.m."], "11:59:50 PM", [11, 15]),
        (["12:00:01 PM;12:00:05 PM"], "11:59:50 AM", [11, 15]),
        (["22:00:00;22:00:05"], "06:00:00", [57600, 57605]),
        (["01/05/2026 14:03:12;01/05/2026 14:03:17"], "01/05/2026 14:03:00", [12, 17]),
        (["2026-05-01T14:03:12+02:00;2026-05-01T12:03:17Z"], "2026-05-01 07:03-05:00", [12, 17]),
        (["46143.5;46148"], "46140", [3.5, 8]),
        (["01:02.5;0:01:07"], None, [62.5, 67]),
    ],
)
def test_times_are_read_as_they_are_meant(offsets, walks, start, expected):
    assert offsets(walks, start) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("walks", "start", "message"),
    [
        (["01/05/2026 14:03:12;01/05/2026 14:03:17"], "2026-05-01 14:03:00", "2026-01-05 or 2026-05-01"),
        (["01/05/2026 23:59:58;02/05/2026 00:00:03"], "01/05/2026 23:59:50", "line 2.*whose date is"),
        (["13/05/2026 14:03:12;05/14/2026 14:03:17"], "2026-05-13 14:03:00", "the other way round"),
        (["2026-05-13 14:03:12;2026-05-13 14:03:17"], "5/13/2026 14:03", "lacks its seconds"),
        (["03:12.5;03:17.0"], "03:00.0", "has no hours"),
        (["3:12;3:17"], None, "lacks its seconds or its hours"),
        (["46143.58556;46143.58561"], "46143.58542", "rounded to about a second"),
        (["46143.585555556;46143.585613426"], None, "different clocks"),
        (["14:03:12;14:03:17"], "2026-05-01 14:03:00", "different clocks"),
        (["13:03:12 PM;13:03:17 PM"], "13:03:00", "line 2 has the time"),
        (["31/02/2026 14:03:12;nan"], "0", "line 2 has the time"),
        ([], "0", "no rows"),
    ],
)
def test_unclear_times_are_refused(offsets, walks, start, message):
    with pytest.raises(MMGaitError, match=message):
        offsets(walks, start)


def test_padding_and_the_spelling_of_accents_do_not_change_a_name(schedule, tmp_path):
    found = schedule(["12;17\0\0"], "2", name=" cafe\u0301.mp4\0\0 ", subject="\xa0Zoe\u0308 \0")
    assert found.slots == [(12, 17, Walk("Zoë", "NM-0", "090"))]
    assert found.start_of(tmp_path / "café.mp4") == 2
    for names, message in (({"name": "a\0b.mp4"}, "has the recording"), ({"subject": "a\0b"}, "must be a name")):
        with pytest.raises(MMGaitError, match=message):
            schedule(["12;17"], "2", **names)
