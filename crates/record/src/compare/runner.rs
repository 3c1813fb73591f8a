//! One run of one command.

use super::counters::Counters;
use super::figure::Search;
use super::{Figure, Invocation, Manner, Plan};
use crate::sys::launcher::{Exit, Image, Launcher, Output, Refusal};
use crate::{command, interrupt};
use anyhow::{Context, Result, bail};
use profile::compare::{Failure, Metric, Readings};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, Signal, kill_process};
use std::fs;
use std::io::{self, Read, Write};
use std::time::{Duration, Instant};

/// How long a signal can go unnoticed if it comes just before a wait.
const NAP: Duration = Duration::from_millis(500);

/// An invocation whose program was found.
pub(super) struct Ready<'a> {
    invocation: &'a Invocation,
    image: Image,
}

/// Runs commands, one at a time.
pub(super) struct Runner {
    pub manner: Manner,
    pub counters: Counters,
    measured: Launcher,
    /// Chores have a launcher of their own, so that a server that one starts is neither counted nor ended with a run.
    chores: Launcher,
}

impl Runner {
    pub fn new(manner: Manner) -> Result<Self> {
        let fork = |randomise| Launcher::fork(randomise).context("cannot start a process");
        let (measured, chores) = (fork(manner.vary)?, fork(false)?);
        let counters = if manner.counters { Counters::open(measured.pid()) } else { Counters::default() };
        Ok(Self { manner, counters, measured, chores })
    }

    /// Finds the program. Its output is read if there is a `figure` to look for.
    pub fn ready<'a>(&self, invocation: &'a Invocation, figure: Option<&Figure>) -> Result<Ready<'a>> {
        let unread = if self.manner.show_output { Output::Inherit } else { Output::Discard };
        Ok(Ready { invocation, image: invocation.image(figure.map_or(unread, |_| Output::Capture))? })
    }

    /// The least peak memory that a command can show, which is the launcher's own.
    pub fn memory_floor_bytes(&self) -> u64 {
        let status = fs::read_to_string(format!("/proc/{}/status", self.measured.pid())).unwrap_or_default();
        let kib =
            status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.trim_end_matches("kB").trim().parse().ok());
        kib.unwrap_or(0) * 1024
    }

    /// Runs the command that `flag` gave. It must succeed, unless a signal ends it.
    /// One that starts after a signal, as the clean-up may, runs to its end.
    pub fn chore(&mut self, flag: &str, chore: &Ready) -> Result<()> {
        let heeds_signals = !interrupt::requested();
        self.chores.start(&chore.image, b"")?;
        wait(&self.chores, || (!heeds_signals || !interrupt::requested()).then_some(NAP), &mut |_| {})?;
        let status = command::exit_status(finish(&mut self.chores, chore)?.status);
        if status != 0 && !(heeds_signals && interrupt::requested()) {
            let advice = if self.manner.show_output { "" } else { ". See what it says with --show-output" };
            bail!("the {flag} command `{}` failed with status {status}{advice}", chore.invocation.line);
        }
        Ok(())
    }

    /// Measures one run, with `padding` in its environment. After a signal the result means nothing.
    pub fn measure(&mut self, plan: &Plan, command: &Ready, padding: &[u8]) -> Result<Result<Readings, Failure>> {
        let mut search = plan.figure.as_ref().map(Figure::search);
        let mut read = |output: &[u8]| {
            search.iter_mut().for_each(|search| search.feed(output));
            if self.manner.show_output {
                let _ = io::stdout().write_all(output);
            }
        };
        let began = Instant::now();
        let left = || plan.timeout.map_or(Some(NAP), |timeout| timeout.checked_sub(began.elapsed()));
        self.measured.start(&command.image, padding)?;
        let in_time = wait(&self.measured, || left().filter(|_| !interrupt::requested()), &mut read)?;
        let exit = finish(&mut self.measured, command)?;
        let counts = self.counters.take();
        if interrupt::requested() {
            // Ctrl-C has reached the command too, but perhaps not all that it started.
            end_descendants(self.measured.pid());
        }
        if !in_time {
            return Ok(Err(Failure::TimedOut));
        }
        if !exit.status.success() && !plan.ignore_failure {
            return Ok(Err(Failure::Status(command::exit_status(exit.status))));
        }
        let mut readings: Readings = readings(&exit).chain(counts).collect();
        if let Some(figure) = search.map(Search::finish).transpose()? {
            let Some(figure) = figure else { return Ok(Err(Failure::NoFigure)) };
            readings.insert(Metric::Figure, figure);
        }
        Ok(Ok(readings))
    }
}

