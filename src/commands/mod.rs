//! One module per subcommand. Each `Args::run` returns the exit status.

pub mod report;
