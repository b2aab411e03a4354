/* The kernels' Python side. It checks every buffer's size, and lets other threads run meanwhile. */
#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "kernels.h"

static PyObject *release(Py_buffer *buffers, int count, int fitted) {
    while (count--) PyBuffer_Release(&buffers[count]);
    if (fitted) Py_RETURN_NONE;
    PyErr_SetString(PyExc_ValueError, "a buffer does not have the stated size");
    return NULL;
}

static PyObject *call_shrink_to_third(PyObject *self, PyObject *args) {
    Py_buffer b[2];
    int width, height;
    if (!PyArg_ParseTuple(args, "y*w*ii", &b[0], &b[1], &width, &height)) return NULL;
    int fits = width > 0 && height > 0 && b[1].len == (Py_ssize_t)3 * width * height && b[0].len == 9 * b[1].len;
    if (fits) {
        Py_BEGIN_ALLOW_THREADS
        shrink_to_third(b[0].buf, b[1].buf, width, height);
        Py_END_ALLOW_THREADS
    }
    return release(b, 2, fits);
}

#define SIZES(s) &s.width, &s.height, &s.dark_px, &s.guide_px, &s.base_px

static size_t scratch_bytes(Sizes s) {
    int usable = s.width > 0 && s.height > 0 && s.dark_px > 0 && s.guide_px > 0 && s.base_px > 0;
    return usable ? two_step(NULL, NULL, s, NULL, NULL, NULL) : 0;
}

static PyObject *call_two_step_scratch(PyObject *self, PyObject *args) {
    Sizes s;
    return PyArg_ParseTuple(args, "(iiiii)", SIZES(s)) ? PyLong_FromSize_t(scratch_bytes(s)) : NULL;
}

static PyObject *call_two_step(PyObject *self, PyObject *args) {
    Py_buffer b[5];
    Sizes s;
    if (!PyArg_ParseTuple(args, "y*w*(iiiii)y*w*w*", &b[0], &b[1], SIZES(s), &b[2], &b[3], &b[4])) return NULL;
    int fits = b[0].len == (Py_ssize_t)3 * s.width * s.height && b[1].len == b[0].len &&
               b[2].len == sizeof(Parameters) && b[3].len == sizeof(Memory) && b[4].len &&
               (size_t)b[4].len == scratch_bytes(s);
    if (fits) {
        Py_BEGIN_ALLOW_THREADS
        two_step(b[0].buf, b[1].buf, s, b[2].buf, b[3].buf, b[4].buf);
        Py_END_ALLOW_THREADS
    }
    return release(b, 5, fits);
}

static PyMethodDef methods[] = {
    {"shrink_to_third", call_shrink_to_third, METH_VARARGS, "(bgr, out, out's width, out's height)"},
    {"two_step_scratch", call_two_step_scratch, METH_VARARGS, "(sizes) -> bytes of scratch"},
    {"two_step", call_two_step, METH_VARARGS, "(bgr, out, sizes, parameters, memory, scratch)"},
    {NULL, NULL, 0, NULL},
};
static struct PyModuleDef module = {PyModuleDef_HEAD_INIT, "_kernels", NULL, 0, methods};

PyMODINIT_FUNC PyInit__kernels(void) { return PyModule_Create(&module); }
