/* The versions that a maintainer asks for first. */
#pragma once

#include <spotter/model/software.h>

/* The lines of a Markdown table. `software` may be empty. */
struct strings versions_table(const struct incident *incident, const struct software *software);
