/* What batch schedulers and launchers say through the environment. */
#include "internal.h"

static const char *variable_value(const struct strings *environment, const char *name)
{
	FOREACH(entry, environment) {
		const char *rest = text_after_prefix(*entry, name);
		if (rest && *rest == '=')
			return rest + 1;
	}
	return NULL;
}

struct maybe rank_from_environment(const struct strings *environment)
{
	/* Innermost first: torchrun runs under mpirun, and both under srun. */
	static const char *const names[] = {
		"RANK",      "HOROVOD_RANK", "OMPI_COMM_WORLD_RANK", "MV2_COMM_WORLD_RANK",
		"PMIX_RANK", "PMI_RANK",     "PALS_RANKID",          "FLUX_TASK_RANK",
	};
	int64_t rank = 0;

	FOREACH_ARRAY(name, names)
		if (parse_integer(variable_value(environment, *name), &rank) == 0 && rank >= 0)
			return known(rank);

	/* A batch script has SLURM_PROCID=0 too, but only the tasks of a step are ranks. */
	if (parse_integer(variable_value(environment, "SLURM_PROCID"), &rank) == 0 && rank >= 0 &&
	    (rank > 0 || variable_value(environment, "SLURM_STEP_ID") ||
	     !variable_value(environment, "SLURM_JOB_ID")))
		return known(rank);
	return (struct maybe){ 0 };
}

const char *own_variable(const char *name)
{
	const char *value = name ? getenv(name) : NULL;
	return value && *value ? value : NULL;
}

struct maybe count_from_text(const char *text)
{
	int64_t count = 0;
	return parse_integer(text, &count) == 0 && count >= 0 ? known(count) : (struct maybe){ 0 };
}

/* PBS has an array's index in the job's id already. */
static void describe_job(struct scheduler *scheduler)
{
	const char *lsf_index = own_variable("LSB_JOBINDEX");
	const char *array = own_variable("SLURM_ARRAY_JOB_ID");
	const char *index = own_variable("SLURM_ARRAY_TASK_ID");
	struct maybe end = count_from_text(own_variable("SLURM_JOB_END_TIME"));

	if (text_equal(scheduler->kind, "lsf") && count_from_text(lsf_index).value > 0)
		scheduler->array_task = text_format("%s[%s]", scheduler->job, lsf_index);
	if (!text_equal(scheduler->kind, "slurm"))
		return;
	if (array && index)
		scheduler->array_task = text_format("%s_%s", array, index);
	if (end.value <= UINT32_MAX)
		scheduler->time_limit = end.value * SECOND;
}

struct scheduler *scheduler_from_environment(void)
{
	static const struct {
		const char *kind;
		const char *job;
		const char *step;
		const char *restart; /* unset until the first */
	} conventions[] = {
		{ "slurm", "SLURM_JOB_ID", "SLURM_STEP_ID", "SLURM_RESTART_COUNT" },
		{ "slurm", "SLURM_JOBID", "SLURM_STEPID", "SLURM_RESTART_COUNT" },
		{ "pbs", "PBS_JOBID", NULL, NULL },
		{ "lsf", "LSB_JOBID", NULL, NULL },
	};

	FOREACH_ARRAY(convention, conventions) {
		if (!own_variable(convention->job))
			continue;

		struct scheduler *scheduler = NEW(struct scheduler);
		const char *restart = own_variable(convention->restart);
		int64_t count = 0;
		scheduler->kind = text_copy(convention->kind);
		scheduler->job = text_copy(own_variable(convention->job));
		scheduler->step = text_copy(own_variable(convention->step));
		if (convention->restart && (!restart || parse_integer(restart, &count) == 0))
			scheduler->restart = known(count);
		describe_job(scheduler);
		return scheduler;
	}
	return NULL;
}
