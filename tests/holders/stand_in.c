// Stands for PyTorch on each Python: tensors that are laid out as its own, and an allocator that
// reports as its own does. The real one is tested on one Python.
#include <Python.h>
#include <stdint.h>

typedef struct {
    int8_t kind, index;
} Device;

void report(uint64_t, int64_t, uint64_t, uint64_t,
            Device) __asm__("_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE");
void refuse(int64_t, uint64_t, uint64_t,
            Device) __asm__("_ZN3c1027reportOutOfMemoryToProfilerElmmNS_6DeviceE");

#ifdef C10
void report(uint64_t, int64_t, uint64_t, uint64_t, Device) {}
void refuse(int64_t, uint64_t, uint64_t, Device) {}
#else
typedef struct {
    PyObject head;
    uint64_t *impl;
    uint64_t impl_words[32], storage_words[8];
} Tensor;

enum { STORAGE = 2, DATA = 2, DEVICE = 5, BYTES = 6 };
static const Device GPU = {1, 0};
static uint64_t in_use, next_address = 1ull << 40;

static int traverse(PyObject *, visitproc, void *) { return 0; }

static void release(PyObject *object) {
    const uint64_t *storage = ((Tensor *)object)->storage_words;
    PyObject_GC_UnTrack(object);
    in_use -= storage[BYTES];
    PyThreadState *thread = PyEval_SaveThread();
    report(storage[DATA], -(int64_t)storage[BYTES], in_use, in_use, GPU);
    PyEval_RestoreThread(thread);
    Py_TYPE(object)->tp_free(object);
}

static PyObject *make(PyTypeObject *type, PyObject *arguments, PyObject *) {
    const char *card = getenv("RIG_CAPACITY_MB");
    uint64_t bytes = PyLong_AsSize_t(PyTuple_GetItem(arguments, 0)), address = next_address;
    int fits = !card || in_use + bytes <= (uint64_t)atol(card) << 20;
    PyThreadState *thread = PyEval_SaveThread();
    if (fits) {
        next_address += bytes, in_use += bytes;
        report(address, bytes, in_use, in_use, GPU);
    } else {
        refuse(bytes, in_use, in_use, GPU);
    }
    PyEval_RestoreThread(thread);
    if (!fits) return PyErr_NoMemory();

    Tensor *tensor = (Tensor *)type->tp_alloc(type, 0);
    tensor->impl = tensor->impl_words;
    tensor->impl_words[STORAGE] = (uint64_t)tensor->storage_words;
    tensor->storage_words[DATA] = address;
    tensor->storage_words[DEVICE] = GPU.kind;
    tensor->storage_words[BYTES] = bytes;
    return (PyObject *)tensor;
}

static PyTypeObject base = {
    PyVarObject_HEAD_INIT(NULL, 0).tp_name = "torch._C.TensorBase",
    .tp_basicsize = sizeof(Tensor),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_HAVE_GC,
    .tp_new = make,
    .tp_dealloc = release,
    .tp_traverse = traverse,
};

PyMODINIT_FUNC PyInit_libtorch_python(void) {
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "libtorch_python"};
    PyObject *module = PyModule_Create(&definition);
    return module && PyModule_AddType(module, &base) == 0 ? module : NULL;
}
#endif
