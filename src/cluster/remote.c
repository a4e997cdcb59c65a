/* Commands whose job runs under a daemon or on another host, out of a tracer's reach. */
#include <spotter/cluster.h>

/* The program, and the verb where it has others that run nothing. */
static const char *const launchers[] = {
	"docker run",   "docker exec", "podman run",   "podman exec", "nerdctl run",
	"nerdctl exec", "kubectl run", "kubectl exec", "srun",        "sbatch",
	"qsub",         "bsub",        "ssh",          "systemd-run",
};

static bool is_prefix_word(const char *word)
{
	static const char *const prefixes[] = { "sudo", "env", "nohup", "time", "nice" };

	return word[0] == '-' || strchr(word, '=') ||
	       text_is_one_of(path_base_name(word), prefixes, COUNT(prefixes));
}

/* As two words, or within one, as ssh and `sh -c` take a command. */
static bool starts_spotter(const struct strings *command)
{
	AUTO(free_string) char *line = strings_join(command, " ");
	return strstr(line, "spotter run ");
}

const char *remote_launcher_name(const struct strings *command)
{
	size_t first = 0;

	while (first < command->count && is_prefix_word(command->items[first]))
		first++;
	if (first == command->count || starts_spotter(command))
		return NULL;

	const struct strings arguments = { command->items + first + 1, command->count - first - 1 };
	FOREACH_ARRAY(launcher, launchers) {
		const char *verb = text_after_prefix(*launcher, path_base_name(command->items[first]));
		if (verb && (*verb == '\0' ? strchr(*launcher, ' ') == NULL
		                           : *verb == ' ' && strings_contain(&arguments, verb + 1)))
			return *launcher;
	}
	return NULL;
}
