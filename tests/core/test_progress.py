import tqdm.std

from fusebank.core.progress import progress


def test_long_work_tells_the_time_left_and_short_work_says_nothing(capsys, monkeypatch):
    clock = [0.0]
    monkeypatch.setattr(tqdm.std, "time", lambda: clock[0])
    with progress("Counting", 4) as advance:
        advance(0)
        assert capsys.readouterr().err == ""
        clock[0] += 20
        advance(1)
    assert capsys.readouterr().err == "Counting: 1/4, 01:00 left\n"
