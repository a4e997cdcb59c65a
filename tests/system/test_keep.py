"""--keep: safe copies for a job that overwrites its checkpoint."""

import os
import signal
from pathlib import Path

import pytest

from harness import children, is_alive, wait_until

PRELUDE = '''
import glob, json, os, signal, struct, sys, time

def content(version, size=4096):
    header = json.dumps({"w": {"dtype": "U8", "shape": [size], "data_offsets": [0, size]}}).encode()
    return struct.pack("<Q", len(header)) + header + bytes([version]) * size

def save(version, path="out/last.safetensors", size=4096):
    os.makedirs(os.path.dirname(path), exist_ok=True)
    with open(path, "wb") as file:
        file.write(content(version, size))

def version_of(path):
    try:
        with open(path, "rb") as file:
            return file.read()[-1]
    except FileNotFoundError:
        return None

def await_copy(version):
    while version not in map(version_of, glob.glob("out/.spotter-keep/*/**/*.safetensors", recursive=True)):
        time.sleep(0.01)
'''


def job(box, source):
    return box.python(PRELUDE + source)


def keep(count, *more, place="out"):
    return ["--checkpoint", place, "--keep", str(count), *more]


def shelf(box):
    return box.work / "out/.spotter-keep"


def copies(box, name="last.safetensors"):
    return sorted(shelf(box).glob(f"[0-9]*/{name}"))


def versions(box, name="last.safetensors"):
    return [path.read_bytes()[-1] for path in copies(box, name)]


def unfinished(box):
    return list(shelf(box).glob(".unfinished-*"))


@pytest.mark.parametrize("place", ["out", "out/last.safetensors", "out/*.safetensors"])
def test_the_newest_versions_are_kept_in_silence(box, place):
    result = box.run(*job(box, '''
os.umask(0o077)
for version in 1, 2, 3:
    save(version)
    await_copy(version)
save(4)
'''), options=keep(2, place=place))
    assert (result.status, result.err) == (0, "")
    assert versions(box) == [3, 4]
    original, copy = (shelf(box).parent / "last.safetensors").stat(), copies(box)[-1].stat()
    assert (copy.st_mtime_ns, copy.st_mode, copy.st_nlink) == (original.st_mtime_ns, original.st_mode, 1)


def test_a_kill_in_the_middle_of_a_save_resumes_from_a_copy(box):
    result = box.run(*job(box, '''
if len(sys.argv) > 1:
    sys.exit(print("resumed", version_of(sys.argv[1])))
save(1)
await_copy(1)
with open("out/last.safetensors", "wb", buffering=0) as file:
    file.write(content(2)[:2000])
    os.kill(os.getpid(), signal.SIGKILL)
'''), options=keep(1, "--restarts", "1", "--backoff", "0", "--resume", "{checkpoint}"))
    assert (result.status, result.out) == (0, "resumed 1\n")
    assert versions(box) == [1]


def test_what_was_there_is_kept_once(box):
    box.execute(*job(box, "save(1)"))
    box.run(*job(box, "await_copy(1)"), options=keep(3))
    first = copies(box)[0].stat()
    box.run("true", options=keep(3))
    assert [path.stat().st_ctime_ns for path in copies(box)] == [first.st_ctime_ns]


def test_a_fast_job_leaves_no_mixed_copy(box):
    result = box.run(*job(box, '''
save(0, size=1 << 20)
for version in range(1, 200):
    with open("out/last.safetensors", "r+b") as file:
        file.write(content(version, 1 << 20))
    time.sleep(version % 5 * 0.003)
'''), options=keep(200))
    assert (result.status, result.err) == (0, "")
    assert versions(box)[-1] == 199
    assert all(len(set(path.read_bytes()[-(1 << 20):])) == 1 for path in copies(box))
    assert not unfinished(box)


def test_each_name_has_its_own_copies_and_numbered_ones_have_none(box):
    box.run(*job(box, '''
save(1, "out/best.safetensors")
save(2, "out/step_10.safetensors")
save(3, "out/vit_224.safetensors")
save(4)
'''), options=keep(1))
    assert sorted(versions(box, "*")) == [1, 3, 4]


def test_a_folder_is_kept_whole(box):
    result = box.run(*job(box, '''
for version in 1, 2:
    save(version, "out/last/model.safetensors")
    with open("out/last/trainer_state.json", "w") as file:
        json.dump({"global_step": version}, file)
    await_copy(version)
'''), options=keep(1))
    assert (result.status, result.err) == (0, "")
    assert versions(box, "last/model.safetensors") == [2]
    assert [path.read_text() for path in copies(box, "last/*.json")] == ['{"global_step": 2}']


def test_only_its_own_copies_are_deleted(box):
    result = box.run(*job(box, '''
save(9, "precious/a.safetensors")
save(1)
await_copy(1)
os.symlink(os.path.abspath("precious"), glob.glob("out/.spotter-keep/*")[0] + "/link")
os.symlink(os.path.abspath("precious"), "out/.spotter-keep/.unfinished-0123456789ab")
save(8, "out/.spotter-keep/mine/last.safetensors")
save(2)
'''), options=keep(1))
    assert result.status == 0
    assert versions(box) == [2]
    assert (shelf(box) / "mine/last.safetensors").exists()
    assert (box.work / "precious/a.safetensors").exists()


def test_a_small_disk_is_left_to_the_job(box):
    if box.execute("unshare", "-Urm", "true").status != 0:
        pytest.skip("needs user namespaces")
    box.mkdir("out")
    script = 'mount -t tmpfs -o size=1m none out && "$@" && ls -A out'
    command = job(box, "for version in range(5):\n    save(version, size=400_000)\n    time.sleep(0.05)")
    result = box.execute("unshare", "-Urm", "sh", "-c", script, "sh", *box.prefix(*keep(2)), *command)
    assert (result.status, result.out) == (0, "last.safetensors\n")
    assert result.err == ("spotter: not keeping a copy of out/last.safetensors: "
                          "it would leave too little room for the job's next save\n")


def test_a_killed_spotter_leaves_no_keeper_and_no_half_copy(box):
    size = 128 << 20
    box.execute(*job(box, f"save(1, size={size})"))
    process = box.launch("sleep", "600", options=keep(1))
    wait_until(lambda: unfinished(box) or copies(box), "a copy to begin")
    supervisor, = children(process.pid)
    keeper, = (pid for pid in children(supervisor) if Path(f"/proc/{pid}/comm").read_text() == "spot-keeper\n")
    os.kill(supervisor, signal.SIGKILL)
    wait_until(lambda: not is_alive(keeper), "the keeper to end")
    assert all(path.stat().st_size > size for path in copies(box))

    box.run("true", options=keep(1))
    assert [path.stat().st_size > size for path in copies(box)] == [True]
    assert not unfinished(box)
