//! A TOML file of benchmarks and configurations.

use super::options::Lines;
use super::{Options, Plan};
use anyhow::{Context, Result, anyhow, ensure};
use profile::compare::Title;
use serde::de::{DeserializeOwned, IntoDeserializer};
use std::collections::BTreeSet;
use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::str::FromStr;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

const LIMIT_BYTES: u64 = 1 << 20;
const MOST_BENCHMARKS: usize = 10_000;
const PROGRAM: &str = "{program}";
const ARGS: &str = "{args}";
const OPTIONS: &str = "runs, min_runs, max_runs, budget, confirm, warmup, setup, prepare, cleanup, timeout, input, \
                       shell, ignore_failure, metric, figure, higher_is_better, threshold, fail_if_slower, env";

/// What is wrong, and the offset in the file where.
struct Mistake(usize, String);

type Value<'a> = Spanned<DeValue<'a>>;

/// A plan for each benchmark in each configuration. `sides`, unless empty, and `flags` override the file.
pub(super) fn plans(path: &Path, sides: Vec<Lines>, flags: &Options) -> Result<Vec<Plan>> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(LIMIT_BYTES + 1).read_to_end(&mut bytes))
        .with_context(|| format!("cannot read the suite {}", path.display()))?;
    ensure!(bytes.len() as u64 <= LIMIT_BYTES, "{} is larger than a suite's limit of 1 MiB", path.display());
    let (text, _, garbled) = encoding_rs::UTF_8.decode(&bytes);
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let read = match text.find(char::REPLACEMENT_CHARACTER).filter(|_| garbled) {
        Some(at) => Err(Mistake(at, "this is not UTF-8. Save the file as UTF-8".into())),
        None => read(&text, sides, flags),
    };
    read.map_err(|Mistake(at, what)| {
        let before = text.bytes().take(at).filter(|&byte| byte == b'\n').count();
        let line = text.lines().nth(before).unwrap_or_default().trim();
        anyhow!("{}, line {}: {what}\n  {} | {line:.200}", path.display(), before + 1, before + 1)
    })
}

fn read(text: &str, mut sides: Vec<Lines>, flags: &Options) -> Result<Vec<Plan>, Mistake> {
    let root =
        DeTable::parse(text).map_err(|it| Mistake(it.span().map_or(0, |span| span.start), it.message().into()))?;
    let root = Section::new(0, root.into_inner(), &["baseline", "candidate", "benchmark", "configuration"])?;
    let benchmarks = root.list("benchmark", &["name", "command"])?;
    let configurations = root.list("configuration", &["name", "args"])?;
    if benchmarks.is_empty() {
        return Err(Mistake(0, "there is no [[benchmark]], with a name and a command".into()));
    }
    if benchmarks.len() * configurations.len().max(1) > MOST_BENCHMARKS {
        return Err(Mistake(0, format!("benchmarks times configurations is above the limit of {MOST_BENCHMARKS}")));
    }
    if sides.is_empty() {
        for key in ["baseline", "candidate"] {
            let missing = format!("there is no {key} = \"PROGRAM\" above the first table, nor one on the command line");
            sides.push((key.into(), strings(root.own.get(key).ok_or(Mistake(0, missing))?)?));
        }
    }
    let mut plans = Vec::new();
    for configuration in configurations.iter().map(Some).chain(configurations.is_empty().then_some(None)) {
        let args = configuration.and_then(|(_, section)| section.own.get("args")).map(parse::<String>).transpose()?;
        let shared = configuration.map_or(root.options.clone(), |(_, section)| section.options.or(&root.options));
        for (name, benchmark) in &benchmarks {
            let (at, command) = benchmark.required("command")?;
            if !command.contains(PROGRAM) {
                return Err(Mistake(
                    at,
                    format!("the command has no {PROGRAM}, so all sides would run the same thing"),
                ));
            }
            if args.as_ref().is_some_and(|args| !args.is_empty()) && !command.contains(ARGS) {
                return Err(Mistake(at, format!("the command has no {ARGS} to take a configuration's args")));
            }
            let command = command.replace(ARGS, args.as_deref().unwrap_or_default());
            let lines = |programs: &[String]| programs.iter().map(|it| command.replace(PROGRAM, it)).collect();
            let sides = sides.iter().map(|(name, programs)| (name.clone(), lines(programs))).collect();
            let plan =
                flags.or(&benchmark.options.or(&shared)).plan(sides).map_err(|it| Mistake(at, it.to_string()))?;
            let title = Title { benchmark: name.clone(), configuration: configuration.map(|(name, _)| name.clone()) };
            plans.push(Plan { title: Some(title), ..plan });
        }
    }
    Ok(plans)
}

