"""`spotter checkpoints`: what it finds, in which order, and what it says of each."""

import json
import os
import struct
import zipfile

import pytest

HEADER = json.dumps({"w": {"dtype": "U8", "shape": [64], "data_offsets": [0, 64]}}).encode()
WHOLE = struct.pack("<Q", len(HEADER)) + HEADER + b"w" * 64
TORN = WHOLE[:-9]
LONG_AGO = 1_700_000_000


def save(box, *names, content=WHOLE, time=0):
    """Writes the files a second apart, long ago."""
    for number, name in enumerate(names):
        (box.work / name).parent.mkdir(parents=True, exist_ok=True)
        os.utime(box.write(name, content), (LONG_AGO + time + number,) * 2)


def paths(box, *places):
    return [one["path"] for one in box.query("checkpoints", *places)]


def states(box, *places):
    return {one["path"]: one["state"] for one in box.query("checkpoints", *places)}


def test_table_and_json(box):
    save(box, "ck/step_900.safetensors")
    save(box, "ck/step_1000.safetensors", content=TORN)
    torn, whole = box.query("checkpoints", "ck/", "--state-dir", "unused")
    assert [whole[key] for key in ("path", "format", "step", "state", "usable")] == [
        "ck/step_900.safetensors", "safetensors", 900, "complete", True]
    assert (torn["state"], torn["usable"]) == ("torn", False)
    title, first, _ = box.spotter("checkpoints", "ck").out.splitlines()
    assert title.split() == ["PATH", "STEP", "AGE", "FORMAT", "STATE", "REASON"]
    assert first.startswith(torn["path"]) and torn["reason"] in first


def test_exit_statuses(box):
    box.mkdir("empty")
    assert box.query("checkpoints", "empty") == []
    missing = box.spotter("checkpoints", "empty", "missing")
    assert missing.status == 1 and "cannot find missing" in missing.err
    box.mkdir("closed").chmod(0)
    closed = box.spotter("checkpoints", "closed")
    assert closed.status == 1 and "Permission denied" in closed.err
    assert box.spotter("checkpoints").status == 2
    assert "--json" in box.spotter("checkpoints", "--help").out


STEPS = {
    "step_1000.pt": 1000, "epoch=2-step=60.ckpt": 60, "iter_0000100.pth": 100, "checkpoint-60.pt": 60,
    "ckpt_100_rank0.pt": 100, "step_10k.pt": 10000, "000500.pt": 500, "model_step5_loss0.25.pt": 5,
    "epoch_3.pth": None, "model_0.93.pt": None, "ckpt_20260302.pt": None, "ckpt_2026-03-02_10-11.pt": None,
    "model_rank0.pt": None, "resnet50.pt": None, "model_7b.pt": None, "ckpt_1700000000.pt": None,
    "hpc_ckpt_2.ckpt": None,
}


def test_steps_in_names(box):
    save(box, *STEPS)
    assert {one["path"][2:]: one["step"] for one in box.query("checkpoints", ".")} == STEPS


@pytest.mark.parametrize("written, newest_first", [
    ("step_1000 step_80 step_900", "step_1000 step_900 step_80"),
    ("epoch_10 epoch_9", "epoch_10 epoch_9"),
    ("step_1 last step_2 best", "step_2 last step_1 best"),
    ("old_step_5000 new_step_10 new_step_20", "new_step_20 new_step_10 old_step_5000"),
    ("version_9/step_90 version_1/step_10", "version_1/step_10 version_9/step_90"),
    ("model optimizer", "model optimizer"),
    ("5_model 5_optimizer", "5_model 5_optimizer"),
    ("b a", "a b"),
])
def test_order(box, written, newest_first):
    save(box, *(f"ck/{name}.pt" for name in written.split()))
    assert paths(box, "ck") == [f"ck/{name}.pt" for name in newest_first.split()]


def test_what_is_no_checkpoint(box):
    save(box, "ck/train.log", "ck/config.json", "ck/events.out.tfevents.1.host", "ck/data.bin", "ck/checkpoint",
         "ck/vocab.pkl", "ck/train.npy", "ck/step_1.pt.torn", "ck/step_1.pt.torn.2", "ck/step_2.json",
         "ck/samples/step_3/a.png", "ck/blob", "ck/ckpt_5.dat", content=b"something")
    os.mkfifo(box.work / "ck/step_9.pt")
    assert states(box, "ck") == {"ck/ckpt_5.dat": "unverified"}
    assert box.query("checkpoints", "ck/blob")[0]["usable"]
    assert paths(box, "ck/bl*") == ["ck/blob"]
    assert "ck/train.log" not in paths(box, "ck/*")


