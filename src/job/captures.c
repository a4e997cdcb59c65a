/* Runs a capture worker for each held process, and takes in what it found. */
#include <fcntl.h>
#include <inttypes.h>
#include <sys/eventfd.h>
#include <sys/mman.h>

#include <spotter/capture.h>
#include <spotter/proc.h>

#include "job.h"

#define WORKERS_MAX 8
#define WORKER_TIME_MAX (CAPTURE_TIME_MAX + 2 * SECOND)
/* A worker in uninterruptible sleep outlives its deadline. */
#define WORKER_GIVEN_UP (WORKER_TIME_MAX + 3 * SECOND)
/* Enough to get past raise(), abort() and the runtime's failure handlers. */
#define SIGNATURE_FRAMES 12

struct capture_order {
	struct capture_target target;
	int result;
};

static int capture_in_worker(void *context)
{
	struct capture_order *order = context;

	worker_prepare_capture(&order->target, order->result);
	return capture_to_fd(&order->target, order->result) < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

/* The target borrows from `held`. */
static void fill_target(const struct held_process *held, struct capture_target *target)
{
	target->fatal_tid = held->fatal_tid;
	FOREACH(thread, &held->threads)
		*PUSH(&target->threads) = (struct capture_thread){ .tid = thread->tid,
			                                           .stopped = thread->stopped,
			                                           .registers = thread->registers,
			                                           .opens = thread->opens };
	FOREACH(fault, &held->faults)
		*PUSH(&target->faults) = (struct capture_fault){
			.tid = fault->signal.tid,
			.time = wall_time_of(fault->signal.time),
			.signal = fault->signal.event,
			.registers = fault->registers,
		};
}

static int on_release_request(UNUSED sd_event_source *source, UNUSED int fd, UNUSED uint32_t events,
                              void *context)
{
	struct capture_worker *worker = context;

	worker->has_read = true;
	worker->release_request = sd_event_source_disable_unref(worker->release_request);
	return 0;
}

int capture_worker_start(struct job *job, struct capture_worker *worker, struct traced_process *process,
                         const struct capture_target *target)
{
	AUTO(close_fd) int proc_dir = proc_open(process_facts(process)->readable_tid);
	if (proc_dir < 0)
		return proc_dir;
	AUTO(close_fd) int result = memfd_create("capture", MFD_CLOEXEC);
	if (result < 0)
		return -errno;
	AUTO(close_fd) int memory = openat(proc_dir, "mem", O_RDONLY | O_CLOEXEC);
	AUTO(close_fd) int release = eventfd(0, EFD_CLOEXEC);
	AUTO(held_process_clear) struct held_process held = { 0 };
	struct capture_order order = { .target = *target, .result = result };

	order.target.rights = job_note_user(job, process_facts(process)->readable_tid);
	order.target.pid = process_facts(process)->pid;
	order.target.proc_dir = proc_dir;
	order.target.memory_fd = memory;
	order.target.release_fd = release;
	order.target.no_locals = job->options->no_locals;
	process_snapshot(process, &held);
	fill_target(&held, &order.target);
	if (target->live) {
		order.target.faults.count = 0;
		order.target.fatal_tid = 0;
	}
	pid_t pid =
		worker_start(HELPER_NAME_PREFIX "capture", (struct worker_limits){ .time = WORKER_TIME_MAX },
	                     capture_in_worker, &order);
	free(order.target.threads.items);
	free(order.target.faults.items);
	if (pid < 0)
		return pid;

	*worker = (struct capture_worker){ .pid = pid,
		                           .result = take_fd(&result),
		                           .started = time_monotonic() };
	/* Without this, the process is held until the worker ends. */
	if (release >= 0 &&
	    sd_event_add_io(job->loop, &worker->release_request, release, EPOLLIN, on_release_request,
	                    worker) >= 0 &&
	    sd_event_source_set_io_fd_own(worker->release_request, true) >= 0)
		take_fd(&release);
	return 0;
}

void capture_worker_clear(struct capture_worker *worker)
{
	if (worker->pid != 0)
		close_fd(&worker->result);
	sd_event_source_disable_unref(worker->release_request);
	*worker = (struct capture_worker){ 0 };
}

static int start_worker(struct job *job, struct casualty *casualty)
{
	const struct capture_target target = { .wait_status = casualty->death.wait_status,
		                               .fatal_signal = casualty->fatal_signal };

	return capture_worker_start(job, &casualty->capture, casualty->held, &target);
}

static char *crash_signature(const struct incident *incident)
{
	struct buffer signature = { 0 };
	const struct frames *frames = incident->threads.count > 0 ? &incident->threads.items[0].frames : NULL;

	if (!frames || frames->count == 0 || !incident->signal)
		return NULL;
	buffer_add_text(&signature, incident->signal->name);
	for (size_t i = 0; i < MIN(frames->count, SIGNATURE_FRAMES); i++) {
		const struct frame *frame = &frames->items[i];
		if (frame->function)
			buffer_addf(&signature, "\n%s", frame->function);
		else if (frame->module) /* Within its innermost function, a fault may strike anywhere. */
			buffer_addf(&signature, "\n%s+%" PRIx64, frame->module,
			            i == 0 ? 0 : frame->offset.value);
	}
	return buffer_take(&signature);
}

static void take_result(struct job *job, struct casualty *casualty, struct incident *captured)
{
	struct incident *incident = &casualty->incident;
	struct death *death = &casualty->death;

	captured->process.pid = death->pid;
	captured->resources = TAKE(incident->resources);
	captured->process.rank = incident->process.rank;
	if (captured->process.command.count == 0)
		strings_add_all(&captured->process.command, &incident->process.command);
	if (captured->time == 0)
		captured->time = incident->time;
	death->died -= MAX(incident->time - captured->time, 0);
	death->died = MAX(death->died, death->started);

	job->attempt.crashes += captured->kind == INCIDENT_CRASH && death->kind != INCIDENT_CRASH;
	death->kind = captured->kind;
	if (death->kind == INCIDENT_CRASH && captured->signal) {
		death->signal = signal_from_name(captured->signal->name);
		death->signature = crash_signature(captured);
		death->only_raised &= !captured->signal->address.known;
		death->ended_on_purpose = casualty->ended_by_spotter = false;
	}
	incident_clear(incident);
	*incident = *captured;
}

static void finish(struct job *job, struct casualty *casualty, int error)
{
	struct incident captured = { 0 };

	/* A rank may have to wait while its peers are looked at. */
	if (casualty->held && !casualty->death.ranked)
		tracer_release(job->tracer, TAKE(casualty->held));
	if (error == 0)
		error = record_unpack(&incident_record, casualty->capture.result, &captured);
	if (error == 0)
		take_result(job, casualty, &captured);
	else
		incident_add_gap(&casualty->incident, "the process could not be read: %s", strerror(-error));

	capture_worker_clear(&casualty->capture);
	casualty->wants_capture = false;
	recorder_note_capture(job, casualty);
	output_snapshot_take(job, &casualty->output);
	job->attempt.blame_is_stale |= casualty->death.kind == INCIDENT_CRASH;
	if (casualty->held && casualty != job->attempt.debugged)
		watchdog_note_capture(job, casualty);
}

void capture_worker_ended(struct job *job, pid_t pid)
{
	FOREACH(casualty, &job->attempt.casualties)
		if ((*casualty)->capture.pid == pid)
			finish(job, *casualty, 0);
}

/* The kernel frees its memory meanwhile. A rank may have to wait, and a debugger is offered after the report.
 */
static bool may_be_released(const struct job *job, const struct casualty *casualty)
{
	if (casualty->wants_capture)
		return casualty->capture.has_read && !casualty->death.ranked &&
		       casualty != job->attempt.debugged;
	return !casualty->keep_held;
}

void captures_advance(struct job *job)
{
	size_t workers = 0;

	FOREACH(item, &job->attempt.casualties) {
		if ((*item)->capture.pid != 0 && job_due(job, (*item)->capture.started + WORKER_GIVEN_UP))
			finish(job, *item, -ETIMEDOUT);
		if ((*item)->held && may_be_released(job, *item))
			tracer_release(job->tracer, TAKE((*item)->held));
		workers += (*item)->capture.pid != 0;
	}
	FOREACH(item, &job->attempt.casualties) {
		if (!(*item)->held || !(*item)->wants_capture || (*item)->capture.pid != 0 ||
		    workers >= WORKERS_MAX)
			continue;
		int r = start_worker(job, *item);
		if (r < 0) {
			finish(job, *item, r);
			job->wake = time_monotonic();
		}
		workers += r == 0;
	}
}

bool captures_pending(const struct job *job)
{
	FOREACH(casualty, &job->attempt.casualties)
		if ((*casualty)->wants_capture || (*casualty)->keep_held)
			return true;
	return false;
}
