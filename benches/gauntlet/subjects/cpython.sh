# shellcheck shell=bash
# CPython's tests of the language and its extension modules.
# install: python3.11 libpython3.11-testsuite
# unit: python3.11 Py_RunMain 1-100
# call: python3.11 dlopen 10-1000
# frame: _PyEval_EvalFrameDefault
# work: PyDict_* PyImport_* PyRun_* PyErr_*
run() {
  as_nobody python3.11 -m test --tempdir "$PWD" --verbose test_{array,binascii,builtin,call,class,collections,complex} \
    test_{contextlib,coroutines,ctypes,descr,dict,dis,enum,exceptions,float,format,fstring,functools,generators} \
    test_{grammar,hashlib,heapq,int,list,long,marshal,math,memoryview,operator,patma,range,re,scope,sort} \
    test_{struct,syntax,sys_settrace,tuple,types,unicode,zlib} 2>&1 | python_verdicts
}
