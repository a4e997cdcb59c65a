/*
 * The parts of a fingerprint. Each function adds to `parts` what stays the same whenever one bug strikes.
 * They share no tables with the rules, since a stored fingerprint must outlast a better rule.
 */
#pragma once

#include <spotter/frames.h>

/* Raise it with any change that gives some incident another fingerprint. */
#define FINGERPRINT_VERSION 1

/* Whether any native frame near the top has a name that matches one of the patterns, which end with NULL. */
bool fingerprint_stack_has(const struct frames *frames, const char *const *patterns);
/* Whether the thread failed in an allocator, or in Python's collector. */
bool fingerprint_is_in_heap_code(const struct incident *incident, const struct frames *frames);
/* These two return whether the stack had anything to give. */
bool fingerprint_add_place(struct strings *parts, const struct frames *frames);
bool fingerprint_add_cycle(struct strings *parts, const struct frames *frames);

/* The first words of a message, without its numbers, paths, quotations and brackets. */
void fingerprint_add_message(struct strings *parts, const char *message);
/* What an aborting process said was wrong. */
void fingerprint_add_last_words(struct strings *parts, const struct incident *incident,
                                const struct frames *frames);
