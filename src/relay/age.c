#include <spotter/relay/age.h>

#include "channel.h"

usec_t relay_last_output(const struct relay *relay)
{
	usec_t last = 0;

	FOREACH_CHANNEL(channel, relay) {
		uint64_t made = channel->output->marks_made;
		if (made > 0)
			last = MAX(last, channel->output->marks[(made - 1) % MARKS].time);
	}
	return last;
}
