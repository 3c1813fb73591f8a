//! Starts the program with the agent in it, and watches it run.

use super::Session;
use super::launchers::Policy;
use crate::{command, interrupt, sys};
use anyhow::{Context, Result, bail};
use layout::{AGENT_VARIABLE, Stage};
use profile::Run;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, PidfdFlags, Signal, kill_process, pidfd_open};
use std::ffi::OsString;
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::process::Child;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

/// A command that was found, and can take the agent.
pub struct Program {
    words: Vec<OsString>,
    path: PathBuf,
    executable: PathBuf,
    launchers: Policy,
}

impl Program {
    /// Checks the command `words` without running it.
    pub fn new(words: Vec<OsString>) -> Result<Self> {
        let path = command::find(words.first().context("there is no command. Put it after --")?)?;
        match binary::inspect(&path) {
            Ok(executable) => Ok(Self { launchers: Policy::of(&words, &executable), words, path, executable }),
            Err(unfit) if unfit.runs() => bail!("cannot profile {}: {unfit}", path.display()),
            Err(unfit) => Err(command::Error::NotRunnable(path, unfit.to_string()).into()),
        }
    }

    /// Has the shells and build tools whose file names match these `globs` profiled like any other program.
    pub fn keep(&mut self, globs: &[impl AsRef<str>]) {
        self.launchers.kept.extend(globs.iter().map(|glob| wildmatch::WildMatch::new(glob.as_ref())));
    }

    /// The ELF file that the kernel will run: for a script, its interpreter.
    pub fn executable(&self) -> &Path {
        &self.executable
    }
}

/// The part of a run to measure.
#[derive(Clone, Copy, Debug, Default)]
pub struct Window {
    /// From the start of the program to the start of the window.
    pub delay: Duration,
    /// How long the window is, if it ends before the program does.
    pub duration: Option<Duration>,
}

/// A program that was started.
pub struct Running {
    state: Arc<super::State>,
    child: Child,
    /// Readable once the child has ended. Without it the end is noticed at the next look.
    ended: Option<OwnedFd>,
    /// The child has ended, and what it left running is measured on.
    follows: bool,
    window: Window,
    started: Instant,
    arrivals_before: u64,
    run: Run,
}

impl Session {
    /// Starts `program` with whyprof's own standard streams and environment.
    pub fn launch(&self, program: &Program, window: Window) -> Result<Running> {
        let entry = |name: &str, values: &[OsString]| {
            values.iter().fold(OsString::from(name), |mut entry, value| (entry.push(value), entry).1)
        };
        let own_folder =
            std::fs::read_link("/proc/self").context("cannot read /proc/self. whyprof needs /proc to be mounted")?;
        let agent = format!("/proc/{}/fd/{}:", own_folder.display(), self.image.as_raw_fd());
        let mut environment: Vec<OsString> =
            std::env::vars_os().map(|(name, value)| entry("", &[name, "=".into(), value])).collect();
        environment.push(entry("LD_PRELOAD=", &[agent.into(), std::env::var_os("LD_PRELOAD").unwrap_or_default()]));
        environment.push(format!("{AGENT_VARIABLE}{},{}", self.published.id(), self.shared.id()).into());

        self.launchers().policy = program.launchers.clone();
        interrupt::watch_for_program();
        let first_stage = if window.delay.is_zero() { Stage::Measuring } else { Stage::Waiting };
        self.published().stage.store(first_stage as u32, Relaxed);
        self.published().closes_early.store(window.duration.is_some().into(), Relaxed);
        let (arrivals_before, started) = (self.arrivals.load(Relaxed), Instant::now());
        let child = sys::exec::spawn(&program.path, &program.words, environment)
            .map_err(|error| command::Error::NotRunnable(program.path.clone(), error.to_string()))?;
        let command = program.words.iter().map(|word| word.to_string_lossy().into()).collect();
        Ok(Running {
            state: self.state.clone(),
            ended: pidfd_open(Pid::from_child(&child), PidfdFlags::empty()).ok(),
            child,
            follows: false,
            window,
            started,
            arrivals_before,
            run: Run { command, wall_ns: 0, exit_status: None, windowed: !window.delay.is_zero() },
        })
    }
}

