//! `whyprof completions` and `whyprof man`

use crate::{Cli, output};
use anyhow::Result;
use clap::CommandFactory;
use clap_mangen::Man;

/// Print the script with which a shell completes whyprof's commands and flags
#[derive(clap::Args)]
#[command(after_help = "Example:\n  whyprof completions bash > ~/.local/share/bash-completion/completions/whyprof")]
pub struct Completions {
    /// The shell
    #[arg(value_enum, ignore_case = true)]
    shell: clap_complete::Shell,
}

impl Completions {
    pub fn run(self) -> Result<u8> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "whyprof", &mut script);
        output::print(&String::from_utf8(script)?).map(|()| 0)
    }
}

/// Print the manual page of whyprof, or of one command
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  whyprof man run | man -l -\n  whyprof man > ~/.local/share/man/man1/whyprof.1")]
pub struct Manual {
    /// The command
    command: Option<String>,
}

impl Manual {
    pub fn run(self) -> Result<u8> {
        let mut command = Cli::command().disable_help_subcommand(true);
        command.build();
        if let Some(name) = self.command {
            let found = command.find_subcommand(&name).cloned();
            command =
                found.ok_or_else(|| anyhow::anyhow!("there is no command {name}. `whyprof --help` lists them"))?;
        }
        let mut page = Vec::new();
        Man::new(command).render(&mut page)?;
        output::print(&String::from_utf8(page)?).map(|()| 0)
    }
}
