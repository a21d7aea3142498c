// IREE's runtime, which is packaged only as a Python extension. Python sets it up, but a call goes straight
// to the extension's wrapper of iree_vm_invoke, and runs no Python code. Arguments: Python's executable,
// iree_binding.py, a .vmfb file, then the type of each input.
#include <Python.h>
#include <dlfcn.h>

#include <stdexcept>

#include "adapter.h"

namespace {

PyObject* check(PyObject* result) {
  if (result) return result;
  PyErr_Print();
  throw std::runtime_error("IREE raised an exception");
}

void start_python(const std::string& executable) {
  dlopen(LIBPYTHON, RTLD_NOW | RTLD_GLOBAL);  // Extensions look for its symbols in the global scope.
  PyConfig config;
  PyConfig_InitIsolatedConfig(&config);
  PyConfig_SetBytesString(&config, &config.executable, executable.c_str());
  if (PyStatus_Exception(Py_InitializeFromConfig(&config))) throw std::runtime_error("cannot start Python");
}

PyObject* memory(const Tensor& tensor) {
  return PyMemoryView_FromMemory(static_cast<char*>(tensor.data), tensor.bytes, PyBUF_WRITE);
}

// What is made here lives as long as the process, so its references are not counted.
class Iree : public Runner {
 public:
  explicit Iree(const Job& job) : outputs_(job.outputs) {
    start_python(job.arguments.at(0));
    PyObject* inputs = PyList_New(0);
    for (std::size_t i = 0; i < job.inputs.size(); ++i) {
      PyObject* shape = PyList_New(0);
      for (const int64_t size : job.inputs[i].shape) PyList_Append(shape, PyLong_FromLongLong(size));
      PyList_Append(inputs,
                    Py_BuildValue("NsN", memory(job.inputs[i]), job.arguments.at(3 + i).c_str(), shape));
    }
    PyObject* runpy = check(PyImport_ImportModule("runpy"));
    PyObject* binding = check(PyObject_CallMethod(runpy, "run_path", "s", job.arguments.at(1).c_str()));
    PyObject* bound = check(PyObject_CallFunction(PyDict_GetItemString(binding, "bind"), "siN",
                                                  job.arguments.at(2).c_str(), job.threads, inputs));
    if (!PyArg_ParseTuple(bound, "OOO", &invoke_, &arguments_, &fetch_)) check(nullptr);
  }

  void run() override { Py_DECREF(check(PyObject_Call(invoke_, arguments_, nullptr))); }

  void copy_outputs() override {
    for (std::size_t i = 0; i < outputs_.size(); ++i)
      check(PyObject_CallFunction(fetch_, "nN", i, memory(outputs_[i])));
  }

 private:
  std::vector<Tensor> outputs_;
  PyObject *invoke_ = nullptr, *arguments_ = nullptr, *fetch_ = nullptr;
};

}  // namespace

void load(const Job& job, std::unique_ptr<Runner>& runner) { runner = std::make_unique<Iree>(job); }
