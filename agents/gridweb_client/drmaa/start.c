/* Readies Python before cffi does. cffi would not find Gridweb's virtual environment, and after a failure it
   answers every call with 0, which DRMAA takes for success. build.py defines the names in capitals. */

#include <dlfcn.h>
#include <pthread.h>

extern char **environ;

static pthread_once_t once = PTHREAD_ONCE_INIT;
static char trouble[DRMAA_ERROR_STRING_BUFFER];

static int start_own_python(void)
{
    /* Python's extension modules need its symbols, even if the program has opened this library privately. */
    Dl_info library;
    if (dladdr((void *)Py_InitializeFromConfig, &library))
        dlopen(library.dli_fname, RTLD_NOW | RTLD_GLOBAL | RTLD_NOLOAD);

    /* Isolated: the program's locale, signals and PYTHON variables are its own affair. */
    PyPreConfig early;
    PyPreConfig_InitIsolatedConfig(&early);
    early.utf8_mode = 1;
    PyConfig config;
    PyConfig_InitIsolatedConfig(&config);
    config.site_import = 0;
    PyStatus status = Py_PreInitialize(&early);
    if (!PyStatus_Exception(status))
        status = PyConfig_SetBytesString(&config, &config.executable, PYTHON);
    if (!PyStatus_Exception(status))
        status = Py_InitializeFromConfig(&config);
    PyConfig_Clear(&config);
    if (PyStatus_Exception(status))
        return snprintf(trouble, sizeof trouble, "cannot start %s: %s", PYTHON, status.err_msg);
    PyEval_SaveThread();
    return 0;
}

static int import_gridweb(void)
{
    PyGILState_STATE lock = PyGILState_Ensure();
    PyObject *names = PyDict_New();
    PyObject *result = names ? PyRun_String(IMPORTS, Py_file_input, names, names) : NULL;
    if (!result)
        PyErr_PrintEx(0);
    Py_XDECREF(result);
    Py_XDECREF(names);
    PyGILState_Release(lock);
    return !result;
}

static void start(void)
{
    if (strncmp(Py_GetVersion(), VERSION ".", strlen(VERSION ".")))
        snprintf(trouble, sizeof trouble, "libdrmaa was built for Python " VERSION ", and this program runs %.6s: "
                 "install Gridweb for that Python, and run its `gridweb drmaa`", Py_GetVersion());
    else if ((Py_IsInitialized() || !start_own_python()) && (import_gridweb() || cffi_start_python()))
        snprintf(trouble, sizeof trouble, "libdrmaa cannot load Gridweb; if that has moved, run `gridweb drmaa` again");
}

static int is_ready(char *why, size_t size)
{
    pthread_once(&once, start);
    if (*trouble && why && size)
        snprintf(why, size, "%s", trouble);
    return !*trouble;
}

/* A Python program's Ctrl-C was caught inside the library. The program must get it all the same. */
static int passed_on(int code)
{
    if (code != INTERRUPTED)
        return code;
    PyErr_SetInterrupt();
    return DRMAA_ERRNO_INTERNAL_ERROR;
}

const char *drmaa_strerror(int code)
{
    static const char *const texts[] = ERROR_TEXTS;
    return code >= 0 && code < (int)(sizeof texts / sizeof *texts) ? texts[code] : NULL;
}
