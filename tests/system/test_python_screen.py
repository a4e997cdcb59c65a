"""How Python frames and exceptions look on the screen."""


def report(result):
    return result.err[result.err.index("spotter: "):]


def test_the_libraries_frames_are_folded_between_the_users(box):
    screen = report(box.run(*box.python("""
        import ctypes, json
        def on_number(text):
            ctypes.string_at(0)
        json.loads("[1]", parse_int=on_number)
    """)))
    assert "Your code was in on_number (job.py:3)." in screen and "text = '1'" in screen
    assert "frames in json: raw_decode, decode, loads" in screen
    assert screen.index("on_number") < screen.index("frames in json") < screen.index("job.py:4")


def test_recursion_is_folded(box):
    screen = report(box.run(*box.python("""
        import ctypes
        def descend(depth):
            return descend(depth - 1) if depth else ctypes.string_at(0)
        descend(200)
    """)))
    assert "the frame above repeats 200 more times" in screen and "<module>" in screen


def test_an_exception_leads_and_names_its_cause(box):
    box.run(*box.python("""
        def load():
            return {}["label"]
        try:
            load()
        except KeyError as error:
            raise ValueError("bad batch") from error
    """))
    lines = box.spotter("show").out.splitlines()
    assert lines[2].strip() == "Nothing caught ValueError: bad batch"
    assert any("from KeyError: 'label', in load (job.py:2)" in line for line in lines)
    assert "ValueError: bad batch" in box.spotter("list").out


def test_hostile_values_stay_inert_and_within_one_screen(box):
    screen = report(box.run(*box.python("""
        import ctypes
        def crash(path, text, *rest):
            ctypes.string_at(0)
        crash("/data/" + "x" * 900 + "/end.png", "\\x1b[2J\\n" * 500)
    """)))
    assert "\x1b" not in screen and "/end.png" in screen
    assert len(screen.splitlines()) <= 40 and max(map(len, screen.splitlines())) <= 100
