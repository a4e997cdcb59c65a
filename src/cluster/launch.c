/* Whether this spotter is one of several that were started together, and what ties them to each other. */
#include <inttypes.h>

#include "internal.h"

#define UUID_LENGTH 36
#define TORCH_DEFAULT_PORT "29500"

/* FNV-1a */
char *digest_of_words(const struct strings *words)
{
	uint64_t hash = UINT64_C(0xcbf29ce484222325);

	FOREACH(word, words)
		for (size_t i = 0, length = strlen(*word); i <= length; i++)
			hash = (hash ^ (uint8_t)(*word)[i]) * UINT64_C(0x100000001b3);
	return text_format("%016" PRIx64, hash);
}

static bool add_variable(struct strings *evidence, const char *name)
{
	const char *value = own_variable(name);

	if (value)
		strings_addf(evidence, "%s=%s", name, value);
	return value;
}

static bool add_batch_job(struct strings *evidence)
{
	static const char *const details[] = { "SLURM_CLUSTER_NAME", "SLURM_RESTART_COUNT", "LSB_JOBINDEX" };

	if (!add_variable(evidence, "SLURM_JOB_ID") && !add_variable(evidence, "PBS_JOBID") &&
	    !add_variable(evidence, "LSB_JOBID"))
		return false;
	FOREACH_ARRAY(name, details)
		add_variable(evidence, *name);
	return true;
}

/* Jobs on any number of hosts may meet at "localhost" without being one. */
static bool add_meeting_place(struct strings *evidence, const char *address, const char *port)
{
	static const char *const loopback[] = { "localhost", "127.", "0.0.0.0", "::1", "[::1]" };

	if (!address)
		return false;
	FOREACH_ARRAY(prefix, loopback)
		if (text_after_prefix(address, *prefix))
			return false;
	strings_addf(evidence, "%s %s", address, port ? port : TORCH_DEFAULT_PORT);
	return true;
}

/* Each of these adds what tells this launch from all others, and returns whether that is enough. */

static bool identify_srun(UNUSED struct launch *launch, struct strings *evidence)
{
	/* A controller that has lost its state numbers jobs from 1 again. */
	add_variable(evidence, "SLURM_SRUN_COMM_PORT");
	return add_batch_job(evidence) && add_variable(evidence, "SLURM_STEP_ID");
}

/* Not by Slurm's step, which the ranks beside mpirun lack. The namespace of Open MPI 4 is a mere 16 bits. */
static bool identify_open_mpi(UNUSED struct launch *launch, struct strings *evidence)
{
	const char *namespace = own_variable("PMIX_NAMESPACE");

	add_variable(evidence, "PMIX_NAMESPACE");
	return add_variable(evidence, "OMPI_MCA_orte_precondition_transports") ||
	       (namespace && strchr(namespace, '@'));
}

/* Hydra tells its ranks no name for the launch, and a batch job may hold several. */
static bool identify_hydra(struct launch *launch, struct strings *evidence)
{
	launch->key_reused = !add_variable(evidence, "SLURM_STEP_ID");
	return add_batch_job(evidence);
}

static bool identify_pals(UNUSED struct launch *launch, struct strings *evidence)
{
	return add_variable(evidence, "PALS_APID");
}

static bool is_uuid(const char *text)
{
	return strlen(text) == UUID_LENGTH && strspn(text, "0123456789abcdef-") == UUID_LENGTH;
}

/* The id is "none" by default, and one that a person chose is seldom changed. --standalone draws a UUID. */
static bool identify_torch_worker(struct launch *launch, struct strings *evidence)
{
	launch->restart = count_from_text(own_variable("TORCHELASTIC_RESTART_COUNT"));
	add_variable(evidence, "TORCHELASTIC_RUN_ID");
	if (is_uuid(own_variable("TORCHELASTIC_RUN_ID")))
		return true;
	launch->key_reused = true;
	add_batch_job(evidence);
	return add_meeting_place(evidence, own_variable("MASTER_ADDR"), own_variable("MASTER_PORT"));
}

