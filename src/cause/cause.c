/* Runs the rules, and puts their findings in order. */
#include "rules.h"
#include "weigh.h"

static const struct cause_rule *const tables[] = { fault_rules, hang_rules, resource_rules, software_rules,
	                                           data_rules };

bool cause_tells_why(const char *id)
{
	FOREACH_ARRAY(table, tables)
		for (const struct cause_rule *rule = *table; rule->id; rule++)
			if (text_equal(rule->id, id))
				return rule->tells_why;
	return false;
}

const struct finding *cause_find(const struct incident *incident, const char *id)
{
	FOREACH(finding, &incident->findings)
		if (text_equal(finding->id, id))
			return finding;
	return NULL;
}

const struct finding *cause_leading(const struct incident *incident)
{
	FOREACH(finding, &incident->findings)
		if (finding->confidence > CONFIDENCE_HINT && cause_tells_why(finding->id))
			return finding;
	return incident->findings.count > 0 ? incident->findings.items : NULL;
}

static int merit(const struct finding *finding)
{
	return 2 * (int)finding->confidence + cause_tells_why(finding->id);
}

/* Stable, so that equals keep the order of the tables. */
static void sort_findings(struct finding *findings, size_t count)
{
	for (size_t i = 1; i < count; i++)
		for (size_t j = i; j > 0 && merit(&findings[j]) > merit(&findings[j - 1]); j--) {
			struct finding moved = findings[j];
			findings[j] = findings[j - 1];
			findings[j - 1] = moved;
		}
}

/* The other rules explain a death, and would take a live job's warnings for its last words. */
static bool table_applies(const struct cause_rule *table, const struct incident *incident)
{
	return incident->kind != INCIDENT_SNAPSHOT &&
	       (table == hang_rules) == (incident->kind == INCIDENT_HANG);
}

void cause_explain(struct incident *incident)
{
	while (incident->findings.count > 0)
		record_clear(&finding_record, &incident->findings.items[--incident->findings.count]);

	FOREACH_ARRAY(table, tables)
		for (const struct cause_rule *rule = *table; rule->id && table_applies(*table, incident);
		     rule++) {
			struct finding finding = { .id = text_copy(rule->id) };
			if (rule->match(incident, &finding))
				*PUSH(&incident->findings) = finding;
			else
				record_clear(&finding_record, &finding);
		}
	recurrence_weigh_findings(incident);
	sort_findings(incident->findings.items, incident->findings.count);
}
