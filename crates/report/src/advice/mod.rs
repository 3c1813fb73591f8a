//! What to work on, ranked, with the evidence of every mode.

mod findings;
mod owners;

pub(crate) use findings::{Finding, of as findings};

use crate::document::{Document, Tone};
use crate::text::style::{command_line, duration, last_command, number, percent, plain, shortened};
use findings::Gain;
use profile::Profile;
use profile::causal::Verdict;

const SUMMARY_FINDINGS: usize = 3;
const NAME_WIDTH: usize = 48;
/// With less running time than this, shares rest on a few dozen samples.
const SHORT_NS: f64 = 1e8;
/// Whole-run experiments need about this many runs.
const ENOUGH_RUNS: usize = 30;
/// The statuses after SIGHUP, SIGINT, SIGQUIT, SIGKILL and SIGTERM, with which a server is stopped.
const STOPPED: [u8; 5] = [129, 130, 131, 137, 143];

/// What closes `whyprof run`. The next command that it suggests has `flags` too, and may add to `output`.
pub fn summary(profile: &Profile, flags: &[String], output: Option<&str>) -> String {
    let findings = findings(profile);
    let mut text = written(profile, &findings[..findings.len().min(SUMMARY_FINDINGS)]).text() + "\n";
    text.extend(profile.notes.iter().map(|note| format!("Note: {}\n", plain(note))));
    let (aim, command) = next(profile, &findings, flags, output);
    text + &format!("Next, {aim}:\n  {}\n", plain(&command))
}

/// The section of a report.
pub(crate) fn document(profile: &Profile) -> Option<Document> {
    (!profile.stacks.is_empty()).then(|| written(profile, &findings(profile)))
}

fn written(profile: &Profile, findings: &[Finding]) -> Document {
    let mut document = Document::default();
    let cpu_ns = profile.stacks.cpu_ns();
    if findings.is_empty() {
        document
            .heading("Nothing to rank: the program ran for too short a time, only waited, or has no hot spot".into());
    } else {
        document.heading(format!("What to work on (from samples of about {} of CPU time)", duration(cpu_ns)));
    }
    for (rank, finding) in (1..).zip(findings) {
        let (name, share) = (shortened(&finding.function, NAME_WIDTH), percent(finding.cpu_share));
        let waits = finding.blocked_ns as f64 / (finding.blocked_ns as f64 + finding.cpu_ns as f64);
        let waits = if waits >= 0.01 { format!(", and waits for {} of its time", percent(waits)) } else { "".into() };
        document.line(Tone::Neutral, format!("{rank}. {name}: {share} of the CPU time{waits}"));
        evidence(finding).for_each(|(tone, line)| document.line(tone, format!("   {line}")));
    }
    // The waits of idle workers add up to any amount, so the run itself must have been idle for most of its time.
    let mostly_waits =
        |&(_, ns): &(_, u64)| ns as f64 > cpu_ns && profile.runs.iter().any(|it| it.wall_ns as f64 > 2.0 * cpu_ns);
    if let Some(((caller, callee), ns)) = owners::longest_wait(&profile.stacks).filter(mostly_waits) {
        let [caller, callee] = [caller, callee].map(|name| shortened(name, NAME_WIDTH));
        let time = duration(ns as f64);
        document
            .line(Tone::Neutral, format!("It waits more than it runs. Longest: {time} in {callee}, from {caller}."));
    }
    if !findings.is_empty() && cpu_ns < SHORT_NS {
        document.line(Tone::Neutral, "So short a run gives few samples: the shares are rough.".into());
    }
    let has_gains = findings.iter().any(|finding| finding.gain.is_some());
    if !findings.is_empty() && !has_gains {
        document
            .line(Tone::Neutral, "No gain was measured. With several threads, the hottest code may not matter.".into());
    }
    if let Some(causal) = profile.causal.as_ref().filter(|_| has_gains) {
        let rankings = causal.rankings();
        let cautions = rankings.iter().filter(|it| !it.curves.is_empty()).flat_map(crate::causal::cautions);
        cautions.for_each(|caution| document.line(Tone::Neutral, caution));
        if causal.outside_connections > 0 {
            document.line(Tone::Bad, "Load from outside bends the gains. Start the client under whyprof too.".into());
        }
    }
    document
}

fn evidence(finding: &Finding) -> impl Iterator<Item = (Tone, String)> {
    let line = finding.line.as_ref().map(|line| {
        let source = line.source.map_or(String::new(), |source| format!(": {}", shortened(source, NAME_WIDTH)));
        format!("{} of that is at {}{source}", percent(line.share), file_name(line.name))
    });
    let call = |call: &findings::Call| {
        let count = call.count.map_or(String::new(), |count| format!(", {} calls in all", number(count as f64)));
        format!("{} ({}{count})", shortened(call.function, NAME_WIDTH * 2 / 3), percent(call.share))
    };
    let [calls, inside] =
        [("In libraries", &finding.calls), ("Inside those", &finding.inside)].map(|(label, calls)| {
            (!calls.is_empty()).then(|| format!("{label}: {}", calls.iter().map(call).collect::<Vec<_>>().join(", ")))
        });
    let path = finding.path.as_ref().map(|path| {
        let host =
            if path.function == finding.function { "its".into() } else { shortened(path.function, NAME_WIDTH) + "'s" };
        let (runs, share) = (number(path.count as f64), percent(path.share));
        format!("Hottest path: {} (taken {runs}×, {share} of {host} instructions)", path.route)
    });
    let facts = [line, calls, inside, path].into_iter().flatten().map(|fact| (Tone::Neutral, fact));
    finding.gain.as_ref().map(gain).into_iter().chain(facts)
}