/* Innermost first: torchrun runs under mpirun, and both under srun. */
static const struct launcher {
	const char *name;
	const char *sign;
	const char *rank;
	const char *size;
	const char *node;
	bool (*identify)(struct launch *launch, struct strings *evidence);
} launchers[] = {
	{ "torchrun", "TORCHELASTIC_RUN_ID", "RANK", "WORLD_SIZE", "GROUP_RANK", identify_torch_worker },
	{ "mpirun", "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", NULL,
	  identify_open_mpi },
	{ "mpirun", "MPI_LOCALRANKID", "PMI_RANK", "PMI_SIZE", NULL, identify_hydra },
	{ "mpiexec", "PALS_APID", "PALS_RANKID", "PMI_SIZE", "PALS_NODEID", identify_pals },
	{ "srun", "SLURM_STEP_ID", "SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_NODEID", identify_srun },
};

static const struct launcher *find_launcher(void)
{
	FOREACH_ARRAY(launcher, launchers)
		if (own_variable(launcher->sign) && count_from_text(own_variable(launcher->rank)).known &&
		    count_from_text(own_variable(launcher->size)).value > 1)
			return launcher;
	return NULL;
}

/* The words after torchrun, or none. */
static struct strings torchrun_arguments(const struct strings *command)
{
	static const char *const names[] = { "torchrun", "torch.distributed.run",
		                             "torch.distributed.launch" };

	for (size_t i = 0; i < command->count; i++)
		if (text_is_one_of(path_base_name(command->items[i]), names, COUNT(names)))
			return (struct strings){ command->items + i + 1, command->count - i - 1 };
	return (struct strings){ 0 };
}

/* torchrun takes `--node-rank=1` and `--node_rank 1` alike, so `name` has ? between its words. */
static const char *torchrun_option(const struct strings *arguments, const char *name)
{
	AUTO(free_string) char *with_value = text_format("%s=*", name);

	for (size_t i = 0; i < arguments->count && !text_has_suffix(arguments->items[i], ".py"); i++) {
		if (text_matches(arguments->items[i], with_value))
			return arguments->items[i] + strlen(name) + 1;
		if (text_matches(arguments->items[i], name) && i + 1 < arguments->count)
			return arguments->items[i + 1];
	}
	return NULL;
}

/* --nnodes is a number or a range. */
static bool spans_nodes(const struct strings *arguments)
{
	const char *nodes = torchrun_option(arguments, "--nnodes");
	const char *colon = nodes ? strchr(nodes, ':') : NULL;

	return count_from_text(colon ? colon + 1 : nodes).value > 1;
}

static bool identify_torch_agent(struct launch *launch, const struct strings *arguments,
                                 struct strings *evidence)
{
	const char *endpoint = torchrun_option(arguments, "--rdzv?endpoint");
	const char *id = torchrun_option(arguments, "--rdzv?id");

	launch->launcher = text_copy("torchrun");
	launch->rank = launch->node = count_from_text(torchrun_option(arguments, "--node?rank"));
	launch->size = count_from_text(torchrun_option(arguments, "--nnodes"));
	launch->key_reused = true;
	strings_add(evidence, id ? id : "none");
	add_batch_job(evidence);
	return add_meeting_place(evidence, endpoint ? endpoint : torchrun_option(arguments, "--master?addr"),
	                         endpoint ? "" : torchrun_option(arguments, "--master?port"));
}

struct launch *launch_from_environment(const struct strings *command)
{
	const char *named = own_variable("SPOTTER_LAUNCH");
	const struct launcher *launcher = find_launcher();
	const struct strings arguments = torchrun_arguments(command);
	AUTO(strings_clear) struct strings evidence = { 0 };
	bool identified = false;

	if (text_equal(named, "none") || (!launcher && !spans_nodes(&arguments)))
		return NULL;

	struct launch *launch = NEW(struct launch);
	launch->per_node = spans_nodes(&arguments);
	if (launcher) {
		launch->launcher = text_copy(launcher->name);
		launch->rank = count_from_text(own_variable(launcher->rank));
		launch->size = count_from_text(own_variable(launcher->size));
		launch->node = count_from_text(own_variable(launcher->node));
		identified = launcher->identify(launch, &evidence);
	} else {
		identified = identify_torch_agent(launch, &arguments, &evidence);
	}
	if (named) {
		strings_clear(&evidence);
		strings_add(&evidence, named);
		launch->key_reused = false;
	}
	strings_addf(&evidence, "%" PRId64 " %" PRId64, launch->size.value, launch->restart.value);
	launch->key = identified || named ? digest_of_words(&evidence) : NULL;
	return launch;
}

void launch_free(struct launch **launch)
{
	if (*launch)
		record_clear(&launch_record, *launch);
	free(TAKE(*launch));
}