def test_odd_names(box):
    save(box, "a[1]/step_1.pt", "a1/step_2.pt", "odd/a b\n\x1b[2J\udcff.pt")
    assert paths(box, "a[1]") == ["a[1]/step_1.pt"]
    assert paths(box, "a[0-9]") == ["a1/step_2.pt"]
    assert paths(box, "odd") == ["odd/a b\n\x1b[2J\\xff.pt"]
    table = box.spotter("checkpoints", "odd").out
    assert len(table.splitlines()) == 2 and "\x1b" not in table


def test_links(box):
    save(box, "ck/step_1.pt")
    for name, target in {"last.ckpt": "step_1.pt", "loop": ".", "step_2.pt": "gone"}.items():
        (box.work / "ck" / name).symlink_to(target)
    assert states(box, "ck", "ck/step_1.pt") == {"ck/step_1.pt": "complete", "ck/step_2.pt": "torn"}
    assert states(box, "ck/last.ckpt") == {"ck/last.ckpt": "complete"}


def test_depth_is_bounded_and_says_so(box):
    save(box, "d/" * 12 + "last.pt")
    result = box.spotter("checkpoints", "d")
    assert result.status == 1 and "folders deep" in result.err


@pytest.mark.parametrize("place", ["ck", "ck/last.pt", "ck/*.pt"])
def test_kept_copies(box, place):
    older, newer = "ck/.spotter-keep/1/last.pt", "ck/.spotter-keep/2/last.pt"
    save(box, older, newer, "ck/.spotter-keep/.half/last.pt")
    assert paths(box, place) == [newer, older]
    save(box, "ck/last.pt", time=1)
    assert [(one["path"], one.get("kept", False)) for one in box.query("checkpoints", place)] == [
        ("ck/last.pt", False), (newer, True), (older, True)]


@pytest.mark.parametrize("name", ["step_1.pt.tmp", "step_1.pt.part", "tmpab_3k9zq", "tmp-checkpoint-5/model.pt",
                                  "5.orbax-checkpoint-tmp-1/_METADATA"])
def test_temporary_names(box, name):
    save(box, f"ck/{name}")
    [found] = box.query("checkpoints", "ck")
    assert found["temporary"] and not found["usable"] and found["state"] != "complete"


def test_a_save_that_goes_on(box):
    writer = box.start(*box.python("""
        import signal
        file = open("last.pt", "ab")
        print("open", file=open("ready", "w"), flush=True)
        signal.pause()
    """))
    box.read_line("ready")
    box.write("last.pt", WHOLE)
    [found] = box.query("checkpoints", "last.pt")
    assert (found["state"], found["being_written"], found["usable"]) == ("unverified", True, False)
    writer.popen.kill()
    writer.wait()
    box.write("last.pt", TORN)
    [found] = box.query("checkpoints", "last.pt")
    assert found["state"] == "torn" and "being_written" not in found


@pytest.mark.parametrize("names, path, whole", [
    (["step_{}/model.pt", "step_{}/optimizer.pt"], "step_{}", "complete"),
    (["ckpt_{}_rank0.pt", "ckpt_{}_rank1.pt"], "ckpt_{}_rank0.pt", "complete"),
    (["global_step{}/mp_rank_00_model_states.pt", "global_step{}/zero_pp_rank_0_mp_rank_00_optim_states.pt"],
     "global_step{}", "unverified"),
])
def test_several_files_are_one_checkpoint(box, names, path, whole):
    save(box, *(f"ck/{name.format(step)}" for step in (1, 2) for name in names))
    older, newer, member = f"ck/{path.format(1)}", f"ck/{path.format(2)}", f"ck/{names[1].format(2)}"
    assert states(box, "ck") == {older: whole, newer: whole}
    save(box, member, content=TORN)
    assert states(box, "ck") == {older: whole, newer: "torn"}
    (box.work / member).unlink()
    assert states(box, "ck") == {older: whole, newer: "torn"}
    assert states(box, newer) == {newer: "torn"}


