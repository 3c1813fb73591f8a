//! The quantities that are measured of a run.

use serde::{Deserialize, Serialize};

/// What a metric's numbers count.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Unit {
    /// Time.
    Nanoseconds,
    /// Memory.
    Bytes,
    /// Events, or whatever the program printed.
    Number,
}

macro_rules! metrics {
    ($($variant:ident $key:literal $words:literal $unit:ident,)*) => {
        /// A quantity that is measured of a run. It covers the children that the command waited for.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
        pub enum Metric {
            $(#[doc = $words] #[serde(rename = $key)] $variant,)*
        }

        impl Metric {
            /// In the order of reports.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// Its name in flags, suites and JSON.
            pub fn key(self) -> &'static str {
                match self { $(Self::$variant => $key),* }
            }

            /// Its name in a sentence.
            pub fn words(self) -> &'static str {
                match self { $(Self::$variant => $words),* }
            }

            /// What its numbers count.
            pub fn unit(self) -> Unit {
                match self { $(Self::$variant => Unit::$unit),* }
            }
        }
    };
}

metrics! {
    Wall "wall" "wall time" Nanoseconds,
    Cpu "cpu" "CPU time" Nanoseconds,
    User "user" "user time" Nanoseconds,
    System "system" "system time" Nanoseconds,
    Memory "memory" "peak memory" Bytes,
    MinorFaults "minor_faults" "minor faults" Number,
    MajorFaults "major_faults" "major faults" Number,
    VoluntarySwitches "voluntary_switches" "voluntary switches" Number,
    InvoluntarySwitches "involuntary_switches" "involuntary switches" Number,
    Instructions "instructions" "instructions" Number,
    Cycles "cycles" "cycles" Number,
    CacheMisses "cache_misses" "cache misses" Number,
    BranchMisses "branch_misses" "branch misses" Number,
    Figure "figure" "printed figure" Number,
}
