//! One benchmark, from its set-up to its clean-up.

use super::runner::{Ready, Runner};
use super::variation::{Reloader, Turns, padding};
use super::{Contender, Figure, Invocation, Plan, Stage};
use crate::interrupt;
use anyhow::{Result, ensure};
use profile::Profile;
use profile::compare::{Benchmark, Referee, Sample, Side};
use rand::seq::SliceRandom;
use std::fs::File;
use std::hash::Hash;
use std::io::Read;
use std::path::PathBuf;
use std::time::Instant;

/// Is told the stage, and how much of this benchmark is done.
type Tell<'a> = &'a mut dyn FnMut(Stage, f64);

/// Runs `plan`, one of a `family` of comparisons, and adds every whole block to `profile`.
pub(super) fn hold(plan: &Plan, family: usize, runner: &mut Runner, profile: &mut Profile, tell: Tell) -> Result<()> {
    let metric = plan.criterion.metric;
    ensure!(
        !runner.counters.lacks(metric),
        "there is no hardware counter for {}: most virtual machines and containers have none, and \
         kernel.perf_event_paranoid above 2 forbids them. --metric cpu comes nearest",
        metric.words()
    );
    tell(Stage::Preparing, 0.0);
    let measured = once(runner, "setup", plan.setup.as_ref()).and_then(|()| {
        if interrupt::requested() {
            return Ok(());
        }
        let entrants = plan.sides.iter().map(|side| Entrant::new(plan, side, runner)).collect::<Result<_>>()?;
        let mut referee = Referee::new(plan.rule, describe(plan, family));
        let measured = blocks(plan, entrants, runner, &mut referee, tell);
        let benchmark = Benchmark { memory_floor_bytes: runner.memory_floor_bytes(), ..referee.finish() };
        profile.compare.extend((benchmark.runs() > 0).then_some(benchmark));
        measured
    });
    measured.and(once(runner, "cleanup", plan.cleanup.as_ref()))
}

fn once(runner: &mut Runner, flag: &str, chore: Option<&Invocation>) -> Result<()> {
    chore.map_or(Ok(()), |chore| runner.chore(flag, &runner.ready(chore, None)?))
}

/// A side whose programs were found.
struct Entrant<'a> {
    builds: Vec<Ready<'a>>,
    prepare: Option<Ready<'a>>,
    turns: Turns,
}

impl<'a> Entrant<'a> {
    fn new(plan: &Plan, side: &'a Contender, runner: &mut Runner) -> Result<Self> {
        if side.builds.iter().any(|build| build.program().is_err()) {
            // It may be the preparation that makes the program.
            once(runner, "prepare", side.prepare.as_ref())?;
        }
        Ok(Self {
            builds: side.builds.iter().map(|build| runner.ready(build, plan.figure.as_ref())).collect::<Result<_>>()?,
            prepare: side.prepare.as_ref().map(|prepare| runner.ready(prepare, None)).transpose()?,
            turns: Turns::new(side.builds.len()),
        })
    }

    /// There is no sample after a signal, which may have cut the run short.
    fn run(&self, plan: &Plan, build: usize, padding: &[u8], runner: &mut Runner) -> Result<Option<Sample>> {
        if let Some(prepare) = self.prepare.as_ref().filter(|_| !interrupt::requested()) {
            runner.chore("prepare", prepare)?;
        }
        if interrupt::requested() {
            return Ok(None);
        }
        let outcome = runner.measure(plan, &self.builds[build], padding)?;
        Ok((!interrupt::requested()).then_some(Sample { build, outcome }))
    }
}

fn blocks(plan: &Plan, mut sides: Vec<Entrant>, runner: &mut Runner, referee: &mut Referee, tell: Tell) -> Result<()> {
    for _ in (0..plan.warmup).take_while(|_| !interrupt::requested()) {
        for side in &sides {
            for build in 0..side.builds.len() {
                side.run(plan, build, b"", runner)?;
            }
        }
    }
    let (vary, mut random) = (runner.manner.vary, rand::rng());
    let mut reloader = Reloader::new(if vary { subjects(plan).collect() } else { Vec::new() });
    let mut order: Vec<usize> = (0..sides.len()).collect();
    let began = Instant::now();
    for done in 0.. {
        let stage = if referee.confirming() { Stage::Confirming(done) } else { Stage::Measuring(done) };
        tell(stage, plan.rule.progress(done, began.elapsed()));
        reloader.reload(began.elapsed(), &mut random);
        let padding = if vary { padding(&mut random) } else { Vec::new() };
        order.shuffle(&mut random);
        let mut block = vec![None; sides.len()];
        for &side in &order {
            let build = sides[side].turns.next(&mut random);
            block[side] = sides[side].run(plan, build, &padding, runner)?;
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
        memory_floor_bytes: 0,
        sittings: Vec::new(),
    }
}
