/* Caffe's snapshots. A protocol buffer that is cut between two fields still parses, so more is asked of each.
 */
#include "formats.h"
#include "protobuf.h"

#define MAX_FIELDS 1000000
#define MAX_PATH 4096

enum {
	STATE_ITERATION = 1,
	STATE_MODEL = 2,
	STATE_HISTORY = 3,
	STATE_CURRENT_STEP = 4
};
enum {
	NET_LAYER = 100
};
enum {
	LAYER_LOSS_WEIGHT = 5,
	LAYER_BLOB = 7
};

struct solver_state {
	struct maybe iteration;
	char *model;
	VECTOR(uint64_t) history; /* the size of each blob */
	bool has_last_field;
};

struct model {
	size_t fields;
	size_t blobs;
	bool ends_in_loss; /* a loss comes after the last weights */
};

static void solver_state_clear(struct solver_state *state)
{
	free(state->model);
	free(state->history.items);
}

static enum walk_end walk_solver_state(struct span *span, struct solver_state *state)
{
	struct protobuf_field field;
	enum walk_end end;
	for (size_t count = 0; protobuf_next(span, &field, &end); count++) {
		if (count == MAX_FIELDS)
			return WALK_TOO_BIG;
		if (field.number == STATE_ITERATION && field.integer <= INT32_MAX)
			state->iteration = (struct maybe){ .known = true, .value = (int64_t)field.integer };
		else if (field.number == STATE_MODEL)
			text_replace(&state->model, span_text(field.bytes, MAX_PATH));
		else if (field.number == STATE_HISTORY)
			*PUSH(&state->history) = span_left(&field.bytes);
		else if (field.number == STATE_CURRENT_STEP)
			state->has_last_field = true;
	}
	return end == WALK_WHOLE && !state->has_last_field ? WALK_CUT : end;
}

/* Adam and AdaDelta keep two blobs for each of the model's, one run after the other. */
static size_t least_blobs(const struct solver_state *state)
{
	size_t half = state->history.count / 2;
	const uint64_t *sizes = state->history.items;
	bool is_doubled = half > 0 && state->history.count % 2 == 0 &&
	                  memcmp(sizes, sizes + half, half * sizeof(*sizes)) == 0;
	return is_doubled ? half : state->history.count;
}

static enum walk_end walk_layer(struct span *layer, struct model *model)
{
	struct protobuf_field field;
	enum walk_end end;
	bool is_loss = false;
	while (protobuf_next(layer, &field, &end)) {
		if (++model->fields > MAX_FIELDS)
			return WALK_TOO_BIG;
		is_loss |= field.number == LAYER_LOSS_WEIGHT;
		model->blobs += field.number == LAYER_BLOB;
		model->ends_in_loss = is_loss || (model->ends_in_loss && field.number != LAYER_BLOB);
	}
	return end;
}

static enum walk_end walk_model(struct span *span, struct model *model)
{
	struct protobuf_field field;
	enum walk_end end;
	while (protobuf_next(span, &field, &end)) {
		if (++model->fields > MAX_FIELDS)
			return WALK_TOO_BIG;
		if (field.number == NET_LAYER && (end = walk_layer(&field.bytes, model)) != WALK_WHOLE) {
			span->position = field.bytes.position;
			return end == WALK_CUT ? WALK_FOREIGN : end;
		}
	}
	return end;
}

bool caffe_model_verify(struct source *source, const char *expected, struct file_verdict *verdict)
{
	if (!text_equal(expected, "caffemodel"))
		return false;

	struct span span = span_from(source, 0);
	struct model model = { 0 };
	enum walk_end end = walk_model(&span, &model);
	if (end == WALK_WHOLE)
		file_verdict_set(verdict, CHECKPOINT_UNVERIFIED,
		                 "its layers are whole, but only a solver state tells whether all are there");
	else
		file_verdict_from_walk(verdict, end, "the model", &span);
	return true;
}

