//! Runs that never happened.

use rand::{RngExt, SeedableRng, rngs::StdRng};
use rand_distr::{Pareto, StandardNormal};
use std::time::Duration;
use whyprof_profile::Profile;
use whyprof_profile::compare::{Benchmark, Criterion, Failure, Metric, Referee, Rule, Sample, Schedule, Side};

/// A run takes about this long, so a budget in seconds is about five times as many blocks.
const RUN_SECONDS: f64 = 0.1;

/// What disturbs the runs, besides normal noise of 3%.
#[derive(Clone, Copy, Debug)]
pub enum Noise {
    Normal,
    /// The machine changes speed by 12% every two seconds, and also wanders.
    Drift,
    /// Delays whose variance is infinite.
    HeavyTails,
    /// Three runs in ten take half as long again.
    TwoModes,
    /// Whichever command follows another in a block finds the caches warm.
    Order,
}

pub const NOISES: [Noise; 5] = [Noise::Normal, Noise::Drift, Noise::HeavyTails, Noise::TwoModes, Noise::Order];

#[derive(Clone, Copy, Debug)]
pub struct Machine {
    pub noise: Noise,
    /// The true ratio of the candidate to the baseline.
    pub ratio: f64,
    pub builds: [usize; 2],
    /// The standard deviation of a build's own speed.
    pub between_builds: f64,
    pub sittings: usize,
    /// The standard deviation of the ratio from one sitting to the next.
    pub between_sittings: f64,
    pub family: usize,
}

impl Machine {
    pub fn new(noise: Noise, ratio: f64) -> Self {
        Self { noise, ratio, builds: [1, 1], between_builds: 0.0, sittings: 1, between_sittings: 0.0, family: 1 }
    }

    pub fn run(self, rule: Rule, seed: u64) -> Benchmark {
        let random = &mut StdRng::seed_from_u64(seed);
        let luck =
            self.builds.map(|builds| (0..builds).map(|_| factor(self.between_builds, random)).collect::<Vec<_>>());
        let mut profile = Profile::default();
        for _ in 0..self.sittings {
            let speed = [1.0, self.ratio * factor(self.between_sittings, random)];
            let (phase, mut now, mut wander) = (random.random_range(0.0..4.0), 0.0, 1.0);
            let mut referee = Referee::new(rule, Benchmark { family: self.family, ..empty(self.builds) });
            let mut schedule = Schedule::new(&self.builds);
            loop {
                let mut block = vec![timed(0.0); 2];
                for (position, (side, build)) in schedule.block(random).into_iter().enumerate() {
                    wander *= factor(0.01, random);
                    let disturbed = match self.noise {
                        Noise::Drift if (now + phase) % 4.0 < 2.0 => 1.12 * wander,
                        Noise::Drift => wander,
                        Noise::HeavyTails => 1.0 + random.sample(Pareto::new(0.02, 1.5).unwrap()),
                        Noise::TwoModes if random.random_bool(0.3) => 1.5,
                        Noise::Order if position > 0 => 0.95,
                        _ => 1.0,
                    };
                    let seconds = RUN_SECONDS * speed[side] * luck[side][build] * disturbed * factor(0.03, random);
                    now += seconds;
                    block[side] = Sample { build, ..timed(seconds * 1e9) };
                }
                if !referee.wants_more(block, Duration::from_secs_f64(now)) {
                    break;
                }
            }
            profile.merge(Profile { compare: vec![referee.finish()], ..Profile::default() });
        }
        profile.compare.remove(0)
    }
}

fn factor(deviation: f64, random: &mut StdRng) -> f64 {
    (deviation * random.sample::<f64, _>(StandardNormal)).exp()
}

pub fn timed(ns: f64) -> Sample {
    Sample { build: 0, outcome: Ok([(Metric::Wall, ns)].into()) }
}

pub fn failed(failure: Failure) -> Sample {
    Sample { build: 0, outcome: Err(failure) }
}

fn empty(builds: [usize; 2]) -> Benchmark {
    Benchmark {
        title: None,
        sides: builds.map(|builds| Side { name: String::new(), builds: vec![String::new(); builds] }).into(),
        criterion: Criterion::default(),
        family: 1,
        conditions: 0,
        sittings: Vec::new(),
    }
}

/// A sitting whose block number `n` is `block(n)`, and takes a second.
pub fn scripted(rule: Rule, criterion: Criterion, block: impl Fn(usize) -> [Sample; 2]) -> Benchmark {
    let mut referee = Referee::new(rule, Benchmark { criterion, ..empty([1, 1]) });
    (0..).find(|&n| !referee.wants_more(block(n).into(), Duration::from_secs(n as u64 + 1)));
    referee.finish()
}
