"""A tiny Lightning fit, which can die inside a save."""
import argparse
import errno
import hashlib
import os
import shutil
import signal
import tempfile

import lightning
import torch
from lightning.pytorch.callbacks import ModelCheckpoint, TQDMProgressBar


def die_in_save(trainer, step, suffix):
    """Die halfway through a checkpoint of that step, once in this directory.

    Lightning saves to a temporary file and moves it. Refusing the rename, as the kernel does
    between two file systems, turns that move into a copy under the final name.
    """
    marker = f".fired-CRASH_IN_SAVE-{step}"
    real_rename, real_sendfile = os.rename, os.sendfile

    def send_half(target, source, offset, count):
        real_sendfile(target, source, offset, os.fstat(source).st_size // 2)
        os.kill(os.getpid(), signal.SIGKILL)

    def rename(source, target, **options):
        if trainer.global_step == step and str(target).endswith(suffix) and not os.path.exists(marker):
            open(marker, "w").close()
            os.sendfile = send_half
            raise OSError(errno.EXDEV, os.strerror(errno.EXDEV))
        real_rename(source, target, **options)

    os.rename = rename
    shutil._USE_CP_COPY_FILE_RANGE = False  # newer Pythons try this before sendfile
    os.makedirs("tmp", exist_ok=True)
    tempfile.tempdir = os.path.abspath("tmp")  # the kill leaves nothing outside this directory


class Regression(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.net = torch.nn.Sequential(torch.nn.Linear(16, 64), torch.nn.Tanh(),
                                       torch.nn.Dropout(0.1), torch.nn.Linear(64, 1))

    def on_train_start(self):
        print(f"starting after step {self.global_step}", flush=True)

    def training_step(self, x, index):
        torch.manual_seed(self.global_step)  # a Lightning checkpoint holds no random state
        loss = torch.nn.functional.mse_loss(self.net(x), x.sin().sum(1, keepdim=True))
        self.log("loss", loss, prog_bar=True)
        return loss

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters(), lr=1e-2)


def weights_hash(model):
    digest = hashlib.sha256()
    for tensor in model.state_dict().values():
        digest.update(tensor.numpy().tobytes())
    return digest.hexdigest()


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--ckpt_path", metavar="PATH", help="or 'last', for Lightning to choose")
    parser.add_argument("--dirpath", help="one checkpoint folder for all runs, instead of version_N")
    parser.add_argument("--max_epochs", type=int, default=6)
    args = parser.parse_args()

    torch.set_num_threads(1)
    lightning.seed_everything(0)
    model = Regression()
    data = torch.utils.data.DataLoader(torch.randn(640, 16), batch_size=32)
    trainer = lightning.Trainer(accelerator="cpu", max_epochs=args.max_epochs, deterministic=True,
                                log_every_n_steps=10, enable_model_summary=False,
                                callbacks=[ModelCheckpoint(args.dirpath, save_top_k=-1, save_last=True),
                                           TQDMProgressBar()])
    if os.environ.get("CRASH_IN_SAVE"):
        die_in_save(trainer, int(os.environ["CRASH_IN_SAVE"]), "last.ckpt" if os.environ.get("TEAR_LAST") else ".ckpt")
    trainer.fit(model, data, ckpt_path=args.ckpt_path)
    print("final weights sha256", weights_hash(model))


if __name__ == "__main__":
    main()
