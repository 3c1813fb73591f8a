# shellcheck shell=bash
# CPython's tests of signals, threads, processes, descriptors and limits.
# install: python3.11 libpython3.11-testsuite
# unit: python3.11 Py_RunMain 50-1000
# call: python3.11 fork 5-1000
# frame: _PyEval_EvalFrameDefault
# work: PyOS_* PyThread_* PyEval_*
run() {
  # These mostly sleep.
  printf '%s\n' StressTest SiginterruptTest WakeupSignalTests '*_later*' >slow
  as_nobody python3.11 -m test --tempdir "$PWD" --verbose --ignorefile slow test_{faulthandler,fcntl,mmap,os,posix} \
    test_{pty,resource,signal,thread,threading,time} 2>&1 | python_verdicts
}
