//! From what the user asked for, in flags or in a suite, to plans.

use super::{Contender, Figure, Invocation, Percent, Plan, Runs, Shell, Span, suite, words};
use anyhow::{Result, ensure};
use profile::compare::{Criterion, Metric, Rule};
use std::collections::BTreeMap;
use std::path::PathBuf;

/// Stands for the name of a build in a command.
const BUILD: &str = "{build}";

/// The choices that flags and suites share. `docs/compare.md` describes each under the name of its flag.
#[derive(Clone, Debug, Default)]
#[expect(missing_docs, reason = "the flags of the same names say what each means")]
pub struct Options {
    pub runs: Option<Runs>,
    pub min_runs: Option<Runs>,
    pub max_runs: Option<Runs>,
    pub budget: Option<Span>,
    pub confirm: Option<bool>,
    pub warmup: Option<usize>,
    pub setup: Option<String>,
    /// One for all sides, or one for each.
    pub prepare: Option<Vec<String>>,
    pub cleanup: Option<String>,
    pub timeout: Option<Span>,
    pub input: Option<PathBuf>,
    pub shell: Option<Shell>,
    pub ignore_failure: Option<bool>,
    pub metric: Option<Metric>,
    pub figure: Option<Figure>,
    pub higher_is_better: Option<bool>,
    pub threshold: Option<Percent>,
    pub fail_if_slower: Option<Percent>,
    pub env: BTreeMap<String, String>,
}

/// A side's name, and the command line of each of its builds.
pub(super) type Lines = (String, Vec<String>);

impl Options {
    /// These choices, and those of `weaker` where there is none.
    pub(super) fn or(&self, weaker: &Self) -> Self {
        macro_rules! merged {
            ($($field:ident)*) => {
                Self {
                    $($field: self.$field.clone().or_else(|| weaker.$field.clone()),)*
                    env: weaker.env.clone().into_iter().chain(self.env.clone()).collect(),
                }
            };
        }
        let mut merged = merged!(runs min_runs max_runs budget confirm warmup setup prepare cleanup timeout input shell
            ignore_failure metric figure higher_is_better threshold fail_if_slower);
        if self.budget.is_some() || self.min_runs.or(self.max_runs).is_some() {
            merged.runs = self.runs;
        }
        merged
    }

    pub(super) fn plan(&self, sides: Vec<Lines>) -> Result<Plan> {
        let with_env = |command| self.env.iter().fold(command, |all: Invocation, (name, value)| all.env(name, value));
        let chore =
            |line: Option<&String>| line.map(|line| words::chore(line, self.shell.as_ref()).map(with_env)).transpose();
        let measured = |line: &String| {
            let command = with_env(words::measured(line, self.shell.as_ref())?);
            Ok(self.input.iter().fold(command, Invocation::input))
        };
        if let Some(input) = self.input.as_ref().filter(|input| input.exists()) {
            let rereadable = input.is_file() || input.as_os_str() == "/dev/null";
            ensure!(rereadable, "the input {} is not a file, and every run must read it anew", input.display());
        }
        let prepare = self.prepare.as_deref().unwrap_or_default();
        ensure!(
            prepare.len() <= 1 || prepare.len() == sides.len(),
            "there are {} prepare commands for {} commands. Give one for all, or one for each",
            prepare.len(),
            sides.len()
        );
        let contenders = sides.into_iter().enumerate().map(|(side, (name, lines))| {
            let builds = lines.iter().map(measured).collect::<Result<_>>()?;
            Ok(Contender { name, builds, prepare: chore(prepare.get(side).or(prepare.first()))? })
        });
        Ok(Plan {
            criterion: self.criterion()?,
            warmup: self.warmup.unwrap_or(0),
            setup: chore(self.setup.as_ref())?,
            cleanup: chore(self.cleanup.as_ref())?,
            timeout: self.timeout.map(|span| span.0),
            figure: self.figure.clone(),
            ignore_failure: self.ignore_failure == Some(true),
            ..Plan::new(contenders.collect::<Result<_>>()?, self.rule()?)
        })
    }

    fn criterion(&self) -> Result<Criterion> {
        let usual = Criterion::default();
        let metric = self.metric.unwrap_or(if self.figure.is_some() { Metric::Figure } else { usual.metric });
        ensure!(metric != Metric::Figure || self.figure.is_some(), "to judge by a figure, give its pattern: --figure");
        let higher = self.higher_is_better == Some(true);
        ensure!(
            !higher || self.figure.is_some(),
            "only a figure can be better when higher. Give its pattern: --figure"
        );
        // A limit below the usual threshold would never be reached by what counts as the same.
        let limit = self.fail_if_slower.map(|limit| limit.0);
        let tight = limit.filter(|&limit| limit > 0.0 && limit < usual.threshold);
        let threshold = self.threshold.map(|threshold| threshold.0).or(tight).unwrap_or(usual.threshold);
        ensure!(
            limit.is_none_or(|limit| limit == 0.0 || limit >= threshold),
            "the threshold is above --fail-if-slower, so a regression could pass as the same. Lower the threshold"
        );
        Ok(Criterion { metric, higher_is_better: higher && metric == Metric::Figure, threshold, limit })
    }

    fn rule(&self) -> Result<Rule> {
        let mut rule = self.runs.map_or(Rule::until_sure(self.budget.map(|span| span.0)), |runs| Rule::fixed(runs.0));
        if rule.adaptive {
            rule.max_runs = self.max_runs.map_or(rule.max_runs, |runs| runs.0);
            rule.min_runs = self.min_runs.map_or(rule.min_runs.min(rule.max_runs), |runs| runs.0);
            ensure!(rule.min_runs <= rule.max_runs, "the least number of runs is above the greatest");
        }
        Ok(Rule { confirm: self.confirm.unwrap_or(rule.confirm), ..rule })
    }
}

/// What the command line asks for.
#[derive(Debug)]
pub struct Request {
    /// The baseline, then the candidates. With a suite they are its programs, and may be left to it.
    pub commands: Vec<String>,
    /// Names for the first so many commands.
    pub names: Vec<String>,
    /// What `{build}` stands for in a command, in turn.
    pub builds: Vec<String>,
    /// A file of benchmarks.
    pub suite: Option<PathBuf>,
    /// These override the suite's.
    pub options: Options,
}

impl Request {
    /// The benchmarks to run. All that can be checked without running anything is checked here.
    pub fn plans(&self) -> Result<Vec<Plan>> {
        ensure!(
            self.commands.len() >= 2 || (self.commands.is_empty() && self.suite.is_some()),
            "it takes two commands to compare, each in quotes: whyprof compare './old input' './new input'"
        );
        ensure!(
            self.builds.is_empty() != self.commands.iter().any(|command| command.contains(BUILD)),
            "--builds and {BUILD} go together: whyprof compare --builds 1,2,3 old-{BUILD}/app new-{BUILD}/app"
        );
        let builds = |command: &String| match command.contains(BUILD) {
            true => self.builds.iter().map(|build| command.replace(BUILD, build)).collect(),
            false => vec![command.clone()],
        };
        let sides = self.commands.iter().map(|command| (command.clone(), builds(command))).collect();
        let mut plans = match &self.suite {
            Some(path) => suite::plans(path, sides, &self.options)?,
            None => vec![self.options.plan(sides)?],
        };
        for plan in &mut plans {
            ensure!(self.names.len() <= plan.sides.len(), "there are more names than commands");
            plan.sides.iter_mut().zip(&self.names).for_each(|(side, name)| side.name = name.clone());
        }
        Ok(plans)
    }
}
