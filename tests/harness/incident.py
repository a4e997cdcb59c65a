"""Reading an incident's JSON."""


def functions(incident, thread=0):
    """The names of a thread's native frames, innermost first; None where a frame has no name."""
    return [frame["function"] for frame in incident["threads"][thread]["frames"] if frame["kind"] == "native"]
