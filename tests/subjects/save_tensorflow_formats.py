"""Saves whole checkpoints under whole/, and ones whose save failed under failed/."""

import os
import shutil
import zipfile

import h5py
import numpy as np
import tensorflow as tf

os.mkdir("failed")
os.makedirs("whole/tensorflow")
os.chdir("whole")

with tf.Graph().as_default():
    for device in range(2):
        with tf.device("/cpu:%d" % device):
            tf.Variable(np.arange(1.0, 200.0))
            tf.Variable(["some", "words"])
    with tf.Session(config=tf.ConfigProto(device_count={"CPU": 2})) as session:
        session.run(tf.global_variables_initializer())
        tf.train.Saver(sharded=True).save(session, "tensorflow/model.ckpt", global_step=70000,
                                          write_meta_graph=False, write_state=False)

tf.keras.Sequential([tf.keras.layers.Dense(3, input_shape=(4,))]).save("keras.h5")
for name, options in [("old", {}), ("middle", {"libver": ("v108", "latest")}), ("new", {"libver": "latest"}),
                      ("block", {"userblock_size": 1024})]:
    with h5py.File(name + ".h5", "w", **options) as file:
        file["weights"] = np.arange(1.0, 500.0)
        file.flush()
        shutil.copy(name + ".h5", "../failed")

# Keras 3's layout, around weights that this older Keras wrote.
for path in ["model.keras", "../failed/model.keras"]:
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("metadata.json", "{}")
        archive.writestr("config.json", "{}")
        if path == "model.keras":
            archive.write("keras.h5", "model.weights.h5")
