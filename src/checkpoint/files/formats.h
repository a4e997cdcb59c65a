/* The formats of single files. Each function returns false, and says nothing, if the content is not its own.
 */
#pragma once

#include "source.h"

#define ZIP_MAGIC "PK\x03\x04"
#define NPY_MAGIC "\x93NUMPY"
#define HDF5_MAGIC "\x89HDF\r\n\x1a\n"

/* `expected` is the format that the file's name suggests, or NULL. */
bool archive_verify(struct source *source, const char *expected, struct file_verdict *verdict);
bool hdf5_verify(struct source *source, const char *expected, struct file_verdict *verdict);
bool json_file_verify(struct source *source, const char *expected, struct file_verdict *verdict);
bool npy_verify(struct source *source, const char *expected, struct file_verdict *verdict);
bool pickle_file_verify(struct source *source, const char *expected, struct file_verdict *verdict);
bool safetensors_verify(struct source *source, const char *expected, struct file_verdict *verdict);
bool caffe_model_verify(struct source *source, const char *expected, struct file_verdict *verdict);

/* The size that a .npy's header calls for. An array of objects is a pickle, and has size 0 here. */
enum walk_end npy_measure(struct span *span, uint64_t *ret_size);
/* Judges the HDF5 file that fills `span`. */
bool hdf5_verify_span(struct span span, struct file_verdict *verdict);
