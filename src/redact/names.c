/* What a name says about its value. */
#include <ctype.h>

#include "secrets.h"

#define IS_ONE_OF(word, list) text_is_one_of(word, list, COUNT(list))

/* In lower case. HF_TOKEN, hf-token, hf.token and hfToken have the same words. */
static void split_name(const char *name, struct strings *words)
{
	while (*name) {
		size_t length = 0;
		while (isalpha((unsigned char)name[length]) &&
		       !(length > 0 && isupper((unsigned char)name[length]) &&
		         islower((unsigned char)name[length - 1])))
			length++;
		if (length > 0) {
			char *word = text_copy_n(name, length);
			for (char *letter = word; *letter; letter++)
				*letter = (char)tolower((unsigned char)*letter);
			strings_take(words, word);
		}
		name += MAX(length, 1);
	}
}

static bool is_secret_word(const char *word)
{
	static const char *const words[] = { "credential", "credentials", "creds", "authorization",
		                             "auth",       "cookie",      "jwt",   "webhook",
		                             "bearer",     "secrets" };
	static const char *const endings[] = { "password",  "passwd",      "passphrase", "secret",
		                               "apikey",    "accesskey",   "secretkey",  "privatekey",
		                               "authtoken", "accesstoken", "apitoken",   "hftoken",
		                               "authkey",   "sshpass" };

	FOREACH_ARRAY(ending, endings)
		if (text_has_suffix(word, *ending))
			return true;
	return IS_ONE_OF(word, words);
}

/* Words that mean a secret only in some company, since models have tokens, keys and passes too. */
static bool is_secret_pair(const char *before, const char *word)
{
	static const char *const model_tokens[] = {
		"pad",         "eos",       "bos",    "unk",       "sep",     "cls",        "mask",
		"eot",         "eod",       "sos",    "start",     "end",     "stop",       "next",
		"last",        "first",     "per",    "max",       "min",     "num",        "special",
		"image",       "video",     "audio",  "blank",     "unknown", "class",      "prev",
		"current",     "padding",   "target", "input",     "output",  "unexpected", "invalid",
		"placeholder", "delimiter", "vocab",  "predicted", "n",
	};
	static const char *const model_keys[] = {
		"sort",       "cache",   "primary", "foreign",  "partition", "public",  "input",    "output",
		"label",      "text",    "image",   "target",   "source",    "data",    "metric",   "monitor",
		"state",      "model",   "dict",    "rng",      "prng",      "random",  "dispatch", "missing",
		"unexpected", "unknown", "invalid", "group",    "prompt",    "feature", "config",   "column",
		"split",      "loss",    "json",    "index",    "duplicate", "query",   "content",  "answer",
		"dataset",    "task",    "object",  "registry", "lookup",    "dropout",
	};
	static const char *const logins[] = { "db",    "database", "mysql", "pg",   "postgres",
		                              "redis", "mongo",    "smtp",  "mail", "ftp",
		                              "user",  "admin",    "proxy", "auth", "root" };

	if (text_equal(word, "token"))
		return !IS_ONE_OF(before, model_tokens);
	if (text_equal(word, "key"))
		return before && !IS_ONE_OF(before, model_keys);
	if (text_equal(word, "pass") || text_equal(word, "pwd") || text_equal(word, "pw"))
		return IS_ONE_OF(before, logins);
	if (text_equal(word, "keys") || text_equal(word, "tokens"))
		return text_equal(before, "api") || text_equal(before, "access") ||
		       text_equal(before, "auth");
	return (before && text_equal(word, "pat")) ||
	       (text_equal(before, "connection") && text_equal(word, "string"));
}

bool redact_is_secret_name(const char *name)
{
	/* The last word says what the value is, so token_file and key_padding are no secrets. These do not.
	 */
	static const char *const qualifiers[] = { "value", "base",  "b",   "hex", "json",   "prod", "dev",
		                                  "read",  "write", "old", "new", "header", "str" };
	AUTO(strings_clear) struct strings words = { 0 };

	split_name(name, &words);
	size_t count = words.count;
	while (count > 1 && IS_ONE_OF(words.items[count - 1], qualifiers))
		count--;
	if (count == 0)
		return false;

	const char *last = words.items[count - 1];
	const char *before = count > 1 ? words.items[count - 2] : NULL;
	if (text_equal(before, "key") && text_equal(last, "id"))
		return strings_contain(&words, "access");
	if (text_equal(before, "webhook") && text_equal(last, "url"))
		return true;
	if (text_equal(last, "value") ||
	    (count < words.count && text_equal(last, "key") && text_equal(words.items[count], "value")))
		return false;
	return is_secret_word(last) || is_secret_pair(before, last);
}

bool name_may_be_data(const char *name)
{
	static const char *const telling[] = { "api",     "secret", "access", "private", "auth",
		                               "hf",      "hub",    "github", "wandb",   "refresh",
		                               "session", "bearer", "ssh" };
	AUTO(strings_clear) struct strings words = { 0 };

	split_name(name, &words);
	FOREACH(word, &words)
		if (IS_ONE_OF(*word, telling) || is_secret_word(*word))
			return false;
	return strings_contain(&words, "token") || strings_contain(&words, "key");
}

bool variable_bears_on_failure(const char *name)
{
	static const char *const patterns[] = {
		/* Where programs, libraries and data are found */
		"PATH",
		"*_PATH",
		"*_HOME",
		"*_ROOT",
		"*_DIR",
		"*_CACHE",
		"HOME",
		"PWD",
		"TMPDIR",
		"LD_*",
		"CLASSPATH",
		"VIRTUAL_ENV",
		"CONDA_PREFIX",
		"CONDA_DEFAULT_ENV",
		"LOADEDMODULES",
		/* The C library and Python */
		"LANG",
		"LC_*",
		"GLIBC_TUNABLES",
		"MALLOC_*",
		"*SAN_OPTIONS",
		"PYTHON*",
		/* Accelerators and their networks */
		"CUDA*",
		"CUBLAS_*",
		"CUDNN_*",
		"NVIDIA_*",
		"HIP_*",
		"HSA_*",
		"ROCM_*",
		"ROCR_*",
		"NCCL_*",
		"RCCL_*",
		"GLOO_*",
		"UCX_*",
		"FI_*",
		/* Threads */
		"OMP_*",
		"GOMP_*",
		"KMP_*",
		"MKL_*",
		"OPENBLAS_*",
		"*_NUM_THREADS",
		"TOKENIZERS_PARALLELISM",
		/* Frameworks */
		"TORCH*",
		"PYTORCH_*",
		"TRITON_*",
		"TF_*",
		"XLA_*",
		"JAX_*",
		"KERAS_*",
		"GLOG_*",
		"HDF5_*",
		"ACCELERATE_*",
		"HF_*_OFFLINE",
		"TRANSFORMERS_*",
		/* Launchers and schedulers */
		"RANK",
		"*_RANK",
		"*WORLD_SIZE",
		"MASTER_ADDR",
		"MASTER_PORT",
		"OMPI_COMM_*",
		"OMPI_MCA_btl*",
		"OMPI_MCA_pml*",
		"PMI_SIZE",
		"I_MPI_*",
		"HOROVOD_*",
		"SLURM_*",
		"PBS_*",
		"LSB_*",
		"SPOTTER_*",
	};

	return text_matches_any(name, patterns, COUNT(patterns));
}
