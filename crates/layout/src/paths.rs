//! The memory that clones count paths in. Each thread has its own, around a base that a segment register holds:
//!
//! | From the base | What is there |
//! | --- | --- |
//! | `-BELOW..-COUNTER_BYTES` | The [sites of calls through pointers](crate::targets), and the [state of sampling](crate::pacing) at the top |
//! | `-COUNTER_BYTES..0` | The counters, 64 bits each, shared with `record` |
//! | `0..ABOVE` | Each frame's path sum, at the low 32 bits of the address of its return address |
//!
//! A counter's address is the base, plus a 32-bit sum, plus a negative 32-bit constant. All of it is mapped, so no
//! sum, however stale, leads outside.

/// The room for the counters of all modules together.
pub const COUNTER_BYTES: usize = 1 << 30;
/// How much is mapped below the base.
pub const BELOW: usize = 1 << 31;
/// How much is mapped from the base on. The last sum may straddle 4 GiB.
pub const ABOVE: usize = (1 << 32) + 4096;
