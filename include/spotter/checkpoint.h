/*
 * Finds checkpoints, orders them, and tells whole ones from torn ones. It only reads, never executes a
 * pickle, and passes over tensor data, so its time does not grow with the weights. It may block on a file
 * system, so a supervisor calls it in a worker.
 */
#pragma once

#include <spotter/base/rights.h>
#include <spotter/model.h>

/* Kept copies lie in KEEP_FOLDER/STAMP/NAME, beside the checkpoint NAME, and have its time of change. */
#define KEEP_FOLDER ".spotter-keep"
/* What is set aside gets this suffix, and a number if the name is taken. It is then no longer found. */
#define SET_ASIDE_SUFFIX ".torn"

/* Each of `places` is a file, a folder or a glob. One that does not exist yet is no problem. */
void checkpoints_find(const struct strings *places, struct checkpoint_survey *ret);
/* Those with which to look there, and to keep or rename what is found. */
struct rights checkpoints_rights(const struct strings *places);

/* The same verdict for one path, such as a copy that was just made. Returns false if it is no checkpoint. */
bool checkpoint_verify(const char *path, struct checkpoint *ret);

/* Whether the place leads to anything, be it no checkpoint or only a kept copy. */
bool checkpoint_place_exists(const char *place);
