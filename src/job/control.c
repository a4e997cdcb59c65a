/* Serves `spotter status`, `dump` and `detach`, without ever waiting for a client. */
#include <sys/mman.h>
#include <sys/socket.h>

#include <spotter/control.h>

#include "job.h"
#include "live_status.h"

#define CLIENTS_MAX 16
#define REQUEST_TIME (5 * SECOND)
#define ACCEPT_RETRY (1 * SECOND)
#define DETACH_POLL (20 * MILLISECOND)
#define STATUS_MEMORY_MAX (1024 * MIB)

enum client_state {
	CLIENT_NONE,
	CLIENT_ADMITTED,
	CLIENT_DESCRIBING,
	CLIENT_LOOKING,
	CLIENT_SAVING,
	CLIENT_DETACHING,
};

struct client {
	enum client_state state;
	struct job *job;
	int socket;
	sd_event_source *source; /* until its request is read */
	usec_t deadline;
	pid_t pid;  /* the worker that writes the answer, or the process to let go */
	int status; /* a memfd */
	char *incident;
	struct control_reply reply; /* to go with what the worker writes */
};

struct control {
	int listener;
	sd_event_source *source;
	usec_t accept_again;
	struct client clients[CLIENTS_MAX];
};

/* A worker may hold a copy, so closing alone would not tell the other side. */
static void hang_up(int *socket)
{
	if (*socket >= 0)
		shutdown(*socket, SHUT_RDWR);
	close_fd(socket);
}

static void drop(struct client *client)
{
	sd_event_source_disable_unref(client->source);
	hang_up(&client->socket);
	close_fd(&client->status);
	free(client->incident);
	*client = (struct client){ .socket = -1, .status = -1 };
}

PRINTF_LIKE(3, 4) static void answer(struct client *client, int error, const char *format, ...)
{
	struct control_reply reply = { .error = error };
	va_list arguments;

	va_start(arguments, format);
	AUTO(free_string) char *message = text_vformat(format, arguments);
	va_end(arguments);
	snprintf(reply.message, sizeof(reply.message), "%s", message);
	control_send(client->socket, reply, -1);
	drop(client);
}

