# shellcheck shell=bash
# HotSpot: generated code, safepoints and null checks by SIGSEGV, stack overflow, and a child process.
# install: openjdk-17-jdk-headless
# unit: libjvm.so JVM_GC 5
# call: libjava.so JVM_GC 5
# frame: CompileBroker::compiler_thread_loop
# work: JVM_* G1CollectedHeap::* SharedRuntime::* InterpreterRuntime::* Deoptimization::*
prepare() { javac -d . "$PROGRAMS/Busy.java"; }

run() { java -XX:+UseG1GC -XX:-UsePerfData -Xmx128m -cp "$PREPARED" Busy; }
