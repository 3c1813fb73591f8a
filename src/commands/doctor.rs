//! `whyprof doctor`

use crate::output;
use anyhow::Result;
use report::text::style::{plain, table};

/// Say what this machine allows, and what each lack costs
#[derive(clap::Args)]
pub struct Args {}

impl Args {
    pub fn run(self) -> Result<u8> {
        let checks = record::doctor::examine();
        let state = |check: &record::doctor::Check| if check.lack.is_some() { "lacking" } else { "ok" };
        let rows = checks.iter().map(|check| vec![check.subject.into(), state(check).into(), check.found.clone()]);
        let lacks =
            checks.iter().filter_map(|check| Some(format!("\n{}: {}\n", check.subject, plain(check.lack.as_ref()?))));
        output::print(&(table(&["Check", "State", "Found"], rows) + &lacks.collect::<String>()))?;
        Ok(if checks.iter().any(|check| check.fatal) { crate::FAILURE } else { 0 })
    }
}
