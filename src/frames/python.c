/* Whose code a Python frame runs, as far as its file's path tells. */
#include <ctype.h>

#include <spotter/frames.h>

static const char *after_last(const char *path, const char *marker)
{
	const char *rest = NULL;
	for (const char *found = path; (found = strstr(found, marker)); found++)
		rest = found + strlen(marker);
	return rest;
}

/* lib/python3.11/, lib64/python2.7/, lib/python3.13t/ and lib/python311.zip/ */
static const char *standard_library_file(const char *path)
{
	static const char *const markers[] = { "/lib/python", "/lib64/python" };

	FOREACH_ARRAY(marker, markers) {
		const char *version = after_last(path, *marker);
		const char *slash =
			version && isdigit((unsigned char)version[0]) ? strchr(version, '/') : NULL;
		if (slash)
			return slash + 1;
	}
	return NULL;
}

const char *frame_library_file(const struct frame *frame)
{
	if (frame->kind != FRAME_PYTHON || !frame->file)
		return NULL;
	if (text_after_prefix(frame->file, "<frozen ") ||
	    text_after_prefix(frame->file, "<__array_function__"))
		return frame->file;

	const char *file = after_last(frame->file, "/site-packages/");
	if (!file)
		file = after_last(frame->file, "/dist-packages/");
	return file ? file : standard_library_file(frame->file);
}

bool frame_is_users(const struct frame *frame)
{
	return frame->kind == FRAME_PYTHON && !frame_library_file(frame);
}

const struct frame *frames_first_python(const struct frames *frames)
{
	FOREACH(frame, frames)
		if (frame->kind == FRAME_PYTHON && !frame->inherited)
			return frame;
	return NULL;
}

const struct frame *frames_first_users(const struct frames *frames)
{
	FOREACH(frame, frames)
		if (frame_is_users(frame) && !frame->inherited)
			return frame;
	return NULL;
}
