//! One module per subcommand. Each `Args::run` returns the exit status.

pub mod calls;
pub mod causal;
pub mod compare;
pub mod diff;
pub mod doctor;
pub mod export;
pub mod manual;
pub mod merge;
pub mod paths;
pub mod report;
pub mod run;
pub mod work;
