"""The pages of real crashes, in a real browser."""

import pytest

from harness.browser import Browser
from harness.incident_page import check_page, write_page

# What a reader must see of the stack without opening anything.
IN_SIGHT = {
    "abi_mismatch": ["collect", "for layer in self.layers:"],
    "caffe_lmdb": ["caffe::DataTransformer::Transform"],
    "missing_path": ["shard_length", "mnist-r05.rec.000"],
    "mpi_tfrecord": ["CopyElementToSlice"],
    "tf_worker_thread": ["CropAndResize", "Meanwhile, in the main thread", "train.py"],
    "torch_memmap_sigbus": ["Tokens.__getitem__", "inherited from the parent"],
    "torch_worker_segv": ["expand_runs", "<html><body>404 Not Found", "images/00173.rle"],
    "torchrun_rank_crash": ["read_batch", "shards/rank1.bin"],
}


@pytest.fixture(scope="module")
def browser():
    with Browser() as made:
        yield made


@pytest.mark.parametrize("name", IN_SIGHT)
def test_page_of_a_scenario(scenario, browser, name):
    box = scenario(name).box
    incident = box.incident()
    stack = browser.open(write_page(box, incident)).text("#stack")
    assert [words for words in IN_SIGHT[name] if words not in stack] == []
    check_page(browser, box, incident)
