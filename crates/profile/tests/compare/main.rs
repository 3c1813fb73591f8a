//! The statistics of `compare`, on simulated machines where the truth is known. Every trial is seeded.
//! Run with `--nocapture` to see the rates.

mod machine;
mod rates;
mod verdicts;
