"""Saves whole checkpoints under whole/, and ones whose save failed under failed/."""

import json
import os
import pickle
import random
import zipfile

import numpy as np
import safetensors.torch
import torch
import torch.distributed.checkpoint as distributed


class Unpicklable:
    def __reduce__(self):
        raise RuntimeError("no")


def copy_without(source, target, suffix, replacement=None):
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(target, "w") as new:
        for name in old.namelist():
            if not name.endswith(suffix):
                new.writestr(name, old.read(name))
            elif replacement:
                new.writestr(name, replacement)


os.mkdir("failed")
os.mkdir("whole")
os.chdir("whole")
torch.manual_seed(0)
model = torch.nn.Sequential(torch.nn.Linear(9, 30), torch.nn.BatchNorm1d(30), torch.nn.Linear(30, 2))
types = [torch.half, torch.bfloat16, torch.double, torch.bool, torch.int16, torch.cfloat, torch.float8_e4m3fn]
state = {"epoch": 3, "model": model.state_dict(), "inner": {"global_step": 9}, "global_step": 70000,
         "types": [torch.ones(5).to(kind) for kind in types[:-1]], "empty": torch.ones(0),
         "view": model[0].weight.data[2:], "array": np.arange(5), "huge": 1 << 80}

for protocol in range(2, 6):
    torch.save({**state, "newer": torch.ones(3).to(types[-1])}, f"zip{protocol}.pt", pickle_protocol=protocol)
    torch.save(state, f"legacy{protocol}.pth", pickle_protocol=protocol, _use_new_zipfile_serialization=False)
for protocol in range(6):
    with open(f"plain{protocol}.pkl", "wb") as file:
        pickle.dump({"step": 70000, "random": random.getstate(), "array": np.arange(9), "set": {1}}, file, protocol)
torch.save({"epoch": 3, "module": model}, "module.ckpt")
torch.jit.save(torch.jit.trace(model.eval(), torch.ones(2, 9)), "script.pt")
safetensors.torch.save_file(model.state_dict(), "model.safetensors", {"format": "pt"})
np.save("array.npy", np.arange(1, 25).reshape(2, 3, 4))
np.savez("arrays.npz", a=np.arange(300), b=np.array(["ab", "c"]), c=np.array([{}]), d=np.float32(1))
np.savez_compressed("packed.npz", a=np.arange(30000), b=np.ones((0, 3)))
distributed.save({"model": model.state_dict(), "step": 5}, storage_writer=distributed.FileSystemWriter(
    "distributed", thread_count=2))
os.mkdir("trainer")
safetensors.torch.save_file(model.state_dict(), "trainer/model.safetensors")
with open("trainer/trainer_state.json", "w") as file:
    json.dump({"log": [{"loss": float("nan"), "norm": -float("inf"), "global_step": 1 << 20}], "flos": 1 << 80,
               "name": 'a"\u00e9', "global_step": 70000}, file, indent=2)
with open("several.pkl", "wb") as file:
    pickle.dump([1], file)
    pickle.dump([2], file)
with open("several.pt", "wb") as file:
    torch.save(state, file)
    torch.save(state, file)

try:
    torch.save({"model": model.state_dict(), "bad": Unpicklable()}, "../failed/exception.pt")
except RuntimeError:
    pass
copy_without("zip2.pt", "../failed/missing.pt", "/data/2")
copy_without("zip4.pt", "../failed/short.pt", "/data/0", b"1234")
copy_without("script.pt", "../failed/script.pt", "/constants.pkl")