static int describe_run(void *context)
{
	const struct client *client = context;

	return live_status_write(client->job, client->status) < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

static void start_describing(struct client *client, int (*describe)(void *context), void *context)
{
	static const struct worker_limits limits = { .time = CONTROL_STATUS_TIME,
		                                     .memory = STATUS_MEMORY_MAX };

	client->state = CLIENT_DESCRIBING;
	client->deadline = time_monotonic() + CONTROL_STATUS_TIME;
	client->status = memfd_create("status", MFD_CLOEXEC);
	client->pid = client->status < 0
	                      ? -errno
	                      : worker_start(HELPER_NAME_PREFIX "status", limits, describe, context);
	if (client->pid < 0)
		answer(client, client->pid, "its supervisor cannot start a worker: %s",
		       strerror(-client->pid));
}

static void finish_describing(struct client *client)
{
	control_send(client->socket, client->reply, client->status);
	drop(client);
}

static void on_looks(struct job *job, const struct looks *looks, void *context)
{
	struct client *client = context;

	if (client->state != CLIENT_LOOKING)
		return;
	bool seen = looks->count > 0 && looks->items[0].count > 0;
	const struct casualty *casualty = seen ? looks_record(job, looks, NULL) : NULL;
	if (!casualty) {
		answer(client, -ESRCH, "it has no process that can be read just now");
		return;
	}
	/* By its id, since a restart frees the casualties. */
	client->incident = text_copy(casualty->id);
	client->state = CLIENT_SAVING;
}

static void start_dump(struct job *job, struct client *client)
{
	if (job->trace_refusal < 0) {
		answer(client, -ENOTSUP, "it runs without ptrace (%s), so its stacks cannot be read",
		       strerror(-job->trace_refusal));
		return;
	}
	client->state = CLIENT_LOOKING;
	looks_request(job, (struct look_request){ .count = 1, .done = on_looks, .context = client });
}

struct snapshot {
	const struct client *client;
	int packed;
};

/* As JSON, since the client may be of another version. */
static int describe_snapshot(void *context)
{
	const struct snapshot *snapshot = context;
	struct incident incident = { 0 };

	return record_unpack(&incident_record, snapshot->packed, &incident) < 0 ||
	       record_to_fd(&incident_record, &incident, snapshot->client->status) < 0;
}

static void finish_dump(struct job *job, struct client *client)
{
	client->reply.not_stored = job->recorder.lost;
	if (job->recorder.problem)
		snprintf(client->reply.message, sizeof(client->reply.message), "%s", job->recorder.problem);
	FOREACH(item, &job->attempt.casualties) {
		struct casualty *casualty = *item;
		if (!text_equal(casualty->id, client->incident))
			continue;
		start_describing(client, describe_snapshot, &(struct snapshot){ client, casualty->examined });
		casualty->examine = false;
		casualties_forget_snapshots(job);
		return;
	}
	answer(client, -ESRCH, "its attempt ended meanwhile; try: spotter show %s", client->incident);
}

static bool belongs_to_job(struct job *job, pid_t pid)
{
	struct pids pids = tracer_survivors(job->tracer, true);
	bool found = false;

	FOREACH(member, &pids)
		found |= *member == pid;
	free(pids.items);
	return found;
}

static void start_detach(struct job *job, struct client *client, pid_t pid)
{
	if (!belongs_to_job(job, pid)) {
		answer(client, -ESRCH, "%d is not one of its processes, which `spotter status` lists", pid);
		return;
	}
	struct traced_process *process = tracer_find(job->tracer, pid);
	if (job->trace_refusal < 0 || !process || tracer_has_detached(job->tracer, pid)) {
		answer(client, 0, "spotter was not tracing process %d", pid);
		return;
	}
	if (process_facts(process)->wait_status != 0) {
		answer(client, -ESRCH, "process %d is already dying", pid);
		return;
	}
	client->state = CLIENT_DETACHING;
	client->pid = pid;
	client->deadline = time_monotonic() + CONTROL_DETACH_TIME;
	tracer_detach(job->tracer, process);
}

static void advance_detach(struct job *job, struct client *client)
{
	if (!belongs_to_job(job, client->pid))
		answer(client, -ESRCH, "process %d ended meanwhile", client->pid);
	else if (tracer_has_detached(job->tracer, client->pid))
		answer(client, 0, "%s", "");
	else if (job_due(job, client->deadline))
		answer(client, -ETIMEDOUT,
		       "a thread of process %d cannot be stopped; it is let go once it can", client->pid);
	else
		job_due(job, time_monotonic() + DETACH_POLL);
}

static int on_request(UNUSED sd_event_source *source, int fd, UNUSED uint32_t events, void *context)
{
	struct client *client = context;
	struct control_request request = { 0 };

	ssize_t length = recv(fd, &request, sizeof(request), MSG_DONTWAIT | MSG_TRUNC);
	if (length < 0 && errno == EAGAIN)
		return 0;
	client->source = sd_event_source_disable_unref(client->source);
	if (length != sizeof(request) || request.version != CONTROL_VERSION || request.verb > CONTROL_DETACH)
		answer(client, -EPROTO, "its supervisor does not know this request");
	else if (request.verb == CONTROL_STATUS)
		start_describing(client, describe_run, client);
	else if (request.verb == CONTROL_DUMP)
		start_dump(client->job, client);
	else
		start_detach(client->job, client, request.pid);
	return 0;
}

static struct client *free_client(struct control *control)
{
	FOREACH_ARRAY(client, control->clients)
		if (client->state == CLIENT_NONE)
			return client;
	return NULL;
}

static int on_connection(UNUSED sd_event_source *source, int fd, UNUSED uint32_t events, void *context)
{
	struct job *job = context;
	struct client *client = free_client(job->control);
	AUTO(hang_up) int socket = accept4(fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);

	if (socket < 0) {
		/* With no descriptor to spare, the listener would stay readable, and the loop would spin. */
		if (errno != EAGAIN)
			job->control->accept_again = time_monotonic() + ACCEPT_RETRY;
	} else if (!control_admits(socket)) {
		control_send(socket, (struct control_reply){ .error = -EACCES }, -1);
	} else if (!client) {
		control_send(
			socket,
			(struct control_reply){ .error = -EBUSY,
		                                .message = "it has too many requests at once; try again" },
			-1);
	} else if (control_send(socket, (struct control_reply){ 0 }, -1) == 0) {
		*client = (struct client){
			.state = CLIENT_ADMITTED,
			.job = job,
			.socket = take_fd(&socket),
			.deadline = time_monotonic() + REQUEST_TIME,
			.status = -1,
		};
		if (sd_event_add_io(job->loop, &client->source, client->socket, EPOLLIN, on_request, client) <
		    0)
			drop(client);
	}
	return 0;
}

static void start_listening(struct job *job)
{
	struct control *control = job->control = NEW(struct control);
	int r = control->listener = control_listen(job->run.id, job->run.name, job->options->state_directory);

	if (r >= 0)
		r = sd_event_add_io(job->loop, &control->source, control->listener, EPOLLIN, on_connection,
		                    job);
	if (r >= 0)
		return;
	hang_up(&control->listener);
	job_say(job, "`spotter status` and `dump` will not find this run: %s", strerror(-r));
}

static void advance_client(struct job *job, struct client *client)
{
	if (client->state == CLIENT_ADMITTED && job_due(job, client->deadline))
		drop(client);
	else if (client->state == CLIENT_DESCRIBING && job_due(job, client->deadline))
		finish_describing(client);
	else if (client->state == CLIENT_SAVING && recorder_is_saved(job))
		finish_dump(job, client);
	else if (client->state == CLIENT_DETACHING)
		advance_detach(job, client);
}

void control_advance(struct job *job)
{
	if (!job->control)
		start_listening(job);

	struct control *control = job->control;
	if (control->source)
		sd_event_source_set_enabled(control->source,
		                            job_due(job, control->accept_again) ? SD_EVENT_ON : SD_EVENT_OFF);
	FOREACH_ARRAY(client, control->clients)
		advance_client(job, client);
}

void control_child_ended(struct job *job, pid_t pid)
{
	if (!job->control)
		return;
	FOREACH_ARRAY(client, job->control->clients)
		if (client->state == CLIENT_DESCRIBING && client->pid == pid)
			finish_describing(client);
}

void control_stop(struct job *job)
{
	struct control *control = job->control;

	if (!control)
		return;
	control->source = sd_event_source_disable_unref(control->source);
	hang_up(&control->listener);
	FOREACH_ARRAY(client, control->clients) {
		if (client->state == CLIENT_DESCRIBING)
			kill(client->pid, SIGKILL);
		if (client->state != CLIENT_NONE)
			drop(client);
	}
}
