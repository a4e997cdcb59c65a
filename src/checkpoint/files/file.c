/* Tells a file's format, by its content first and then by its name. */
#include "formats.h"

#include <inttypes.h>
#include <strings.h>

#define HEAD_SIZE 512
#define SAFETENSORS_LENGTH_SIZE 8

static const struct extension {
	const char *suffix;
	const char *format;
	const char *magic;
} extensions[] = {
	{ ".pt", "torch", ZIP_MAGIC },
	{ ".pth", "torch", ZIP_MAGIC },
	{ ".ckpt", "torch", ZIP_MAGIC },
	{ ".bin", "torch", ZIP_MAGIC },
	{ ".safetensors", "safetensors", "" },
	{ ".pkl", "pickle", "" },
	{ ".pickle", "pickle", "" },
	{ ".joblib", "pickle", "" },
	{ ".pdparams", "pickle", "" },
	{ ".pdopt", "pickle", "" },
	{ ".npz", "npz", ZIP_MAGIC },
	{ ".npy", "npy", NPY_MAGIC },
	{ ".keras", "keras", ZIP_MAGIC },
	{ ".h5", "hdf5", HDF5_MAGIC },
	{ ".hdf5", "hdf5", HDF5_MAGIC },
	{ ".json", "json", "" },
	{ ".caffemodel", "caffemodel", "" },
	{ ".msgpack", "unknown", "" },
	{ ".nemo", "unknown", "" },
	{ ".gguf", "unknown", "" },
};

/* safetensors is first: the length with which it begins can look like any magic number. */
static bool (*const verifiers[])(struct source *, const char *, struct file_verdict *) = {
	safetensors_verify, archive_verify,   npy_verify,         pickle_file_verify,
	hdf5_verify,        json_file_verify, caffe_model_verify,
};

/* Data sets are called .bin too. */
static bool names_saved_state(const char *name)
{
	static const char *const words[] = { "model", "optim",   "scheduler", "sampler",      "checkpoint",
		                             "ckpt",  "weights", "scaler",    "training_args" };
	FOREACH_ARRAY(word, words)
		if (strcasestr(name, *word))
			return true;
	return false;
}

static const struct extension *extension_of(const char *path)
{
	static const char *const wrappers[] = {
		".tmp", ".temp", ".part", ".partial", ".bak", ".old", ".tar"
	};
	AUTO(free_string) char *name = text_copy(path_base_name(path));
	FOREACH_ARRAY(wrapper, wrappers)
		if (text_has_suffix(name, *wrapper))
			name[strlen(name) - strlen(*wrapper)] = '\0';

	const char *suffix = strrchr(name, '.');
	if (!suffix || (text_equal(suffix, ".bin") && !names_saved_state(name)))
		return NULL;
	FOREACH_ARRAY(extension, extensions)
		if (strcasecmp(suffix, extension->suffix) == 0)
			return extension;
	return NULL;
}

/* Whether there is too little to recognise: a part of the magic number, then nothing or zeros. */
static bool is_only_a_beginning(struct source *source, const struct extension *extension)
{
	uint8_t head[HEAD_SIZE];
	size_t length = MIN(source->size, sizeof(head));
	struct span span = span_from(source, 0);
	span_read(&span, head, length);
	while (length > 0 && head[length - 1] == 0)
		length--;
	if (source->size > length && !source_ends_in_zeros(source))
		return false;
	if (text_equal(extension->format, "safetensors"))
		return length <= SAFETENSORS_LENGTH_SIZE;
	if (length == 1 && head[0] == 0x80) /* a pickle's */
		return true;
	return length <= strlen(extension->magic) && memcmp(head, extension->magic, length) == 0;
}

static void verify_content(struct source *source, const struct extension *extension,
                           struct file_verdict *verdict)
{
	if (source->size == 0) {
		file_verdict_set(verdict, CHECKPOINT_TORN, "it is empty");
		return;
	}
	FOREACH_ARRAY(verify, verifiers)
		if ((*verify)(source, extension ? extension->format : NULL, verdict))
			return;

	if (!extension || !is_only_a_beginning(source, extension)) {
		verdict->format = extension ? "unknown" : NULL;
		file_verdict_set(verdict, CHECKPOINT_UNVERIFIED, "its content is of no known format");
	} else if (source->size > SAFETENSORS_LENGTH_SIZE) {
		file_verdict_set(verdict, CHECKPOINT_TORN, "it has zeros in place of its header");
	} else {
		file_verdict_set(verdict, CHECKPOINT_TORN, "it ends at byte %" PRIu64 ", within its header",
		                 source->size);
	}
}

void file_verify(const char *path, struct file_verdict *ret)
{
	const struct extension *extension = extension_of(path);
	*ret = (struct file_verdict){ .format = extension ? extension->format : NULL };

	AUTO(source_close) struct source source;
	int result = source_open(path, &source);
	if (result == -EINVAL) {
		ret->format = NULL;
		file_verdict_set(ret, CHECKPOINT_UNVERIFIED, "it is not a regular file");
		return;
	}
	if (result < 0)
		source.error = result;
	else
		verify_content(&source, extension, ret);
	file_verdict_mind_errors(ret, &source);
}
