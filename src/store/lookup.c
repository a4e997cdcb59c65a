#include "lookup.h"

static int walk_table(sqlite3 *db, const struct lookup *lookup)
{
	AUTO(free_string) char *sql = text_format("SELECT %s FROM %s", lookup->columns, lookup->table);
	AUTO(sql_reset) sqlite3_stmt *rows = NULL;
	int result = sql_reuse(db, sql, NULL, 0, &rows);
	if (result != SQLITE_OK)
		return result;

	while ((result = sqlite3_step(rows)) == SQLITE_ROW)
		if (sorted_strings_contain(lookup->wanted, sql_text(rows, 0)))
			lookup->visit(rows, lookup->context);
	return result;
}

static int walk_values(sqlite3 *db, const struct lookup *lookup)
{
	AUTO(free_string)
	char *sql = text_format("SELECT %s FROM %s WHERE %.*s = ?1", lookup->columns, lookup->table,
	                        (int)strcspn(lookup->columns, ","), lookup->columns);
	AUTO(sql_reset) sqlite3_stmt *rows = NULL;
	int result = sql_reuse(db, sql, NULL, 0, &rows);

	for (size_t i = 0; result == SQLITE_OK && i < lookup->wanted->count; i++) {
		sqlite3_bind_text(rows, 1, lookup->wanted->items[i], -1, SQLITE_STATIC);
		while (sqlite3_step(rows) == SQLITE_ROW)
			lookup->visit(rows, lookup->context);
		result = sqlite3_reset(rows);
	}
	return result;
}

int lookup_rows(sqlite3 *db, const struct lookup *lookup)
{
	if (lookup->wanted->count == 0)
		return SQLITE_OK;

	AUTO(free_string) char *sql = text_format("SELECT max(rowid) FROM %s", lookup->table);
	/* While it is on its row, the file stays locked. */
	AUTO(sql_reset) sqlite3_stmt *size = NULL;
	int result = sql_reuse(db, sql, NULL, 0, &size);
	if (result == SQLITE_OK)
		result = sqlite3_step(size);
	if (result != SQLITE_ROW)
		return result;
	return sqlite3_column_int64(size, 0) < (int64_t)lookup->wanted->count ? walk_table(db, lookup)
	                                                                      : walk_values(db, lookup);
}
