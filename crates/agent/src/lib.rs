//! The part of whyprof that runs inside the profiled program.
#![no_std]
