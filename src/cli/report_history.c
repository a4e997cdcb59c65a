/* spotter report, with no ID */
#include "query.h"

void report_history(UNUSED struct query *query, UNUSED FILE *out)
{
}
