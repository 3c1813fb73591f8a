//! One module per subcommand. Each `Args::run` returns the exit status.

pub mod compare;
pub mod report;
