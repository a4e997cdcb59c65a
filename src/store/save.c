/* Saving: first into the spool, which needs no lock, and then into this host's file. */
#include "upkeep/internal.h"

/* Bounds how long one save holds the lock. The next save takes more. */
#define SPOOL_FILES_PER_SAVE 256
#define SAVE_TRIES 3

struct saving {
	const char *directory;
	char *host_file;
	char *path;
	const struct run *run;
	char *run_text;
	struct strings incidents;
	struct strings taken;
	int spool_error;
};

static void saving_clear(struct saving *saving)
{
	free(saving->host_file);
	free(saving->path);
	free(saving->run_text);
	strings_clear(&saving->incidents);
	strings_clear(&saving->taken);
}

static int put_run(sqlite3 *db, const struct saving *saving)
{
	int result = rows_put_run(db, saving->run_text);
	if (result != SQLITE_OK || saving->run->outcome != OUTCOME_RUNNING)
		return result;
	result = rows_mark_interrupted(db, saving->host_file);
	return result == SQLITE_OK ? rows_note_supervisor(db, saving->run, saving->host_file) : result;
}

static int put_everything(sqlite3 *db, struct saving *saving)
{
	AUTO(strings_clear) struct strings unreadable = { 0 };

	int result = schema_migrate(db, &store_schema);
	if (result == SQLITE_OK)
		result = spool_load(saving->directory, db, SPOOL_FILES_PER_SAVE, &saving->taken, &unreadable);
	/* They came with the spool, unless it failed or has more than one save takes. */
	if (saving->spool_error < 0 || saving->taken.count >= SPOOL_FILES_PER_SAVE || unreadable.count > 0)
		FOREACH(text, &saving->incidents)
			if (result == SQLITE_OK)
				result = rows_put_incident(db, *text);
	return result == SQLITE_OK && saving->run ? put_run(db, saving) : result;
}

/* A spool file may go only once the commit would survive a power cut, which takes two more syncs. */
static int choose_durability(sqlite3 *db, const struct saving *saving)
{
	AUTO(free_string) char *spool = text_format("%s/spool", saving->directory);
	AUTO(strings_clear) struct strings waiting = { 0 };

	directory_list(spool, ".json", &waiting);
	return sql_execute(db, waiting.count + saving->incidents.count > 0 ? "PRAGMA synchronous = EXTRA"
	                                                                   : "PRAGMA synchronous = NORMAL");
}

static char *commit_everything(struct saving *saving, sqlite3 **db, int64_t *ret_used)
{
	char *reason = own_file_open(saving->path, db);
	if (reason)
		return reason;

	int result = choose_durability(*db, saving);
	if (result == SQLITE_OK)
		result = sql_execute(*db, "BEGIN IMMEDIATE");
	if (result == SQLITE_OK)
		result = put_everything(*db, saving);
	if (result == SQLITE_OK)
		result = file_used_bytes(*db, ret_used);
	if (result == SQLITE_OK)
		result = sql_execute(*db, "COMMIT");
	return result == SQLITE_OK ? NULL : sql_explain(*db, result);
}

/* Returns NULL, or why not. */
static char *save_to_database(struct saving *saving)
{
	for (int tries = 0; tries < SAVE_TRIES; tries++) {
		AUTO(sql_close) sqlite3 *db = NULL;
		int64_t used = 0;

		strings_clear(&saving->taken);
		AUTO(free_string) char *reason = commit_everything(saving, &db, &used);
		/* Another host's prune took this one for gone, and may not have seen the commit. */
		if (file_has_moved(db))
			continue;
		if (reason)
			return TAKE(reason);
		FOREACH(path, &saving->taken)
			unlink(*path);
		cap_file(db, saving->directory, saving->host_file, used);
		return NULL;
	}
	return text_copy("it is moved again and again");
}

static void note_spool_result(struct saving *saving, int r)
{
	if (r < 0)
		saving->spool_error = r;
}

int store_save(const char *directory, const struct run *run, const struct incident *const *incidents,
               size_t count, char **ret_error)
{
	AUTO(saving_clear) struct saving saving = { .directory = directory, .run = run };

	int r = directory_make(directory);
	if (r < 0) {
		*ret_error = text_format("cannot create %s: %s", directory, strerror(-r));
		return r;
	}
	for (size_t i = 0; i < count; i++) {
		strings_take(&saving.incidents, record_to_text(&incident_record, incidents[i]));
		note_spool_result(&saving, spool_write_incident(directory, saving.incidents.items[i]));
	}

	saving.run_text = run ? cap_run_text(run) : NULL;
	saving.host_file = host_file_name(directory);
	saving.path = text_format("%s/%s", directory, saving.host_file);
	AUTO(free_string) char *reason = save_to_database(&saving);
	if (!reason)
		return STORE_SAVED;

	if (run)
		note_spool_result(&saving, spool_write_run(directory, saving.run_text));
	cap_spool(directory);
	if (saving.spool_error < 0) {
		*ret_error = text_format("cannot write in %s: %s", directory, strerror(-saving.spool_error));
		return saving.spool_error;
	}
	*ret_error = text_format("cannot write %s: %s", saving.path, reason);
	return STORE_SPOOLED;
}
