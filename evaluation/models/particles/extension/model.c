// A toy particle code, for causes.py, as an extension module.
#include <Python.h>
#include <math.h>

#define COUNT 20000
#define SHELLS 4

static double x[COUNT];
static char sequence[4001];

static inline double wrap(double gap) { return gap > 0.5 ? gap - 1 : gap; }

static double pairs(void) {
    double sum = 0;
    for (int i = 8; i < COUNT; i++)
        for (int j = i - 8; j < i; j++) sum += wrap(x[i] - x[j]);
    return sum;
}

static double ewald(void) {
    double sum = 0;
    for (int shell = 1; shell <= SHELLS; shell++)
        for (int i = 0; i < COUNT; i += 2) sum += cos(shell * x[i]);
    return sum;
}

static int ascending(const void *a, const void *b) {
    return (*(double *)a > *(double *)b) - (*(double *)a < *(double *)b);
}

static double closest(void) {
    static double copy[COUNT / 4];
    memcpy(copy, x, sizeof copy);
    for (int i = 1; i < COUNT / 4; i++) copy[0] = fmin(copy[0], copy[i]);
    return copy[0];
}

static double residues(void) {
    static char codes[4001];
    size_t length = strlen(sequence);
    for (size_t i = 0; i < length; i++) codes[i] = sequence[i] ^ 32;
    return codes[7];
}

static double total_mass(PyObject *masses) {
    double sum = 0;
    for (Py_ssize_t i = 0; i < PyList_Size(masses); i++) {
        PyObject *mass = Py_NewRef(PyList_GetItem(masses, i));
        sum += PyFloat_AsDouble(mass);
        Py_DECREF(mass);
    }
    return sum;
}

static double histogram(void) {
    int *bins = calloc(1024, sizeof(int));
    for (int i = 0; i < COUNT; i++) bins[(int)(x[i] * 1023)]++;
    double found = bins[3];
    free(bins);
    return found;
}

static double virial(void) {
    double sum = 0;
#pragma omp parallel for reduction(+ : sum)
    for (int i = 0; i < 3 * COUNT; i++) sum += x[i % COUNT];
    return sum;
}

static double damping(void) {
    double velocity = 1, sum = 0;
    for (int i = 0; i < 2 * COUNT; i++) sum += velocity = velocity * 0.9 + 1e-30;
    return sum;
}

static PyObject *minimize(PyObject *module, PyObject *argument) {
    double length = 1;
    for (long i = PyLong_AsLong(argument); i > 0; i--) length = (length + x[i % COUNT]) / (1 + length);
    return PyFloat_FromDouble(length);
}

static PyObject *step(PyObject *module, PyObject *masses) {
    if (!PyList_Check(masses)) return PyErr_Format(PyExc_TypeError, "masses must be a list");
    double total = pairs() + ewald() + closest() + residues();
    total += total_mass(masses) + histogram() + virial() + damping();
    return PyFloat_FromDouble(total);
}

static PyMethodDef methods[] = {{"step", step, METH_O}, {"minimize", minimize, METH_O}, {0}};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "_particles", NULL, -1, methods};

PyMODINIT_FUNC PyInit__particles(void) {
    for (int i = 0; i < COUNT; i++) x[i] = i * 7919 % 997 / 997.;
    memset(sequence, 'A', 4000);
    return PyModule_Create(&definition);
}
