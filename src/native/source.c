/* Files, lines and inlined calls, from DWARF. Only the units that hold an address are read. */
#include <dwarf.h>

#include "internal.h"
#include "lines.h"

#define SCOPE_DEPTH_MAX 256

static bool find_unit(Dwarf *dwarf, Dwarf_Addr address, Dwarf_Die *ret)
{
	if (dwarf_addrdie(dwarf, address, ret) && dwarf_haspc(ret, address) > 0)
		return true;

	/* clang writes no index of addresses. */
	for (Dwarf_CU *unit = NULL; dwarf_get_units(dwarf, unit, &unit, NULL, NULL, ret, NULL) == 0;)
		if (dwarf_haspc(ret, address) > 0)
			return true;
	return false;
}

struct function_range {
	Dwarf_Addr start;
	Dwarf_Addr end;
	Dwarf_Die function;
};

/* What was read of the latest unit, which is megabytes after LTO. */
struct unit_index {
	const void *unit;
	VECTOR(struct function_range) ranges;
	struct line_table lines;
};

static int index_function(Dwarf_Die *function, void *context)
{
	struct unit_index *index = context;
	Dwarf_Addr base = 0, start = 0, end = 0;

	/* The linker leaves the functions that it discarded at address 0. */
	for (ptrdiff_t next = 0; (next = dwarf_ranges(function, next, &base, &start, &end)) > 0;)
		if (start != 0)
			*PUSH(&index->ranges) = (struct function_range){ start, end, *function };
	return DWARF_CB_OK;
}

static void index_clear(struct unit_index *index)
{
	free(index->ranges.items);
	line_table_clear(&index->lines);
	*index = (struct unit_index){ 0 };
}

static void index_unit(struct unit_index *index, Dwarf *dwarf, Dwarf_Die *unit)
{
	if (index->unit == unit->addr)
		return;
	index_clear(index);
	index->unit = unit->addr;
	dwarf_getfuncs(unit, index_function, index, 0);
	line_table_read(dwarf, unit, &index->lines);
}

static const Dwarf_Die *find_function(const struct unit_index *index, Dwarf_Addr address)
{
	FOREACH(range, &index->ranges)
		if (address >= range->start && address < range->end)
			return &range->function;
	return NULL;
}

static bool enter_scope(Dwarf_Die *scope, Dwarf_Addr address)
{
	Dwarf_Die child;

	for (int r = dwarf_child(scope, &child); r == 0; r = dwarf_siblingof(&child, &child)) {
		if (dwarf_haspc(&child, address) > 0) {
			*scope = child;
			return true;
		}
	}
	return false;
}

/* The function and the calls inlined at `address`, outermost first. dwarf_getscopes() fails after LTO. */
static size_t find_calls(const Dwarf_Die *function, Dwarf_Addr address, Dwarf_Die ret[SCOPE_DEPTH_MAX])
{
	size_t count = 0;

	if (!function)
		return 0;
	Dwarf_Die scope = *function;
	ret[count++] = scope;
	for (size_t depth = 1; depth < SCOPE_DEPTH_MAX && enter_scope(&scope, address); depth++)
		if (dwarf_tag(&scope) == DW_TAG_inlined_subroutine)
			ret[count++] = scope;
	return count;
}

static const char *text_attribute(Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;
	return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static char *function_name(Dwarf_Die *function)
{
	const char *linkage = text_attribute(function, DW_AT_linkage_name);

	if (!linkage)
		linkage = text_attribute(function, DW_AT_MIPS_linkage_name);
	/* In C, a linkage name is an internal alias, such as __GI_fseek. */
	if (linkage && (text_after_prefix(linkage, "_Z") || text_after_prefix(linkage, "_R")))
		return native_demangle(linkage);
	return text_copy(text_attribute(function, DW_AT_name));
}

static void set_position(struct frame *frame, const struct line_table *lines, uint64_t file, uint64_t line)
{
	frame->file = line_table_path(lines, file);
	if (frame->file && line > 0)
		frame->line = known((int64_t)line);
}

static void set_position_of_call(struct frame *frame, const struct line_table *lines, Dwarf_Die *call)
{
	Dwarf_Attribute attribute;
	Dwarf_Word file = 0, line = 0;

	if (dwarf_formudata(dwarf_attr(call, DW_AT_call_file, &attribute), &file) == 0 &&
	    dwarf_formudata(dwarf_attr(call, DW_AT_call_line, &attribute), &line) == 0)
		set_position(frame, lines, file, line);
}

static void find_source(Dwarf *dwarf, struct unit_index *index, Dwarf_Addr address, struct frames *source)
{
	Dwarf_Die unit, calls[SCOPE_DEPTH_MAX];

	if (!find_unit(dwarf, address, &unit))
		return;
	index_unit(index, dwarf, &unit);
	const struct line_row *row = line_table_find(&index->lines, address);
	struct frame *frame = PUSH(source);
	if (row)
		set_position(frame, &index->lines, row->file, row->line);

	for (size_t i = find_calls(find_function(index, address), address, calls); i-- > 0;) {
		frame->function = function_name(&calls[i]);
		frame->inlined = i > 0;
		if (frame->inlined) {
			frame = PUSH(source);
			set_position_of_call(frame, &index->lines, &calls[i]);
		}
	}
}

void native_find_source_lines(struct native *native)
{
	AUTO(index_clear) struct unit_index index = { 0 };

	FOREACH(module, &native->modules) {
		module_sort_sites(module);
		FOREACH(site, &module->sites)
			if ((*site)->source.count == 0 && module_dwarf(native, module))
				find_source(module->dwarf, &index, (*site)->address - module->bias,
				            &(*site)->source);
	}
}
