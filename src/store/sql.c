/* Small conveniences over SQLite. */
#include "internal.h"

#define LOCK_POLL (4 * MILLISECOND)

/* SQLite's own handler backs off to 100 ms, which lets newcomers starve those who came first. */
static int wait_for_lock(UNUSED void *context, int tries)
{
	static usec_t deadline;

	if (tries == 0)
		deadline = time_monotonic() + LOCK_WAIT;
	usleep((useconds_t)MIN((tries + 1) * MILLISECOND, LOCK_POLL));
	return time_monotonic() < deadline;
}

int sql_open(const char *path, int flags, sqlite3 **ret)
{
	int result = sqlite3_open_v2(path, ret, flags | SQLITE_OPEN_NOMUTEX, NULL);
	return result == SQLITE_OK ? sqlite3_busy_handler(*ret, wait_for_lock, NULL) : result;
}

void sql_close(sqlite3 **db)
{
	sqlite3_close_v2(TAKE(*db));
}

void sql_finalize(sqlite3_stmt **statement)
{
	sqlite3_finalize(TAKE(*statement));
}

int sql_execute(sqlite3 *db, const char *sql)
{
	return sqlite3_exec(db, sql, NULL, NULL, NULL);
}

int sql_prepare(sqlite3 *db, const char *sql, const char *const *texts, size_t count, sqlite3_stmt **ret)
{
	int result = sqlite3_prepare_v2(db, sql, -1, ret, NULL);
	for (size_t i = 0; result == SQLITE_OK && i < count; i++)
		result = sqlite3_bind_text(*ret, (int)i + 1, texts[i], -1, SQLITE_STATIC);
	return result;
}

int sql_change(sqlite3 *db, const char *sql, const char *const *texts, size_t count)
{
	AUTO(sql_finalize) sqlite3_stmt *statement = NULL;
	int result = sql_prepare(db, sql, texts, count, &statement);
	if (result == SQLITE_OK)
		result = sqlite3_step(statement);
	return result == SQLITE_DONE ? SQLITE_OK : result;
}

int sql_integer(sqlite3 *db, const char *sql, int64_t *ret)
{
	AUTO(sql_finalize) sqlite3_stmt *statement = NULL;
	int result = sql_prepare(db, sql, NULL, 0, &statement);
	if (result == SQLITE_OK)
		result = sqlite3_step(statement);
	if (result != SQLITE_ROW)
		return result;
	*ret = sqlite3_column_int64(statement, 0);
	return SQLITE_OK;
}

const char *sql_text(sqlite3_stmt *statement, int column)
{
	return (const char *)sqlite3_column_text(statement, column);
}

char *sql_explain(sqlite3 *db, int result)
{
	if (result == RESULT_NEWER_FORMAT)
		return text_copy("it has the format of a newer spotter");
	if (result == RESULT_FOREIGN_FILE)
		return text_copy("it is another program's database");
	if (result == RESULT_BAD_RECORD)
		return text_copy("the record is damaged, or from a newer spotter");
	if (!db || sqlite3_errcode(db) != result)
		return text_copy(sqlite3_errstr(result));
	if ((result == SQLITE_CANTOPEN || result == SQLITE_IOERR) && sqlite3_system_errno(db) != 0)
		return text_copy(strerror(sqlite3_system_errno(db)));
	return text_copy(sqlite3_errmsg(db));
}
