# coding: utf-8
"""python_shapes.py LIBRARY ENDING, for Python 2.7 and 3.

Leaves threads in stacks of many shapes, prints what the interpreter says of each as JSON, and crashes.
Whatever a thread does after record() is on the same line, and enters no Python frame.
"""
import ctypes
import functools
import gc
import json
import multiprocessing
import os
import sys
import threading

library = ctypes.CDLL(sys.argv[1])
with_gil = ctypes.PyDLL(sys.argv[1])
libc = ctypes.CDLL(None)
gettid = functools.partial(libc.syscall, 186)
CALLBACK = ctypes.CFUNCTYPE(ctypes.c_int)
arrivals, arrive = os.pipe()
never = threading.Lock()
never.acquire()
stacks = {}


def record(shape):
    frames, frame = [], sys._getframe(1)
    while frame:
        code = frame.f_code
        frames.append([code.co_name, code.co_filename, frame.f_lineno, getattr(code, "co_qualname", None)])
        frame = frame.f_back
    stacks[shape] = {"tid": gettid(), "frames": frames}


def park(shape):
    [record(shape), os.write(arrive, b"."), never.acquire()]


def publish():
    print(json.dumps(stacks))
    sys.stdout.flush()


def crash(how=with_gil.fault):
    [record("crash"), publish(), how()]


# Shapes


def generators():
    def inner():
        yield 1
        yield park("generators")

    return sum(value for value in inner())


def logged(function):
    @functools.wraps(function)
    def wrapper(*arguments):
        return function(*arguments)
    return wrapper


class Masks(object):
    def __init__(self):
        self.first = self[0]

    @logged
    def __getitem__(self, index):
        return [park("methods") for _ in range(1)]


def methods():
    for _ in range(100):  # long enough for the interpreter to specialise the call
        Warm(False)
    Warm(True)


class Warm(object):
    def __init__(self, go_on):
        if go_on:
            Masks()


def descend(depth):
    return descend(depth - 1) if depth else park("deep")


def deep():
    descend(3000)


def descend_through_c(depth):
    return list(map(descend_through_c, [depth - 1])) if depth else park("deep_through_c")


def deep_through_c():
    descend_through_c(300)


def inner_callback():
    return sorted([1], key=lambda item: park("callbacks"))


def outer_callback():
    return library.call_back(CALLBACK(inner_callback))


def callbacks():
    library.call_back(CALLBACK(outer_callback))


def handling():
    try:
        raise KeyError()
    except KeyError:
        with threading.Lock():
            dict(first=1,
                 second=park(
                     "handling"),
                 third=3)


def values(index=173, path="images/00173.rle"):
    def closure(scale):
        ratio = 0.5
        gone = 1
        del gone
        park("values")
        late = 1
        return index, shared, ratio, late

    shared = "cell"
    index += 1
    closure(2)


def define(source, file="<made>"):
    exec(compile(source, file, "exec"), globals())


# Steps too large for one entry of a line table, forwards and backwards.
define("def far():\n x = 0\n" + " x += 1\n" * 300 + "\n" * 700 + " x = [" + "x, " * 300 + "]\n"
       " park(" + "\n" * 400 + "'far')\n")
SHAPES = ["generators", "methods", "deep", "deep_through_c", "callbacks", "handling", "values", "far"]
if sys.version_info[0] >= 3:
    define("def größe(): 数据()\ndef 数据(): 𠀀()\ndef 𠀀(): park('größe')", "<données 😀>")
    define("import asyncio\n"
           "async def batches():\n await asyncio.sleep(0)\n yield park('coroutines')\n"
           "async def consume():\n async for _ in batches():\n  pass\n"
           "async def serve():\n await consume()\n"
           "def coroutines():\n asyncio.new_event_loop().run_until_complete(serve())\n")
    SHAPES += ["größe", "coroutines"]


# Endings


def start(target):
    thread = threading.Thread(target=target)
    thread.daemon = True
    thread.start()
    return thread


def threads():
    sys.setrecursionlimit(10000)
    targets = [globals()[shape] for shape in SHAPES]
    for target in targets + [functools.partial(park, "idle %d" % number) for number in range(128)]:
        start(target)
        os.read(arrivals, 1)
    crash()


def plain():
    crash()


def lost():
    library.call_back(CALLBACK(lambda: crash(library.fault_without_a_way_back)))


def handled():
    def last_words():
        os.abort()

    handler = CALLBACK(last_words)
    library.handle_faults_with(handler)
    crash(library.fault)


def worker():
    def launch():
        context = multiprocessing.get_context("fork") if sys.version_info[0] >= 3 else multiprocessing
        child = context.Process(target=crash)
        child.start()
        child.join()

    start(launch).join()
    sys.exit(1)


def successor():
    """Python 2 keeps the states of the parent's threads, and the child's first thread reuses a pthread."""
    start(lambda: park("parent's"))
    os.read(arrivals, 1)
    if os.fork() == 0:
        start(plain).join()
    os.wait()
    os._exit(1)


def collecting():
    class Cycle(object):
        pass

    import weakref
    cycle = Cycle()
    cycle.itself = cycle
    watcher = weakref.ref(cycle, lambda reference: crash())
    del cycle
    gc.collect()
    return watcher


def finalizing():
    class Last(object):
        def __del__(self, fault=with_gil.fault):
            fault()

    sys.last_to_go = Last()


def subinterpreter():
    import _testcapi
    _testcapi.run_in_subinterp("import os\ndef inside(): os.abort()\ninside()")


def overflow():
    def forever(_):
        list(map(forever, [0]))

    sys.setrecursionlimit(10 ** 6)
    threading.stack_size(1 << 20)
    start(lambda: forever(0)).join()


globals()[sys.argv[2]]()
