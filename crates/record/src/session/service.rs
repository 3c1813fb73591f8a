//! The thread that answers the agents' questions. Any of the question may be garbage.

use super::modules::{ModuleKind, Preparer};
use super::{AGENT, State, locked};
use crate::sys;
use anyhow::{Context, Result};
use binary::Elf;
use layout::Stage;
use layout::channel::{ANSWERED, ASKED, Channel, FREE, Mailbox, PHASE, Question};
use profile::causal::PointKind;
use rustix::process::{getegid, geteuid};
use rustix::thread::futex;
use std::collections::HashMap;
use std::ffi::OsStr;
use std::fs::Metadata;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering::*;
use std::time::{Duration, Instant};

/// A mailbox that stays as it is for this long belongs to a process that died.
const ABANDONED: Duration = Duration::from_secs(20);

pub fn ring(channel: &Channel) {
    channel.doorbell.fetch_add(1, Release);
    let _ = futex::wake(&channel.doorbell, futex::Flags::empty(), 1);
}

/// A question, copied out of its mailbox.
struct Request {
    pid: u32,
    user: u32,
    group: u32,
    numbers: [u64; 3],
    text: Vec<u8>,
}

impl Request {
    fn path(&self) -> PathBuf {
        self.paths().next().unwrap_or(Path::new("")).into()
    }

    fn paths(&self) -> impl Iterator<Item = &Path> {
        self.text.split(|&byte| byte == 0).map(|path| Path::new(OsStr::from_bytes(path)))
    }

    /// The name that the program knows the file by, as `redis-server`. The file's own stands if it only adds to that,
    /// as `python3.11` does.
    fn name(&self) -> String {
        let names = self.paths().filter(|path| !path.starts_with("/proc") && !path.starts_with("/dev/fd"));
        let names = names.map(|path| path.file_name().unwrap_or_default().to_string_lossy());
        names.reduce(|own, alias| if own.contains(&*alias) { own } else { alias }).unwrap_or_default().into()
    }

    /// A path by which this process can open the very file that the agent has open. The agent's own path fails
    /// for a file that was deleted, lives in memory or lies in a chroot.
    fn file(&self) -> Result<(PathBuf, Metadata)> {
        let [descriptor, device, inode] = self.numbers;
        let same = |path: PathBuf| {
            let found = path.metadata().ok().filter(|found| (found.dev(), found.ino()) == (device, inode))?;
            Some((path, found))
        };
        same(self.path())
            .or_else(|| same(format!("/proc/{}/fd/{descriptor}", self.pid).into()))
            .context("whyprof cannot open it")
    }

    /// The group to admit to shared memory, if the asker has changed its credentials.
    fn guest_group(&self) -> Option<u32> {
        ((self.user, self.group) != (geteuid().as_raw(), getegid().as_raw())).then_some(self.group)
    }
}

pub struct Service {
    state: Arc<State>,
    preparer: Preparer,
    /// Answers about modules, by the question for those without a file, or else by device, inode, size and age.
    known: HashMap<[i64; 5], u64>,
}

impl Service {
    pub fn new(state: Arc<State>, preparer: Preparer) -> Self {
        Self { state, preparer, known: HashMap::new() }
    }

    pub fn run(mut self) {
        rewrite::warm_up();
        let state = self.state.clone();
        let channel = &state.shared().channel;
        let mut last_change = channel.boxes.each_ref().map(|_| (FREE, Instant::now()));
        loop {
            let rung = channel.doorbell.load(Acquire);
            if state.closing.load(Relaxed) {
                return;
            }
            for (mailbox, (was, since)) in channel.boxes.iter().zip(&mut last_change) {
                let now = mailbox.state.load(Acquire);
                if now & PHASE == ASKED {
                    mailbox.answer.store(self.answer(mailbox), Relaxed);
                    let _ = mailbox.state.compare_exchange(now, now & !PHASE | ANSWERED, Release, Relaxed);
                    let _ = futex::wake(&mailbox.state, futex::Flags::empty(), 1);
                } else if now != *was {
                    (*was, *since) = (now, Instant::now());
                } else if now != FREE && since.elapsed() > ABANDONED {
                    let _ = mailbox.state.compare_exchange(now, FREE, Relaxed, Relaxed);
                }
            }
            let _ = futex::wait(
                &channel.doorbell,
                futex::Flags::empty(),
                rung,
                Some(&futex::Timespec { tv_sec: 1, tv_nsec: 0 }),
            );
        }
    }