fn readings(exit: &Exit) -> impl Iterator<Item = (Metric, f64)> {
    let readings = [
        (Metric::Wall, exit.wall_ns),
        (Metric::Cpu, exit.user_ns + exit.system_ns),
        (Metric::User, exit.user_ns),
        (Metric::System, exit.system_ns),
        (Metric::Memory, exit.peak_bytes),
        (Metric::MinorFaults, exit.minor_faults),
        (Metric::MajorFaults, exit.major_faults),
        (Metric::VoluntarySwitches, exit.voluntary_switches),
        (Metric::InvoluntarySwitches, exit.involuntary_switches),
    ];
    readings.into_iter().map(|(metric, value)| (metric, value as f64))
}

/// Passes output to `read` until the command ends, and says whether it did so by itself.
/// `patience` gives the time for which to go on waiting. When there is none, all that the launcher started is killed.
fn wait(launcher: &Launcher, patience: impl Fn() -> Option<Duration>, read: &mut dyn FnMut(&[u8])) -> Result<bool> {
    let mut by_itself = true;
    loop {
        let left = patience().filter(|_| by_itself);
        if left.is_none() {
            by_itself = false;
            end_descendants(launcher.pid());
        }
        let nap = Timespec::try_from(left.map_or(Duration::from_millis(10), |left| left.min(NAP)))?;
        let mut watched = [
            PollFd::from_borrowed_fd(launcher.ended(), PollFlags::IN),
            PollFd::new(launcher.captured(), PollFlags::IN),
        ];
        match poll(&mut watched, Some(&nap)) {
            Err(rustix::io::Errno::INTR) => continue,
            polled => polled?,
        };
        let [ended, wrote] = watched.map(|watched| !watched.revents().is_empty());
        if wrote {
            // The end is polled first, so all that the command wrote is in the pipe by then, and a pipe holds no more.
            let mut output = Vec::new();
            let _ = launcher.captured().take(1 << 20).read_to_end(&mut output);
            read(&output);
        }
        if ended {
            if !by_itself {
                end_descendants(launcher.pid());
            }
            return Ok(by_itself);
        }
    }
}

fn finish(launcher: &mut Launcher, command: &Ready) -> Result<Exit> {
    let invocation = command.invocation;
    match launcher.finish().context("the process that starts the commands was killed")? {
        Ok(exit) => Ok(exit),
        Err(Refusal::Input(error)) => bail!("cannot read the input {}: {error}", invocation.input_path().display()),
        Err(Refusal::Exec(error)) => {
            let why = match error.raw_os_error() {
                Some(libc::ENOEXEC) => "it is not a program for this machine. A script needs a #! line".into(),
                Some(libc::ENOENT) => "the interpreter that it names, or its folder, does not exist".into(),
                _ => error.to_string(),
            };
            Err(command::Error::NotRunnable(invocation.program()?, why).into())
        }
    }
}

/// Kills the launcher's children until it has none, since it adopts the children of each one that dies.
/// It gives up after two seconds on those that cannot die, such as one stuck in a driver.
fn end_descendants(launcher: Pid) {
    let began = Instant::now();
    while began.elapsed() < Duration::from_secs(2) {
        let processes = fs::read_dir("/proc").into_iter().flatten().flatten();
        let children = processes.filter_map(|entry| {
            let pid = Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)?;
            let stat = fs::read(entry.path().join("stat")).ok()?;
            let stat = String::from_utf8_lossy(&stat);
            let mut fields = stat.rsplit_once(") ")?.1.split(' ');
            let (state, parent) = (fields.next()?, fields.next()?);
            (parent.parse() == Ok(launcher.as_raw_pid())).then_some((pid, state != "Z"))
        });
        // A zombie is signalled too, since it may be a main thread that left others running.
        if children.filter(|&(pid, alive)| kill_process(pid, Signal::KILL).is_ok() && alive).count() == 0 {
            return;
        }
        std::thread::sleep(Duration::from_millis(1));
    }
}
