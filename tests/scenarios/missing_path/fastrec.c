/* A reader of fixed-size records. It never checks that the file opened. */
#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <stdio.h>

__attribute__((noinline)) long shard_length(FILE *shard)
{
    fseek(shard, 0, SEEK_END);
    long length = ftell(shard);
    rewind(shard);
    return length;
}

static PyObject *read_shard(PyObject *self, PyObject *args)
{
    const char *path;
    long record_size, length;
    FILE *shard;

    if (!PyArg_ParseTuple(args, "sl", &path, &record_size))
        return NULL;
    Py_BEGIN_ALLOW_THREADS
    shard = fopen(path, "rb");
    length = shard_length(shard);
    Py_END_ALLOW_THREADS

    PyObject *records = PyList_New(length / record_size);
    for (long i = 0; i < length / record_size; i++) {
        PyObject *record = PyBytes_FromStringAndSize(NULL, record_size);
        if (fread(PyBytes_AS_STRING(record), record_size, 1, shard) != 1)
            memset(PyBytes_AS_STRING(record), 0, record_size);
        PyList_SET_ITEM(records, i, record);
    }
    fclose(shard);
    return records;
}

static PyMethodDef methods[] = {
    {"read_shard", read_shard, METH_VARARGS, "read_shard(path, record_size) -> [bytes]"},
    {NULL, NULL, 0, NULL},
};

#if PY_MAJOR_VERSION >= 3
static struct PyModuleDef module = {PyModuleDef_HEAD_INIT, "fastrec", NULL, -1, methods};
PyMODINIT_FUNC PyInit_fastrec(void) { return PyModule_Create(&module); }
#else
PyMODINIT_FUNC initfastrec(void)
{
    Py_InitModule("fastrec", methods);
}
#endif
