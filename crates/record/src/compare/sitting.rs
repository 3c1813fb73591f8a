//! One benchmark, from its set-up to its clean-up.

use super::runner::{Ready, Runner};
use super::variation::{Reloader, padding};
use super::{Contender, Figure, Invocation, Plan, Stage};
use crate::interrupt;
use anyhow::Result;
use profile::Profile;
use profile::compare::{Benchmark, Referee, Sample, Schedule, Side};
use std::ffi::CStr;
use std::fs::File;
use std::hash::Hash;
use std::io::Read;
use std::path::PathBuf;
use std::time::Instant;

/// Is told the stage, and how much of this benchmark is done.
type Tell<'a> = &'a mut dyn FnMut(Stage, f64);

/// Carries out the runner's plan, one of a `family` of comparisons, and adds every whole block to `profile`.
pub(super) fn hold(runner: &mut Runner, family: usize, profile: &mut Profile, tell: Tell) -> Result<()> {
    let plan = runner.plan;
    tell(Stage::Preparing, 0.0);
    let measured = once(runner, "setup", plan.setup.as_ref()).and_then(|()| {
        if interrupt::requested() {
            return Ok(());
        }
        let entrants: Result<Vec<_>> = plan.sides.iter().map(|side| Entrant::new(side, runner)).collect();
        let entrants = entrants.map_err(|error| with_hint(error, plan))?;
        let mut referee = Referee::new(plan.rule, describe(plan, family));
        let measured = blocks(&entrants, runner, &mut referee, tell);
        profile.compare.extend(Some(referee.finish()).filter(|benchmark| benchmark.runs() > 0));
        measured
    });
    measured.and(once(runner, "cleanup", plan.cleanup.as_ref()))
}

/// Many commands of one word each are more likely one or two that lack their quotes.
fn with_hint(error: anyhow::Error, plan: &Plan) -> anyhow::Error {
    let unquoted = plan.sides.len() > 2 && plan.sides.iter().all(|side| !side.builds[0].line.contains(' '));
    if unquoted { error.context("each word was taken as a command, so put quotes around each command") } else { error }
}

fn once(runner: &mut Runner, flag: &str, chore: Option<&Invocation>) -> Result<()> {
    chore.map_or(Ok(()), |chore| runner.chore(flag, &Ready::new(chore)?))
}

/// A side whose programs were found.
struct Entrant<'a> {
    builds: Vec<Ready<'a>>,
    prepare: Option<Ready<'a>>,
}

impl<'a> Entrant<'a> {
    fn new(side: &'a Contender, runner: &mut Runner) -> Result<Self> {
        if side.prepare.is_some() && side.builds.iter().any(|build| build.program().is_err()) {
            // It may be the preparation that makes the program.
            once(runner, "prepare", side.prepare.as_ref())?;
        }
        Ok(Self {
            builds: side.builds.iter().map(Ready::new).collect::<Result<_>>()?,
            prepare: side.prepare.as_ref().map(Ready::new).transpose()?,
        })
    }

    /// There is no sample after a signal, which may have cut the run short.
    fn run(&self, build: usize, padding: Option<&CStr>, runner: &mut Runner) -> Result<Option<Sample>> {
        if let Some(prepare) = self.prepare.as_ref().filter(|_| !interrupt::requested()) {
            runner.chore("prepare", prepare)?;
        }
        if interrupt::requested() {
            return Ok(None);
        }
        let outcome = runner.measure(&self.builds[build], padding)?;
        Ok((!interrupt::requested()).then_some(Sample { build, outcome }))
    }
}

fn blocks(sides: &[Entrant], runner: &mut Runner, referee: &mut Referee, tell: Tell) -> Result<()> {
    let (plan, vary, mut random) = (runner.plan, runner.manner.vary, rand::rng());
    for _ in (0..plan.warmup).take_while(|_| !interrupt::requested()) {
        for side in sides {
            for build in 0..side.builds.len() {
                side.run(build, None, runner)?;
            }
        }
    }
    let mut reloader = Reloader::new(if vary { subjects(plan).collect() } else { Vec::new() });
    let mut schedule = Schedule::new(&sides.iter().map(|side| side.builds.len()).collect::<Vec<_>>());
    let began = Instant::now();
    for done in 0.. {
        let stage = if referee.confirming() { Stage::Confirming(done) } else { Stage::Measuring(done) };
        tell(stage, plan.rule.progress(done, began.elapsed()));
        reloader.reload(began.elapsed(), &mut random);
        let padding = vary.then(|| padding(&mut random));
        let mut block = vec![None; sides.len()];
        for (side, build) in schedule.block(&mut random) {
            block[side] = sides[side].run(build, padding.as_deref(), runner)?;
        }
        let whole: Option<Vec<Sample>> = block.into_iter().collect();
        if !whole.is_some_and(|block| referee.wants_more(block, began.elapsed())) {
            break;
        }
    }
    Ok(())
}

fn subjects(plan: &Plan) -> impl Iterator<Item = PathBuf> {
    plan.sides.iter().flat_map(|side| &side.builds).filter_map(Invocation::subject)
}

/// The benchmark before its first run.
fn describe(plan: &Plan, family: usize) -> Benchmark {
    let mut conditions = crc32fast::Hasher::new();
    (plan.figure.as_ref().map(Figure::pattern), plan.ignore_failure, &plan.setup).hash(&mut conditions);
    plan.sides.iter().for_each(|side| (&side.builds, &side.prepare).hash(&mut conditions));
    let mut piece = vec![0; 1 << 16];
    for mut file in subjects(plan).filter_map(|path| File::open(path).ok()) {
        while let Ok(length @ 1..) = file.read(&mut piece) {
            conditions.update(&piece[..length]);
        }
    }
    let side = |side: &Contender| Side {
        name: side.name.clone(),
        builds: side.builds.iter().map(|build| build.line.clone()).collect(),
    };
    Benchmark {
        title: plan.title.clone(),
        sides: plan.sides.iter().map(side).collect(),
        criterion: plan.criterion,
        family,
        conditions: conditions.finalize(),
        sittings: Vec::new(),
    }
}
