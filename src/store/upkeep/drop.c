/* Removing old records from this host's file, and giving their space back. */
#include "internal.h"

static int drop_incident(sqlite3 *db, const char *id)
{
	int result = sql_change(db, "DELETE FROM stored_records WHERE id = ?1", &id, 1);
	if (result == SQLITE_OK)
		result = sql_change(db, "DELETE FROM stored_causes WHERE id = ?1", &id, 1);
	return result == SQLITE_OK ? sql_change(db, "DELETE FROM stored_incidents WHERE id = ?1", &id, 1)
	                           : result;
}

/* A save may have come since the plan was made. */
#define RUN_IS_UNUSED                                                                                      \
	"id = ?1 AND outcome IS NOT 'running' AND NOT EXISTS (SELECT 1 FROM stored_incidents WHERE run = " \
	"?1)"

static int drop_run(sqlite3 *db, const char *id)
{
	int result =
		sql_change(db,
	                   "DELETE FROM stored_software WHERE hash = (SELECT software FROM stored_runs "
	                   "WHERE " RUN_IS_UNUSED
	                   ") AND NOT EXISTS (SELECT 1 FROM stored_runs WHERE software = hash AND id != ?1)",
	                   &id, 1);
	return result == SQLITE_OK ? sql_change(db, "DELETE FROM stored_runs WHERE " RUN_IS_UNUSED, &id, 1)
	                           : result;
}

/* Moves `next` on, and to the end once the rest may stay. */
static int drop_for_a_turn(sqlite3 *db, const struct drop_order *order, const struct doomed_list *list,
                           size_t *next, struct dropped *dropped)
{
	int result = SQLITE_OK;

	for (usec_t turn_end = time_monotonic() + TURN_LENGTH; result == SQLITE_OK && *next < list->count;
	     ++*next) {
		const struct doomed *record = &list->items[*next];
		bool with_previous = *next > 0 && record->time == record[-1].time;
		int64_t used = 0;

		if (!with_previous && record->time >= order->before) {
			result = file_used_bytes(db, &used);
			if (used <= order->max_size)
				*next = list->count;
		}
		if (result != SQLITE_OK || *next == list->count ||
		    (!with_previous && time_monotonic() > turn_end))
			break;
		result = record->is_run ? drop_run(db, record->id) : drop_incident(db, record->id);
		if (result == SQLITE_OK && sqlite3_changes(db) > 0)
			dropped_add(dropped,
			            &(struct dropped){ !record->is_run, record->is_run, record->time });
	}
	return result;
}

static bool is_past(usec_t deadline)
{
	return deadline != 0 && time_monotonic() >= deadline;
}

int drop_records(sqlite3 *db, const struct drop_order *order, struct dropped *dropped, bool *ret_whole)
{
	AUTO(doomed_list_clear) struct doomed_list list = { 0 };
	int result = doomed_list_make(db, order, &list);

	if (ret_whole)
		*ret_whole = list.whole;
	for (size_t next = 0; result == SQLITE_OK && next < list.count;) {
		struct dropped turn = { 0 };

		result = sql_execute(db, "BEGIN IMMEDIATE");
		if (result == SQLITE_OK)
			result = drop_for_a_turn(db, order, &list, &next, &turn);
		if (result == SQLITE_OK && turn.incidents + turn.runs > 0)
			result = ledger_add(db, order, &turn);
		result = transaction_end(db, result);
		if (result == SQLITE_OK)
			dropped_add(dropped, &turn);
		if (next == list.count || is_past(order->deadline))
			break;
		turn_give_way();
	}
	return result;
}

int drop_free_pages(sqlite3 *db, usec_t deadline)
{
	for (int64_t before = INT64_MAX;;) {
		int64_t free_pages = 0;
		int result = sql_integer(db, "PRAGMA freelist_count", &free_pages);
		if (result != SQLITE_OK || free_pages == 0 || free_pages >= before || is_past(deadline))
			return result;
		if (before != INT64_MAX)
			turn_give_way();
		before = free_pages;
		result = sql_execute(db, "PRAGMA incremental_vacuum(2048)");
		if (result != SQLITE_OK)
			return result;
	}
}