static void verify_model(const char *path, size_t blobs, struct file_verdict *verdict)
{
	AUTO(source_close) struct source source;
	if (!file_verdict_open_member(verdict, path, &source))
		return;

	struct span span = span_from(&source, 0);
	struct model model = { 0 };
	enum walk_end end = walk_model(&span, &model);
	const char *name = path_base_name(path);
	if (end != WALK_WHOLE)
		file_verdict_from_walk(verdict, end, name, &span);
	else if (model.blobs < blobs)
		file_verdict_set(verdict, CHECKPOINT_TORN, "%s has %zu of its %zu blobs", name, model.blobs,
		                 blobs);
	else if (!model.ends_in_loss)
		file_verdict_set(verdict, CHECKPOINT_UNVERIFIED,
		                 "%s has no loss layer, so it may be cut short", name);
	else
		file_verdict_set(verdict, CHECKPOINT_COMPLETE,
		                 "the solver state and the model's %zu blobs are whole", model.blobs);
	file_verdict_mind_errors(verdict, &source);
}

/* Caffe's own name for it. */
static char *model_beside(const char *solver_state)
{
	const char *name = path_base_name(solver_state);
	const char *suffix = strstr(name, ".solverstate");
	return text_format("%.*s.caffemodel%s", (int)((suffix ? suffix : name + strlen(name)) - solver_state),
	                   solver_state, text_has_suffix(name, ".h5") ? ".h5" : "");
}

/* The state names it from the job's directory, which is not known here, and both may have been moved. */
static char *find_model(const char *solver_state, const char *named)
{
	if (!named)
		return model_beside(solver_state);
	char *beside = text_format("%.*s%s", (int)(path_base_name(solver_state) - solver_state), solver_state,
	                           path_base_name(named));
	if (access(beside, F_OK) < 0 && named[0] == '/' && access(named, F_OK) == 0)
		text_replace(&beside, text_copy(named));
	return beside;
}

static void verify_hdf5_member(const char *path, struct file_verdict *verdict)
{
	AUTO(source_close) struct source source;
	if (!file_verdict_open_member(verdict, path, &source))
		return;
	AUTO(file_verdict_clear) struct file_verdict own;
	file_verify(path, &own);
	file_verdict_set(verdict, own.state, "%s: %s", path_base_name(path), own.reason);
}

static void verify_hdf5_pair(const char *solver_state, const char *model, struct file_verdict *verdict)
{
	verify_hdf5_member(solver_state, verdict);
	if (verdict->state == CHECKPOINT_COMPLETE)
		verify_hdf5_member(model, verdict);
	if (verdict->state == CHECKPOINT_COMPLETE)
		file_verdict_set(verdict, CHECKPOINT_COMPLETE, "the solver state and the model are whole");
}

static bool read_solver_state(const char *path, struct solver_state *state, struct file_verdict *verdict)
{
	AUTO(source_close) struct source source;
	if (!file_verdict_open_member(verdict, path, &source))
		return false;
	struct span span = span_from(&source, 0);
	enum walk_end end = walk_solver_state(&span, state);
	verdict->step = state->iteration;
	if (end != WALK_WHOLE)
		file_verdict_from_walk(verdict, end, "the solver state", &span);
	file_verdict_mind_errors(verdict, &source);
	return end == WALK_WHOLE && !source.error;
}

void caffe_verify(const char *solver_state, struct file_verdict *ret, struct strings *members)
{
	*ret = (struct file_verdict){ .format = "caffe" };
	AUTO(solver_state_clear) struct solver_state state = { 0 };
	bool is_hdf5 = text_has_suffix(solver_state, ".h5");
	bool is_whole = !is_hdf5 && read_solver_state(solver_state, &state, ret);
	AUTO(free_string) char *model = find_model(solver_state, is_whole ? state.model : NULL);
	if (is_hdf5)
		verify_hdf5_pair(solver_state, model, ret);
	else if (is_whole)
		verify_model(model, least_blobs(&state), ret);

	file_members_add(members, solver_state);
	file_members_add(members, model);
}
