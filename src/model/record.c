/* Freeing, copying and visiting a record, from its table of fields. */
#include "record.h"

void pairs_add(struct pairs *pairs, const char *name, const char *value)
{
	*PUSH(pairs) = (struct pair){ text_copy(name), text_copy(value) };
}

const char *pairs_get(const struct pairs *pairs, const char *name)
{
	FOREACH(pair, pairs)
		if (text_equal(pair->name, name))
			return pair->value;
	return NULL;
}

void pairs_clear(struct pairs *pairs)
{
	FOREACH(pair, pairs) {
		free(pair->name);
		free(pair->value);
	}
	free(pairs->items);
	*pairs = (struct pairs){ 0 };
}

int enum_from_name(const char *const *names, const char *name)
{
	for (int i = 0; names[i]; i++)
		if (text_equal(names[i], name))
			return i;
	return -EINVAL;
}

void *any_vector_push(struct any_vector *vector, size_t item_size)
{
	vector->items = vector_grow(vector->items, vector->count, item_size);
	return vector->items + vector->count++ * item_size;
}

/* The records that a field holds: none, one or many. */
static struct any_vector nested_records(const struct field *field, void *slot)
{
	if (field->type == FIELD_RECORD)
		return (struct any_vector){ slot, 1 };
	if (field->type == FIELD_POINTER)
		return (struct any_vector){ *(void **)slot, *(void **)slot ? 1 : 0 };
	if (field->type == FIELD_VECTOR)
		return *(struct any_vector *)slot;
	return (struct any_vector){ 0 };
}

void record_clear(const struct record_type *type, void *record)
{
	FOREACH_FIELD(field, type) {
		void *slot = (char *)record + field->offset;
		struct any_vector nested = nested_records(field, slot);

		for (size_t i = 0; i < nested.count; i++)
			record_clear(field->record, nested.items + i * field->record->size);
		if (field->type == FIELD_POINTER || field->type == FIELD_VECTOR)
			free(nested.items);
		else if (field->type == FIELD_TEXT)
			free_string(slot);
		else if (field->type == FIELD_STRINGS)
			strings_clear(slot);
		else if (field->type == FIELD_PAIRS)
			pairs_clear(slot);
	}
	memset(record, 0, type->size);
}

/* Replaces what a shallow copy shares with its original. */
static void unshare_field(const struct field *field, void *slot)
{
	if (field->type == FIELD_TEXT) {
		*(char **)slot = text_copy(*(char **)slot);
	} else if (field->type == FIELD_STRINGS) {
		struct strings shared = *(struct strings *)slot;
		*(struct strings *)slot = (struct strings){ 0 };
		strings_add_all(slot, &shared);
	} else if (field->type == FIELD_PAIRS) {
		struct pairs shared = *(struct pairs *)slot;
		*(struct pairs *)slot = (struct pairs){ 0 };
		FOREACH(pair, &shared)
			pairs_add(slot, pair->name, pair->value);
	} else if (field->type == FIELD_RECORD) {
		FOREACH_FIELD(inner, field->record)
			unshare_field(inner, (char *)slot + inner->offset);
	} else if (field->type == FIELD_POINTER && *(void **)slot) {
		const void *shared = *(void **)slot;
		*(void **)slot = allocate(field->record->size);
		record_copy(field->record, *(void **)slot, shared);
	} else if (field->type == FIELD_VECTOR) {
		struct any_vector shared = *(struct any_vector *)slot;
		size_t size = field->record->size;
		*(struct any_vector *)slot = (struct any_vector){ 0 };
		for (size_t i = 0; i < shared.count; i++)
			record_copy(field->record, any_vector_push(slot, size), shared.items + i * size);
	}
}

void record_copy(const struct record_type *type, void *to, const void *from)
{
	memcpy(to, from, type->size);
	FOREACH_FIELD(field, type)
		unshare_field(field, (char *)to + field->offset);
}

void record_visit_strings(const struct record_type *type, void *record,
                          void (*visit)(char **text, void *context), void *context)
{
	FOREACH_FIELD(field, type) {
		void *slot = (char *)record + field->offset;
		struct any_vector nested = nested_records(field, slot);

		for (size_t i = 0; i < nested.count; i++)
			record_visit_strings(field->record, nested.items + i * field->record->size, visit,
			                     context);
		if (field->type == FIELD_TEXT && *(char **)slot) {
			visit(slot, context);
		} else if (field->type == FIELD_STRINGS) {
			FOREACH(text, (struct strings *)slot)
				visit(text, context);
		} else if (field->type == FIELD_PAIRS) {
			FOREACH(pair, (struct pairs *)slot)
				if (pair->value)
					visit(&pair->value, context);
		}
	}
}
