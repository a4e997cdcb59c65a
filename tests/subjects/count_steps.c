/* Preloaded, it adds a line to $STEPS_FILE as each SQLite connection closes: the steps taken since the last.
 */
#include <dlfcn.h>
#include <sqlite3.h>
#include <stdio.h>
#include <stdlib.h>

#define REAL(function) ((__typeof__(&(function)))dlsym(RTLD_NEXT, #function))

static long steps;

int sqlite3_step(sqlite3_stmt *statement)
{
	int result = REAL(sqlite3_step)(statement);

	steps += REAL(sqlite3_stmt_status)(statement, SQLITE_STMTSTATUS_VM_STEP, 1);
	return result;
}

int sqlite3_close_v2(sqlite3 *db)
{
	const char *path = getenv("STEPS_FILE");
	FILE *file = db && path ? fopen(path, "ae") : NULL;

	if (file) {
		fprintf(file, "%ld\n", steps);
		fclose(file);
		steps = 0;
	}
	return REAL(sqlite3_close_v2)(db);
}
