"""The Python frames and values of real crashes, in JSON and on the screen."""

import os

import pytest

# The user's frames of the failing thread, innermost first, and the line of the first.
STACKS = {
    "abi_mismatch": (23, ["forward", "update", "main", "<module>"]),
    "missing_path": (16, ["load_part", "batches", "train", "main", "<module>"]),
    "torch_memmap_sigbus": (18, ["__getitem__"]),
    "torch_worker_segv": (14, ["decode", "__getitem__"]),
    "torchrun_rank_crash": (12, ["read_batch", "main", "<module>"]),
}


def python_frames(thread):
    return [frame for frame in thread["frames"] if frame["kind"] == "python"]


def own_frames(thread):
    return [frame for frame in python_frames(thread)
            if os.path.basename(frame["file"]) == "train.py" and not frame.get("inherited")]


def screen(run):
    return run.result.err[run.result.err.index("spotter: "):]


@pytest.mark.parametrize("name", STACKS)
def test_the_users_frames(scenario, name):
    run, (line, names) = scenario(name), STACKS[name]
    frames = own_frames(run.box.incident()["threads"][0])
    assert (frames[0]["line"], [frame["function"] for frame in frames]) == (line, names)
    assert f"train.py:{line}" in screen(run) and frames[0]["source"] in screen(run)
    assert "PyEval" not in screen(run)


@pytest.mark.parametrize("name", ["tf_worker_thread", "mpi_tfrecord"])
def test_a_native_thread_shows_where_the_main_one_was(scenario, name):
    run = scenario(name)
    incident = run.box.incident()
    [main] = [thread for thread in incident["threads"] if thread["tid"] == incident["process"]["pid"]]
    assert python_frames(incident["threads"][0]) == []
    assert own_frames(main)[0]["function"] == "main"
    assert f"main (train.py:{own_frames(main)[0]['line']})" in screen(run)


def test_caffe_has_no_python(scenario):
    assert not any(python_frames(thread) for thread in scenario("caffe_lmdb").box.incident()["threads"])


def test_a_worker_names_its_sample_and_what_it_inherited(scenario):
    run = scenario("torch_worker_segv")
    thread = run.box.incident()["threads"][0]
    values = own_frames(thread)[1]["locals"]
    assert values["index"] == "173" and "images/00173.rle" in values["f"]
    inherited = {frame["function"]: frame.get("inherited", False) for frame in python_frames(thread)}
    assert inherited["main"] and not inherited["_worker_loop"]
    assert all(text in screen(run) for text in ("index = 173", "images/00173.rle", "inherited from the parent"))


def test_each_worker_has_its_own_index(scenario):
    incident = scenario("torch_memmap_sigbus").box.incident()
    workers = [incident, *incident["others"]]
    assert {own_frames(worker["threads"][0])[0]["locals"]["index"] for worker in workers} == {"512", "528"}


def test_the_missing_path_is_shown_with_the_gil_released(scenario):
    run = scenario("missing_path")
    python = run.box.incident()["process"]["python"]
    assert (python["gil_known"], python["gil_holder"]) == (True, None)
    assert "data/mnist/tfrecords/mnist-r05.rec.000" in screen(run)


def test_the_collector_was_running_on_the_corrupt_heap(scenario):
    assert scenario("abi_mismatch").box.incident()["process"]["python"]["collecting"]


def test_a_fault_under_ctypes(scenario):
    thread = scenario("torch_resume", CRASH_AT_STEP="50").box.incident()["threads"][0]
    frames = python_frames(thread)
    assert [frame["function"] for frame in frames[:3]] == ["string_at", "inject_fault", "train_step"]
    assert frames[1]["line"] == 29


def test_a_kill_inside_a_save(scenario):
    thread = scenario("torch_resume", CRASH_IN_SAVE="60").box.incident()["threads"][0]
    assert [frame["function"] for frame in own_frames(thread)[:3]] == ["inject_fault", "write", "save_checkpoint"]