fn gain(Gain { target, progress, verdict, speedup, share }: &Gain) -> (Tone, String) {
    let [value, low, high] = [share.value, share.low, share.high].map(percent);
    let change = format!("Making {} {:.0}% faster", shortened(file_name(target), NAME_WIDTH), speedup * 100.0);
    let whole = if *progress == "end-to-end" { "the run".into() } else { format!("the time per \"{progress}\"") };
    match verdict {
        Verdict::Helps => (Tone::Good, format!("{change} saves {value} of {whole} ({low} to {high})")),
        Verdict::Contention => (Tone::Bad, format!("{change} slows the program: it contends. Run it less often")),
        Verdict::NoGain => (Tone::Neutral, format!("{change} gains next to nothing ({low} to {high})")),
        Verdict::TooLittleData => (Tone::Neutral, format!("{change} may or may not help ({low} to {high})")),
    }
}

/// A line without its folder. The name of a function stays whole.
fn file_name(target: &str) -> &str {
    let is_line = target.rsplit_once(':').is_some_and(|(_, line)| line.parse::<u32>().is_ok());
    target.rsplit('/').next().filter(|_| is_line).unwrap_or(target)
}

/// What is most worth finding out now, and the command for it.
fn next(profile: &Profile, findings: &[Finding], flags: &[String], output: Option<&str>) -> (&'static str, String) {
    let last = profile.runs.last();
    let command = last_command(&profile.runs).unwrap_or("COMMAND".into());
    let again = |more: &[&str]| {
        let words = ["whyprof", "run"].into_iter().chain(flags.iter().map(String::as_str)).chain(more.iter().copied());
        format!("{} -- {command}", command_line(words))
    };
    let has = |flag: &str| flags.iter().any(|it| it == flag);
    let top = findings.first();
    let library = top.filter(|top| top.cpu_share > 0.5 && !has("--binary-scope")).and_then(|top| top.calls.first());
    let has_gains = findings.iter().any(|finding| finding.gain.is_some());
    let status = last.and_then(|run| run.exit_status);
    // Whole runs cannot be timed in a window.
    let ends_by_itself =
        status.is_some_and(|status| status < 128) && (has_gains || !has("--delay") && !has("--duration"));
    let suggested = profile.causal.iter().flat_map(|causal| &causal.suggestions).next();
    if status.is_some_and(|status| (129..=192).contains(&status) && !STOPPED.contains(&status)) {
        ("see why a signal ended the program, by running it alone", command)
    } else if top.and_then(|top| top.gain.as_ref()).is_some_and(|gain| gain.verdict == Verdict::Helps) {
        ("change the first and check that it helped", command_line(["whyprof", "compare", "OLD BUILD", &command]))
    } else if let Some(call) = library.filter(|call| call.share > 0.5 && !call.module.starts_with("libc.")) {
        ("look inside the library that takes the time", again(&["--binary-scope", call.module]))
    } else if !ends_by_itself && has_gains {
        let more = ["--append"].into_iter().chain(output.into_iter().flat_map(|output| ["-o", output]));
        ("measure for longer, adding to this profile", again(&more.collect::<Vec<_>>()))
    } else if let Some(suggested) = suggested.filter(|_| !ends_by_itself) {
        ("count something that runs at a steady rate, to measure gains", again(&["--progress", &suggested.point]))
    } else if !ends_by_itself {
        ("name a function that runs once per request, to measure gains", again(&["--progress", "fn:NAME"]))
    } else {
        let runs = (2 * profile.runs.len()).max(if has_gains { 5 } else { ENOUGH_RUNS });
        ("measure more, if the command can safely be repeated", again(&["--runs", &runs.to_string()]))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use profile::Run;
    use profile::stacks::{Frame, Stack, Stacks, Time};

    #[test]
    fn a_busy_program_with_idle_workers_is_not_said_to_wait() {
        let frames = [("main", "app"), ("poll", "libc.so.6")];
        let frames = frames.map(|(function, module)| Frame { function: function.into(), module: module.into() });
        let stack = |frames, cpu_ns, blocked_ns| Stack { thread: None, frames, time: Time { cpu_ns, blocked_ns } };
        let stacks = vec![stack(vec![0], 1000, 0), stack(vec![0, 1], 0, 8000)];
        let stacks = Stacks { frames: frames.into(), threads: Vec::new(), stacks };
        let waits = |wall_ns| {
            let runs = vec![Run { command: Vec::new(), wall_ns, exit_status: Some(0), windowed: false }];
            summary(&Profile { runs, stacks: stacks.clone(), ..Profile::default() }, &[], None).contains("waits more")
        };
        assert_eq!([1100, 2500].map(waits), [false, true]);
    }
}
