/* A job's default name. It must be the same from run to run, so it never comes from the script's arguments.
 */
#include <ctype.h>

#include "options.h"

#define NESTED_SHELLS_MAX 4

static bool matches_any(const char *word, const char *const *patterns, size_t count)
{
	return text_matches_any(path_base_name(word), patterns, count);
}

#define MATCHES_ANY(word, patterns) matches_any(word, patterns, COUNT(patterns))

static const char *const shells[] = { "sh", "bash", "dash", "zsh", "ksh" };
static const char *const interpreters[] = { "python", "python[0-9]*", "pypy*", "ipython*", "Rscript",
	                                    "julia",  "perl",         "lua*",  "node" };
/* Programs and modules that run another, after options of their own. */
static const char *const launchers[] = {
	"env",
	"nice",
	"ionice",
	"nohup",
	"setsid",
	"stdbuf",
	"time",
	"timeout",
	"taskset",
	"numactl",
	"sudo",
	"exec",
	"mpirun",
	"mpirun.*",
	"mpiexec",
	"mpiexec.*",
	"srun",
	"horovodrun",
	"torchrun",
	"torch.distributed.*",
	"deepspeed",
	"accelerate",
	"accelerate.commands.launch",
	"uv",
	"poetry",
	"pixi",
	"pipenv",
	"conda",
	"mamba",
	"micromamba",
	"apptainer",
	"singularity",
	"pdb",
	"cProfile",
	"mpi4py",
};
static const char *const module_launchers[] = { "torch*", "deepspeed", "accelerate*", "uv",
	                                        "pdb",    "cProfile",  "mpi4py" };
static const char *const launcher_verbs[] = { "run", "launch", "exec", "*.sif" };
static const char *const scripts[] = { "*.py", "*.sh", "*.R", "*.jl" };
static const char *const path_options[] = { "*config*", "*dir", "*file", "--python" };
/* These say nothing, so the name comes from the folder or package around them. */
static const char *const entry_points[] = { "__main__", "__main__.py" };

char *path_stem(const char *path)
{
	const char *base = path_base_name(path);
	const char *dot = strrchr(base, '.');

	if (*base == '\0')
		return text_copy("job");
	return dot && dot != base && isalpha((unsigned char)dot[1]) ? text_copy_n(base, (size_t)(dot - base))
	                                                            : text_copy(base);
}

/* The last part of a dotted module or a path. */
static char *name_of(const char *word, char separator)
{
	AUTO(free_string) char *copy = text_copy(word);
	char *last = strrchr(copy, separator);

	if (last && (last[1] == '\0' || MATCHES_ANY(last + 1, entry_points))) {
		*last = '\0';
		last = strrchr(copy, separator);
	}
	return path_stem(last ? last + 1 : copy);
}

static bool runs_another(const char *word)
{
	return MATCHES_ANY(word, shells) || MATCHES_ANY(word, interpreters) || MATCHES_ANY(word, launchers);
}

/* Whether a short option is among those of a word such as -ec. */
static bool ends_with_flag(const char *word, char flag)
{
	size_t length = strlen(word);
	return word[0] == '-' && word[1] != '-' && length <= 4 && word[length - 1] == flag;
}

/* A launcher's options are not known, so a word after one is its value unless it is plainly a program. */
static bool is_program(const char *word, const char *previous)
{
	if (word[0] == '-' || word[0] == '\0' || is_assignment(word) || MATCHES_ANY(word, launcher_verbs))
		return false;
	if (runs_another(word))
		return !text_equal(previous, "--python");
	if (MATCHES_ANY(word, scripts) || text_after_prefix(word, "./") || strstr(word, "/bin/"))
		return strchr(previous, '=') || previous[0] != '-' || !MATCHES_ANY(previous, path_options);
	if (isdigit((unsigned char)word[0]))
		return false;
	return previous[0] != '-' || strchr(previous, '=') || text_equal(previous, "--");
}

static bool takes_no_value(const char *runner, const char *option)
{
	if (MATCHES_ANY(runner, shells))
		return !ends_with_flag(option, 'o');
	return MATCHES_ANY(runner, interpreters) && !text_equal(option, "-W") && !text_equal(option, "-X");
}

static bool announces_module(const char *runner, const char *option)
{
	if (MATCHES_ANY(runner, interpreters))
		return ends_with_flag(option, 'm');
	return MATCHES_ANY(runner, module_launchers) &&
	       (text_equal(option, "-m") || text_equal(option, "--module"));
}

static bool announces_code(const char *runner, const char *option)
{
	return MATCHES_ANY(runner, interpreters) &&
	       (ends_with_flag(option, 'c') || text_equal(option, "-e") || text_equal(option, "-"));
}

/* The last command of `cd work && python train.py | tee log` that runs a script, or else the first. */
static void command_in_script(const char *script, struct strings *command)
{
	AUTO(free_string) char *copy = text_copy(script);
	char *rest = copy;

	while (rest) {
		AUTO(strings_clear) struct strings words = { 0 };
		size_t first = 0;

		words_split(strsep(&rest, ";&|\n"), &words); /* the words before an open quote will do */
		while (first < words.count && is_assignment(words.items[first]))
			first++;
		if (first < words.count &&
		    (runs_another(words.items[first]) || strchr(words.items[first], '/'))) {
			strings_clear(command);
			strings_add_all(command,
			                &(struct strings){ words.items + first, words.count - first });
		}
	}
}

/* Returns NULL if it fills `inner` with a shell's command instead. */
static char *find_name(const struct strings *command, struct strings *inner)
{
	const char *runner = command->items[0];

	for (size_t i = 1; i < command->count && runs_another(runner); i++) {
		const char *word = command->items[i];
		const char *previous = command->items[i - 1];

		if (MATCHES_ANY(runner, shells) && ends_with_flag(previous, 'c')) {
			command_in_script(word, inner);
			return inner->count > 0 ? NULL : path_stem(runner);
		}
		if (announces_code(runner, word))
			break;
		if (word[0] != '-' && announces_module(runner, previous)) {
			if (!runs_another(word))
				return name_of(word, '.');
			runner = word;
		} else if (text_has_suffix(previous, "-mca")) {
			i++; /* Open MPI's option has two values */
		} else if (is_program(word, takes_no_value(runner, previous) ? "" : previous)) {
			runner = word;
		}
	}
	return text_matches(path_base_name(runner), "python[0-9]*") ? text_copy("python")
	                                                            : name_of(runner, '/');
}

char *job_name_from_command(const struct strings *command)
{
	AUTO(strings_clear) struct strings current = { 0 };
	char *name = NULL;

	strings_add_all(&current, command);
	for (int depth = 0; !name && current.count > 0 && depth < NESTED_SHELLS_MAX; depth++) {
		struct strings inner = { 0 };

		name = find_name(&current, &inner);
		strings_clear(&current);
		current = inner;
	}
	return name ? name : text_copy("job");
}
