"""`spotter run` in front of a command changes nothing about how it starts and ends."""


def test_a_good_run_is_silent(box):
    result = box.run("echo", "hello")
    assert (result.status, result.out, result.err) == (0, "hello\n", "")
    assert box.incidents() == []