    fn answer(&mut self, mailbox: &Mailbox) -> u64 {
        let Some(question) = Question::from_number(mailbox.question.load(Relaxed)) else { return 0 };
        let request = Request {
            pid: mailbox.pid.load(Relaxed),
            user: mailbox.user.load(Relaxed),
            group: mailbox.group.load(Relaxed),
            numbers: mailbox.numbers.each_ref().map(|number| number.load(Relaxed)),
            text: mailbox
                .text
                .iter()
                .take(mailbox.text_length.load(Relaxed) as usize)
                .map(|byte| byte.load(Relaxed))
                .collect(),
        };
        // A fault in analysing one file must not leave the program waiting.
        let answer = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| self.decide(question, &request)));
        answer.unwrap_or_else(|_| Err(anyhow::anyhow!("whyprof failed on it"))).unwrap_or_else(|why| {
            let subject = if request.text.is_empty() { "A part of the program".into() } else { request.path() };
            self.state.note(format!("{} was not profiled: {why:#}.", subject.display()));
            0
        })
    }

    fn decide(&mut self, question: Question, request: &Request) -> Result<u64> {
        let state = &self.state;
        match question {
            Question::Executable => self.file_module(ModuleKind::Executable, request),
            Question::Library => self.file_module(ModuleKind::Library, request),
            Question::Loader => self.file_module(ModuleKind::Loader, request),
            Question::Vdso => self.provided_module(question, "[vdso]", || sys::exec::vdso().unwrap_or_default()),
            Question::Agent => {
                state.arrivals.fetch_add(1, Relaxed);
                *locked(&state.awaited) = None;
                self.provided_module(question, "[whyprof]", || AGENT.into())
            }
            Question::NotInstalled => {
                let name = state.module(request.numbers[0] as u32).context("its number is unknown")?.name();
                let why = std::io::Error::from_raw_os_error(request.numbers[1] as i32);
                state.note(format!("{name} could not be instrumented, so what happens in it is not seen: {why}."));
                Ok(0)
            }
            Question::Fill => {
                self.preparer.fill(request.numbers[0] as u32);
                Ok(1)
            }
            Question::Exec => match binary::inspect_for(&request.file()?.0, request.user, request.group) {
                Ok(_) => {
                    if let Some(group) = request.guest_group() {
                        state.published.admit(group);
                        state.shared.admit(group);
                    }
                    *locked(&state.awaited) = Some(Instant::now());
                    Ok(1)
                }
                Err(unfit) if unfit.runs() => Err(unfit.into()),
                Err(_) => Ok(0),
            },
            Question::NotHandedOn => anyhow::bail!(
                "it was started where whyprof's agent cannot follow: without /proc, in another IPC namespace, \
                 with effective ids that are not its real ones, or under a low `ulimit -v`, `ulimit -n` or `ulimit -f`"
            ),
            Question::NoLibc => {
                state.arrivals.fetch_add(1, Relaxed);
                anyhow::bail!("it does not use glibc, which whyprof's agent needs")
            }
            Question::Confined => {
                let name = Some(request.name()).filter(|name| !name.is_empty()).unwrap_or("A process".into());
                state.note(format!(
                    "{name} entered a seccomp sandbox that may forbid what whyprof does. From then on it was not \
                     sampled or timed, and its new threads, children and libraries may be missing from the counts. \
                     Turn its sandbox off to see everything."
                ));
                state.perf_closures.request(|| {
                    state.published().sampling.load(Relaxed) != 0 && state.published().stage() == Stage::Measuring
                });
                Ok(1)
            }
            Question::ProgressPoint => {
                let kind = PointKind::from_coz(request.numbers[0] as i32)
                    .context("it is a progress point of an unknown kind")?;
                let counter = state.point(kind, &String::from_utf8_lossy(&request.text));
                Ok(u64::from(
                    counter.with_context(|| format!("there are more than {} progress points", layout::COUNTERS))?,
                ) + 1)
            }
            Question::NoPathMemory => {
                state.note(
                    "A thread could not reserve 6 GiB of address space, so its paths are missing or miscounted. \
                     Raise `ulimit -v` (`ulimit -l` after mlockall), or set the sysctl vm.overcommit_memory to 0."
                        .into(),
                );
                Ok(0)
            }
            Question::NoTimer | Question::NoThreadMemory => {
                let why = std::io::Error::from_raw_os_error(request.numbers[0] as i32);
                let (lack, limits) = match question {
                    Question::NoTimer => ("timer", "Each takes one of the pending signals that `ulimit -i` allows"),
                    _ => {
                        ("memory", "Check `ulimit -v`, `ulimit -l` and the sysctls kernel.shmmni and vm.max_map_count")
                    }
                };
                state.note(format!("Some threads got no {lack}, so what they did is missing: {why}. {limits}."));
                Ok(0)
            }
            Question::WorkName => {
                let name = String::from_utf8_lossy(&request.text);
                state.work_names().marker(request.numbers[0], &name, &state.published().work)
            }
            Question::ThreadCounters => {
                let launcher = Some(request.numbers[0] as u32).filter(|&number| state.launchers().has(number));
                Ok(state.counters.give(request.pid, request.guest_group(), launcher).map_or(0, |id| id as u64 + 1))
            }
        }
    }

    fn file_module(&mut self, kind: ModuleKind, request: &Request) -> Result<u64> {
        let (openable, found) = request.file()?;
        let identity = [found.dev() as i64, found.ino() as i64, found.size() as i64, found.mtime(), found.mtime_nsec()];
        self.module(identity, kind, (&request.path(), request.name()), || Elf::open(&openable))
    }

    fn provided_module(&mut self, question: Question, name: &str, image: impl Fn() -> Vec<u8>) -> Result<u64> {
        let (identity, path) = ([question as i64, 0, 0, 0, 0], Path::new(name));
        self.module(identity, ModuleKind::Provided, (path, name.into()), || Elf::from_bytes(path, image()))
    }

    fn module(
        &mut self,
        identity: [i64; 5],
        kind: ModuleKind,
        (path, name): (&Path, String),
        open: impl Fn() -> Result<Elf, binary::Error>,
    ) -> Result<u64> {
        if let Some(&answer) = self.known.get(&identity) {
            return Ok(answer);
        }
        // A failure is remembered as a no.
        self.known.insert(identity, 0);
        let began = Instant::now();
        let answer = self.preparer.prepare(&self.state, kind, path, name, open()?)?.to_bits();
        self.state.preparing_ns.fetch_add(began.elapsed().as_nanos() as u64, Relaxed);
        self.known.insert(identity, answer);
        Ok(answer)
    }
}
