/* A program with Python inside. It runs the script that it is given, and faults afterwards. */
#include <Python.h>

static int *volatile nowhere;

int main(int argc, char **argv)
{
	FILE *script = argc == 2 ? fopen(argv[1], "r") : NULL;

	if (!script)
		return 2;
	Py_Initialize();
	PyRun_SimpleFileEx(script, argv[1], 1);
	Py_Finalize();
	*nowhere = 1;
	return 0;
}