impl Running {
    /// Waits for `time`, or less if something happens, and returns the stage that the run is in.
    /// It is over when the program has ended, the window has closed or the user has interrupted. A window that has
    /// an end also waits for the processes that the program leaves running, as a daemon's parent does.
    pub fn watch(&mut self, time: Duration) -> Stage {
        let closes = self.window.duration.map(|duration| self.window.delay.saturating_add(duration));
        let edges = [Some(self.window.delay), closes].into_iter().flatten();
        self.wait(edges.filter_map(|edge| edge.checked_sub(self.started.elapsed())).fold(time, Duration::min));
        let elapsed = self.started.elapsed();
        self.follows = self.run.exit_status.is_some() && closes.is_some() && self.state.is_in_use();
        let stage = if (self.run.exit_status.is_some() && !self.follows)
            || interrupt::requested()
            || closes.is_some_and(|closes| elapsed >= closes)
        {
            Stage::Over
        } else if elapsed < self.window.delay {
            Stage::Waiting
        } else {
            Stage::Measuring
        };
        self.run.windowed |= closes.is_some_and(|closes| elapsed >= closes) && (self.runs_on() || self.follows);
        self.state.published().stage.store(stage as u32, Relaxed);
        stage
    }

    /// Waits for the program to end, for at most `time`, and passes on a signal that was meant for it.
    fn wait(&mut self, time: Duration) {
        if !self.runs_on() && !self.follows {
            return;
        }
        let pidfd = self.ended.iter().filter(|_| self.runs_on());
        let mut ended: Vec<PollFd> = pidfd.map(|pidfd| PollFd::new(pidfd, PollFlags::IN)).collect();
        let quiet = poll(&mut ended, Timespec::try_from(time).ok().as_ref()) == Ok(0);
        self.run.wall_ns = self.started.elapsed().as_nanos() as u64;
        if !self.runs_on() {
            return;
        }
        while let Some(signal) = interrupt::take_unshared().and_then(Signal::from_named_raw) {
            let _ = kill_process(Pid::from_child(&self.child), signal);
        }
        if !quiet || self.ended.is_none() {
            self.run.exit_status = self.child.try_wait().map_or(Some(125), |status| status.map(command::exit_status));
        }
    }

    /// What is known of the run. After an interruption the program gets a moment to end.
    pub fn run(&mut self) -> Run {
        if interrupt::requested() {
            self.wait(Duration::from_millis(200));
        }
        if self.state.arrivals.load(Relaxed) == self.arrivals_before {
            self.state.note(
                "The program did not load whyprof's agent, so nothing was measured. Run `whyprof doctor`.".into(),
            );
        } else if self.run.wall_ns < self.window.delay.as_nanos() as u64 {
            let what = if interrupt::requested() { "whyprof was interrupted" } else { "The program ended" };
            self.state.note(format!("{what} before --delay had passed, so nothing was measured."));
        } else if !self.runs_on() && !self.follows && !interrupt::requested() && self.state.has_processes() {
            self.state.note("The command left processes running, which were measured only until it ended. Give --duration to measure a daemon, or keep it in the foreground.".into());
        }
        self.run.clone()
    }

    /// The run as it was at the last look.
    pub fn so_far(&self) -> Run {
        self.run.clone()
    }

    /// The process that was started.
    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    /// Whether the program had not ended at the last look.
    pub fn runs_on(&self) -> bool {
        self.run.exit_status.is_none()
    }

    /// Waits for the program to end, and says whether another run may follow.
    pub(crate) fn make_way(&mut self) -> bool {
        self.finish();
        !interrupt::requested()
    }

    /// Waits for the program to end, and returns its status.
    pub fn finish(&mut self) -> u8 {
        loop {
            match self.run.exit_status {
                Some(status) => return status,
                None => self.wait(Duration::from_millis(100)),
            }
        }
    }
}