def test_a_job_may_go_on_with_fewer_ranks(box):
    save(box, "ck/ckpt_1_rank1.pt", *(f"ck/ckpt_{step}_rank0.pt" for step in (1, 2, 3, 4)))
    assert list(states(box, "ck").values()) == ["complete", "unverified", "torn", "complete"]


def test_an_experiment_with_a_number_is_no_step_folder(box):
    save(box, "runs/42/checkpoints/step_10.pt", "runs/epochs_90/last.pt")
    assert paths(box, "runs") == ["runs/epochs_90/last.pt", "runs/42/checkpoints/step_10.pt"]


def test_a_place_named_after_a_job_is_no_step_folder(box):
    save(box, "123456/checkpoint.pt")
    assert paths(box, "123456") == ["123456/checkpoint.pt"]


def test_the_beginning_of_a_first_accelerate_save(box):
    save(box, "ck/checkpoint_0/model.safetensors")
    assert states(box, "ck") == {"ck/checkpoint_0": "unverified"}


def test_trainer_folders(box):
    save(box, "out/checkpoint-1/model.safetensors", "out/checkpoint-2/model.safetensors")
    assert set(states(box, "out").values()) == {"unverified"}
    save(box, "out/checkpoint-1/trainer_state.json", content=b'{"best_metric": NaN}')
    box.mkdir("out/checkpoint-3")
    assert states(box, "out") == {"out/checkpoint-1": "complete", "out/checkpoint-2": "torn",
                                  "out/checkpoint-3": "torn"}


def test_megatron_follows_its_tracker(box):
    save(box, *(f"ck/iter_000000{step}/mp_rank_00/model_optim_rng.pt" for step in (1, 2, 3)))
    save(box, "ck/latest_checkpointed_iteration.txt", content=b"2\n")
    assert list(states(box, "ck").items()) == [
        ("ck/iter_0000003", "torn"), ("ck", "unverified"), ("ck/iter_0000001", "unverified")]


def test_an_orbax_step_is_one_checkpoint(box):
    names = ["_CHECKPOINT_METADATA", "default/_METADATA", "default/manifest.ocdbt", "default/d/2bbbf020",
             "default/ocdbt.process_0/manifest.ocdbt", "default/ocdbt.process_0/d/1f6b9213"]
    save(box, *(f"ck/{step}/{name}" for step in (2, 1) for name in names), content=b"{}")
    assert [(one["path"], one["format"], one["state"], one["usable"]) for one in box.query("checkpoints", "ck")] == [
        ("ck/2", "orbax", "unverified", True), ("ck/1", "orbax", "unverified", True)]


def test_an_interrupted_keras_save_leaves_a_sound_zip_without_weights(box):
    with zipfile.ZipFile(box.work / "step_1.keras", "w") as archive:
        archive.writestr("metadata.json", "{}")
        archive.writestr("config.json", "{}")
    assert states(box, "step_1.keras") == {"step_1.keras": "torn"}


def test_a_zip_that_lists_the_same_bytes_many_times_is_not_read_many_times(box):
    with zipfile.ZipFile(box.work / "step_1.npz", "w") as archive:
        archive.writestr("a.npy", b"x" * 1000)
        archive.filelist *= 3
    [found] = box.query("checkpoints", "step_1.npz")
    assert (found["state"], found["reason"]) == ("unverified", "the zip's entries overlap")


def test_pairs_go_by_the_name_that_resumes(box):
    save(box, "ck/net_iter_20.caffemodel", "ck/net_iter_20.solverstate", "ck/net_iter_40.caffemodel",
         "tf/ckpt-3.index", "tf/ckpt-3.data-00000-of-00001", content=b"\x08\x14")
    assert paths(box, "ck") == ["ck/net_iter_40.caffemodel", "ck/net_iter_20.solverstate"]
    assert states(box, "ck")["ck/net_iter_40.caffemodel"] == "torn"
    assert paths(box, "ck/*20.caffemodel") == ["ck/net_iter_20.solverstate"]
    for place in ("tf", "tf/ckpt-3", "tf/ckpt-*", "tf/ckpt-3.index"):
        assert paths(box, place) == ["tf/ckpt-3"]


def test_a_thousand(box):
    names = [f"ck/step_{step}.pt" for step in range(1000, 0, -1)]
    save(box, *names)
    assert paths(box, "ck") == paths(box, "ck/*") == names