/// A table of the file: the options that any table may set, and the keys of its own kind.
struct Section<'a> {
    at: usize,
    options: Options,
    own: DeTable<'a>,
}

impl<'a> Section<'a> {
    fn new(at: usize, table: DeTable<'a>, own_keys: &[&str]) -> Result<Self, Mistake> {
        let mut section = Self { at, options: Options::default(), own: DeTable::new() };
        for (key, value) in table {
            if own_keys.contains(&key.get_ref().as_ref()) {
                section.own.insert(key, value);
            } else if !set(&mut section.options, &key.get_ref().replace('-', "_"), &value)? {
                let what = format!("`{key}` is not a key of this table. It takes {}, {OPTIONS}", own_keys.join(", "));
                return Err(Mistake(key.span().start, what));
            }
        }
        Ok(section)
    }

    /// The string under `key`, and where it is.
    fn required(&self, key: &str) -> Result<(usize, String), Mistake> {
        let value = self.own.get(key).ok_or_else(|| Mistake(self.at, format!("this table has no {key} = \"...\"")))?;
        Ok((value.span().start, parse(value)?))
    }

    /// The tables under `[[key]]`, each with its name.
    fn list(&self, key: &str, own_keys: &[&str]) -> Result<Vec<(String, Self)>, Mistake> {
        let Some(list) = self.own.get(key) else { return Ok(Vec::new()) };
        let misshapen = || Mistake(list.span().start, format!("write each {key} under a line [[{key}]]"));
        let mut names = BTreeSet::new();
        let sections = list.get_ref().as_array().ok_or_else(misshapen)?.iter().map(|table| {
            let keys = table.get_ref().as_table().ok_or_else(misshapen)?;
            let section = Self::new(table.span().start, keys.clone(), own_keys)?;
            let (at, name) = section.required("name")?;
            match names.insert(name.clone()) {
                true => Ok((name, section)),
                false => Err(Mistake(at, format!("an earlier {key} has this name too"))),
            }
        });
        sections.collect()
    }
}

/// Says whether `key` is an option.
fn set(options: &mut Options, key: &str, value: &Value) -> Result<bool, Mistake> {
    match key {
        "runs" => options.runs = as_flag(value)?,
        "min_runs" => options.min_runs = as_flag(value)?,
        "max_runs" => options.max_runs = as_flag(value)?,
        "budget" => options.budget = as_flag(value)?,
        "confirm" => options.confirm = parse(value)?,
        "warmup" => options.warmup = parse(value)?,
        "setup" => options.setup = parse(value)?,
        "prepare" => options.prepare = Some(strings(value)?),
        "cleanup" => options.cleanup = parse(value)?,
        "timeout" => options.timeout = as_flag(value)?,
        "input" => options.input = parse(value)?,
        "shell" => options.shell = as_flag(value)?,
        "ignore_failure" => options.ignore_failure = parse(value)?,
        "metric" => options.metric = parse(value)?,
        "figure" => options.figure = as_flag(value)?,
        "higher_is_better" => options.higher_is_better = parse(value)?,
        "threshold" => options.threshold = as_flag(value)?,
        "fail_if_slower" => options.fail_if_slower = as_flag(value)?,
        "env" => options.env = parse(value)?,
        _ => return Ok(false),
    }
    Ok(true)
}

fn parse<T: DeserializeOwned>(value: &Value) -> Result<T, Mistake> {
    T::deserialize(value.clone().into_deserializer()).map_err(|error: toml::de::Error| {
        Mistake(error.span().unwrap_or(value.span()).start, error.message().replace("usize", "a whole number"))
    })
}

/// A string or a number, read as the flag of the same name reads it.
fn as_flag<T: FromStr<Err = anyhow::Error>>(value: &Value) -> Result<Option<T>, Mistake> {
    let text = match value.get_ref() {
        DeValue::Integer(_) | DeValue::Float(_) => parse::<f64>(value)?.to_string(),
        _ => parse(value)?,
    };
    text.parse().map(Some).map_err(|error: anyhow::Error| Mistake(value.span().start, error.to_string()))
}

/// One string, or a list of at least one.
fn strings(value: &Value) -> Result<Vec<String>, Mistake> {
    match value.get_ref().as_array() {
        Some(list) if list.is_empty() => Err(Mistake(value.span().start, "the list is empty".into())),
        Some(_) => parse(value),
        None => Ok(vec![parse(value)?]),
    }
}
