"""A library can lie between the segments of another module, as they often do within glibc 2.17's loader."""

from harness import functions

LIBRARY = "void crash_in_the_gap(void) { *(volatile int *)0 = 1; }"
PROGRAM = """
    __attribute__((section(".far"))) int far_away = 1;
    void crash_in_the_gap(void);
    int main(void) { crash_in_the_gap(); }
"""
LIBRARY_AT, FAR_AT = 0x10000000, 0x20000000


def test_a_library_within_the_programs_span_keeps_its_own_name(box):
    for command in (["-shared", "-fPIC", box.write("gap.c", LIBRARY), f"-Wl,-Ttext-segment={LIBRARY_AT:#x}",
                     "-o", "libgap.so"],
                    ["-no-pie", box.write("main.c", PROGRAM), f"-Wl,--section-start=.far={FAR_AT:#x}", "./libgap.so",
                     "-o", "main"]):
        compiled = box.execute("gcc", *command)
        assert compiled.status == 0, compiled.err
    assert f"{LIBRARY_AT:#018x}" in box.execute("ldd", "./main").out

    box.run("./main")
    incident = box.incident()
    assert functions(incident)[:2] == ["crash_in_the_gap", "main"]
    assert incident["threads"][0]["frames"][0]["module"] == str(box.work / "libgap.so")
