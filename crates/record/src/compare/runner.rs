//! One run of one command.

use super::counters::Counters;
use super::figure::Search;
use super::{Figure, Invocation, Manner, Plan};
use crate::sys::launcher::{Exit, Image, Launcher, Output, Refusal};
use crate::{command, interrupt};
use anyhow::{Context, Result, bail, ensure};
use profile::compare::{Failure, Metric, Readings};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, Signal, kill_process};
use std::ffi::CStr;
use std::fs;
use std::io::{self, Read, Write};
use std::time::{Duration, Instant};

/// How long a signal can go unnoticed if it comes just before a wait.
const NAP: Duration = Duration::from_millis(500);
/// How long a command has to tidy up before it is killed.
const GRACE: Duration = Duration::from_millis(500);

/// An invocation whose program was found.
pub(super) struct Ready<'a> {
    invocation: &'a Invocation,
    image: Image,
}

impl<'a> Ready<'a> {
    pub fn new(invocation: &'a Invocation) -> Result<Self> {
        Ok(Self { invocation, image: invocation.image()? })
    }
}

/// Runs the commands of one plan, one at a time.
pub(super) struct Runner<'a> {
    pub plan: &'a Plan,
    pub manner: Manner,
    counters: Counters,
    measured: Launcher,
    /// Chores have a launcher of their own, so that a server that one starts is neither counted nor ended with a run.
    chores: Option<Launcher>,
}

impl<'a> Runner<'a> {
    pub fn new(plan: &'a Plan, manner: Manner) -> Result<Self> {
        let measured = spawn(manner, plan.figure.is_some())?;
        let counters = if manner.counters { Counters::open(measured.pid()) } else { Counters::default() };
        ensure!(
            !counters.lacks(plan.criterion.metric),
            "there is no hardware counter for {}: most virtual machines and containers have none, and \
             kernel.perf_event_paranoid above 2 forbids them. --metric cpu comes nearest",
            plan.criterion.metric.words()
        );
        Ok(Self { plan, manner, counters, measured, chores: None })
    }

    /// Runs the command that `flag` gave. It must succeed, unless a signal ends it.
    /// One that starts after a signal, as the clean-up may, runs to its end.
    pub fn chore(&mut self, flag: &str, chore: &Ready) -> Result<()> {
        let launcher = self.chores.take().map_or_else(|| spawn(self.manner, false), Ok)?;
        let launcher = self.chores.insert(launcher);
        let heeds_signals = !interrupt::requested();
        launcher.start(&chore.image, None)?;
        wait(launcher, || (!heeds_signals || !interrupt::requested()).then_some(NAP), &mut |_| {})?;
        let status = command::exit_status(finish(launcher, chore)?.status);
        if status != 0 && !(heeds_signals && interrupt::requested()) {
            let advice = if self.manner.show_output { "" } else { ". See what it says with --show-output" };
            bail!("the {flag} command `{}` failed with status {status}{advice}", chore.invocation.line);
        }
        Ok(())
    }

    /// Measures one run, with `padding` in its environment. After a signal the result means nothing.
    pub fn measure(&mut self, command: &Ready, padding: Option<&CStr>) -> Result<Result<Readings, Failure>> {
        let plan = self.plan;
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

fn spawn(manner: Manner, captures: bool) -> Result<Launcher> {
    let unread = if manner.show_output { Output::Inherit } else { Output::Discard };
    Launcher::spawn(if captures { Output::Capture } else { unread })
        .context("cannot start the process that starts the commands. It needs /proc, and vm.memfd_noexec at 0")
}

fn readings(Exit { wall_ns, usage, .. }: &Exit) -> impl Iterator<Item = (Metric, f64)> {
    let [user, system] = [usage.ru_utime, usage.ru_stime].map(|time| (time.tv_sec * 1_000_000 + time.tv_usec) * 1000);
    let readings = [
        (Metric::Wall, *wall_ns as i64),
        (Metric::Cpu, user + system),
        (Metric::User, user),
        (Metric::System, system),
        (Metric::Memory, usage.ru_maxrss * 1024),
        (Metric::MinorFaults, usage.ru_minflt),
        (Metric::MajorFaults, usage.ru_majflt),
        (Metric::VoluntarySwitches, usage.ru_nvcsw),
        (Metric::InvoluntarySwitches, usage.ru_nivcsw),
    ];
    readings.into_iter().map(|(metric, value)| (metric, value as f64))
}

/// Passes output to `read` until the command ends, and says whether it did so by itself.
/// `patience` gives the time for which to go on waiting. When there is none, all that the launcher started is ended.
fn wait(launcher: &Launcher, patience: impl Fn() -> Option<Duration>, read: &mut dyn FnMut(&[u8])) -> Result<bool> {
    while let Some(left) = patience() {
        if watch(launcher, left.min(NAP), read)? {
            return Ok(true);
        }
    }
    // What the terminal sent has reached the command already.
    let signal = if interrupt::requested() { interrupt::take_unshared() } else { Some(libc::SIGTERM) };
    if let Some(signal) = signal.and_then(Signal::from_named_raw) {
        signal_children(launcher.pid(), signal);
    }
    let asked = Instant::now();
    while let Some(left) = GRACE.checked_sub(asked.elapsed())
        && !watch(launcher, left, read)?
    {}
    end_descendants(launcher.pid());
    // The next command's figure must not come from this one's last words.
    watch(launcher, Duration::ZERO, read)?;
    Ok(false)
}

/// Waits for output or the command's end, but no longer than `limit`. Says whether it has ended.
fn watch(launcher: &Launcher, limit: Duration, read: &mut dyn FnMut(&[u8])) -> Result<bool> {
    let mut watched =
        [PollFd::from_borrowed_fd(launcher.ended(), PollFlags::IN), PollFd::new(launcher.captured(), PollFlags::IN)];
    match poll(&mut watched, Some(&Timespec::try_from(limit)?)) {
        Err(rustix::io::Errno::INTR) => return Ok(false),
        polled => polled?,
    };
    let [ended, wrote] = watched.map(|watched| !watched.revents().is_empty());
    if wrote {
        // The end is polled first, so all that the command wrote is in the pipe by then, and a pipe holds no more.
        let mut output = Vec::new();
        let _ = launcher.captured().take(1 << 20).read_to_end(&mut output);
        read(&output);
    }
    Ok(ended)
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
    while signal_children(launcher, Signal::KILL) > 0 && began.elapsed() < Duration::from_secs(2) {
        std::thread::sleep(Duration::from_millis(1));
    }
}

/// Returns how many of them were alive.
fn signal_children(parent: Pid, signal: Signal) -> usize {
    let children = fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(|entry| {
        let pid = Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)?;
        let stat = fs::read(entry.path().join("stat")).ok()?;
        let stat = String::from_utf8_lossy(&stat);
        let mut fields = stat.rsplit_once(") ")?.1.split(' ');
        let (state, its_parent) = (fields.next()?, fields.next()?);
        (its_parent.parse() == Ok(parent.as_raw_pid())).then_some((pid, state != "Z"))
    });
    // A zombie is signalled too, since it may be a main thread that left others running.
    children.filter(|&(pid, alive)| kill_process(pid, signal).is_ok() && alive).count()
}
