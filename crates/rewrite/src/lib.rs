//! Turns machine code into instrumented machine code. Nothing here touches a process.
