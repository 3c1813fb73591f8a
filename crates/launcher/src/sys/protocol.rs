//! What whyprof and the launcher say to each other.

/// Precedes strings that end in NUL: the program, the folder (or nothing), the input, the arguments, the environment.
#[repr(C)]
pub struct Request {
    /// The size of all the strings.
    pub bytes: usize,
    /// Their number.
    pub strings: usize,
    /// How many of them are arguments.
    pub arguments: usize,
}

/// Comes when the command has ended. If an `errno` is not zero, the fields after it mean nothing.
#[repr(C)]
pub struct Reply {
    /// From opening the input.
    pub input_errno: u64,
    /// From starting the program in its folder.
    pub exec_errno: u64,
    /// That of `wait4`, and padding.
    pub status: [i32; 2],
    /// A `timespec`.
    pub began: [u64; 2],
    /// A `timespec`.
    pub ended: [u64; 2],
    /// An `rusage`.
    pub usage: [u64; 18],
}
