/* What the files of the store share. */
#pragma once

#include <sqlite3.h>
#include <sys/resource.h>

#include <spotter/base/rights.h>
#include <spotter/store.h>

#define LOCK_WAIT (4 * SECOND)

/* directory.c */

/* Makes the folder and its parents. Those that exist are left as they are. */
int directory_make(const char *path);
/* Makes a new private file, and opens it for writing. */
int directory_make_file(const char *path);
/* The sorted paths of the entries whose names end with `suffix`. */
int directory_list(const char *path, const char *suffix, struct strings *ret);

/* host.c */

#define STORE_HASH_START UINT64_C(0xcbf29ce484222325)
uint64_t store_hash_text(uint64_t hash, const char *text);

/* The name of this host's file in that folder, which no other host shares. NULL is a network's folder. */
char *host_file_name(const char *directory);
/* For a query. The user's own file of this host is rolled back whenever its writer is found dead. */
int file_open_to_read(const char *path, sqlite3 **ret);
char *host_pid_namespace(void);
/* In clock ticks since boot. -ESRCH if the process has ended. */
int64_t host_process_start(int64_t pid);

/* Where a run's supervisor lived. Only a host that is sure to be the same may pronounce it gone. */
struct supervisor {
	const char *host_file;
	const char *boot_id;
	const char *pid_namespace;
	int64_t pid;
	int64_t start;
};

bool supervisor_is_gone(const struct supervisor *supervisor, const char *own_host_file);

/* sql.c. These return SQLite's result codes. */

/* Comes before any other use of SQLite. */
void sql_configure(void);
/* Root never opens or removes a file beside a database that it opened as another user. */
void sql_note_guest(sqlite3 *db);
/* For a file whose name cannot be trusted. It can have no journal on disk. */
int sql_open_descriptor(int fd, sqlite3 **ret);
int sql_open(const char *path, int flags, sqlite3 **ret);
/* The busy handler of every connection. Returns whether to try again. */
int sql_wait_for_lock(void *db, int tries);
/* Changes with each write to the connection's file, and is never 0. */
uint64_t sql_file_stamp(sqlite3 *db);
void sql_close(sqlite3 **db);
void sql_finalize(sqlite3_stmt **statement);
int sql_execute(sqlite3 *db, const char *sql);
/* Binds `texts` to ?1, ?2 and so on. They must outlive the statement. */
int sql_prepare(sqlite3 *db, const char *sql, const char *const *texts, size_t count, sqlite3_stmt **ret);
/* The same, but the connection keeps the statement for the next time. Hand it back with sql_reset(). */
int sql_reuse(sqlite3 *db, const char *sql, const char *const *texts, size_t count, sqlite3_stmt **ret);
void sql_reset(sqlite3_stmt **statement);
int sql_change(sqlite3 *db, const char *sql, const char *const *texts, size_t count);
int sql_integer(sqlite3 *db, const char *sql, int64_t *ret);
const char *sql_text(sqlite3_stmt *statement, int column);
char *sql_explain(sqlite3 *db, int result);

/* schema.c */

/* Step N takes a file from format N to format N + 1. */
struct schema {
	const char *const *steps;
	int64_t version;
};

extern const struct schema store_schema;

/* Results beyond SQLite's own. */
enum {
	RESULT_NEWER_FORMAT = -1,
	RESULT_FOREIGN_FILE = -2,
	RESULT_BAD_RECORD = -3,
};

/* The format of a file that `schema` can read or migrate; 0 for an empty one. */
int schema_version(sqlite3 *db, const struct schema *schema, int64_t *ret);
/* Within the caller's transaction, so a failed step leaves the file as it was. */
int schema_migrate(sqlite3 *db, const struct schema *schema);

/* rows.c. Records go in as their JSON text, so that fields from a later spotter survive. */

int rows_put_incident(sqlite3 *db, const char *text);
/* For whoever has both the record and its text. */
int rows_put_parsed_incident(sqlite3 *db, const struct incident *incident, const char *text);
int rows_put_run(sqlite3 *db, const char *text);
/* The run itself has the boot id and the pid. */
int rows_note_supervisor(sqlite3 *db, const char *run, const struct supervisor *supervisor);
int rows_mark_interrupted(sqlite3 *db, const char *host_file);

#define SUPERVISOR_COLUMNS "host_file, boot_id, pid_namespace, pid, pid_start"
struct supervisor rows_supervisor(sqlite3_stmt *statement, int first_column);

/* runs.c */

/* Moves the bulk of the run's software, if it has any, into a row of its own. */
int runs_put_software(sqlite3 *db, json_t *run, char **ret_hash);
char *runs_join_software(const char *run_text, const char *bulk_text);

/* spool.c */

struct spool_record {
	const char *id;
	int64_t revision;
	char *text;
	const struct incident *incident; /* or */
	const struct run *run;
};

struct spool_records {
	struct spool_record *items;
	size_t count;
};

/* Adds the paths of the files `written`, also after an error. */
int spool_write(const char *directory, const char *host_file, const struct spool_records *records,
                enum store_way way, struct strings *written);
/* With the files in the folder's refuges. The result is that of listing its own. */
int spool_list(const char *directory, const char *suffix, struct strings *ret);
/* The records in those files, drafts aside. */
size_t spool_count_records(const struct strings *paths);
bool spool_is_draft(const char *path);
bool spool_is_superseded(const char *path, const struct spool_records *records);
/* Whether it is a fresh draft of another host's, which would go stale in this host's file. */
bool spool_is_left_to_its_host(const char *path, const char *host_file);
/* Puts files into `db` until `limit` are `taken`, and lists those that are `unreadable`. */
int spool_put(const struct strings *paths, sqlite3 *db, size_t limit, struct strings *taken,
              struct strings *unreadable);
/* The same, for all that spool_list() gives. */
int spool_load(const char *directory, sqlite3 *db, size_t limit, struct strings *taken,
               struct strings *unreadable);

/* refuge.c */

/* Best first. They need not exist. */
struct strings refuge_paths(const char *directory);
/* Whether no other user can have put anything in it. */
bool refuge_is_safe(const char *refuge);
bool refuge_make(const char *refuge);

/* sources.c */

/* A file of history, or a folder's spool loaded into memory. */
struct source {
	char *path;
	char *directory;
	struct rights rights; /* with which its folder is read */
	sqlite3 *db;
	bool checked; /* its connection has been found to have this release's format */
	bool pinned;  /* its connection is a private copy, and stays open */
	bool failed;
};

struct store {
	char *directory;
	VECTOR(struct source) sources;
	bool without_drafts;
	size_t open_max;           /* so many of the sources stay open */
	struct source *spare;      /* the one of the rest that is open */
	struct rlimit files_limit; /* as it was before */
	struct strings problems;
};

/* NULL for a source that cannot be read. Valid until the next call. */
sqlite3 *source_connect(struct store *store, struct source *source);
/* Notes a result other than success as a problem, and leaves the source out from then on. */
void source_check(struct store *store, struct source *source, int result);
