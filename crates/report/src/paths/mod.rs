//! Which way control flowed.

mod route;
mod sampling;
mod totals;

pub use route::Subject;
pub use totals::Totals;

use crate::document::{Document, Tone};
use crate::text::Detail;
use crate::text::style::number;
use crate::text::style::percent;
use profile::paths::{Flow, Path, Paths, steps};

const ROWS: usize = 15;
const SUMMARY_ROWS: usize = 5;
/// How many of the hottest paths are shown branch by branch.
const DESCRIBED: usize = 8;

pub fn document(paths: &Paths, detail: Detail) -> Document {
    let totals = Totals::of(paths);
    let subjects: Vec<Subject> = paths.functions().map(|(module, function)| Subject { module, function }).collect();
    let mut report = Report { document: Document::default(), subjects, totals };
    report.overview(paths);
    let mut ran: Vec<(Subject, &Path)> =
        report.subjects.iter().flat_map(|&it| it.function.ran().map(move |path| (it, path))).collect();
    ran.sort_by_cached_key(|(subject, path)| std::cmp::Reverse(subject.function.weight(path) as u128));
    report.hottest("Hottest paths, by instructions", &ran, if detail == Detail::Full { ROWS } else { SUMMARY_ROWS });
    if detail == Detail::Full {
        for &(subject, path) in ran.iter().take(DESCRIBED) {
            let about = if subject.module.is_sampled() { "about " } else { "" };
            report.describe(subject, path, format!("ran {about}{} times", number(path.count as f64)));
        }
        ran.sort_by_key(|(_, path)| std::cmp::Reverse(path.count));
        report.hottest("Hottest paths, by count", &ran, ROWS);
        report.functions();
        let flows: Vec<(Subject, Flow)> = report.subjects.iter().map(|&it| (it, Flow::of(it.function))).collect();
        report.loops(&flows);
        report.correlations(&flows);
        report.never_ran();
        report.skipped(paths);
    }
    report.document
}

struct Report<'a> {
    document: Document,
    subjects: Vec<Subject<'a>>,
    totals: Totals,
}

impl Report<'_> {
    fn line(&mut self, text: String) {
        self.document.line(Tone::Neutral, text);
    }

    /// Shows the heaviest `rows`, if there are any.
    fn ranking(&mut self, heading: &str, columns: &[&str], mut rows: Vec<(f64, Vec<String>)>) {
        rows.sort_by(|a, b| b.0.total_cmp(&a.0));
        if !rows.is_empty() {
            self.document.heading(heading.into());
            self.document.table(columns, rows.into_iter().take(ROWS).map(|row| (Tone::Neutral, row.1)).collect());
        }
    }

    fn share(&self, instructions: f64) -> String {
        percent(instructions / self.totals.instructions.max(1.0))
    }

    fn overview(&mut self, paths: &Paths) {
        let Totals {
            executions,
            instructions,
            distinct,
            covering_90_percent,
            cut_share,
            edge_predicted_share,
            abandoned,
        } = self.totals;
        self.document.heading(format!(
            "Paths: {}{} runs of {} different paths",
            if paths.is_sampled() { "about " } else { "" },
            number(executions),
            number(distinct as f64)
        ));
        for module in &paths.modules {
            let ran = module.functions.iter().filter(|it| it.entries > 0 || it.ran().next().is_some()).count();
            let [selected, instrumented, ran] =
                [module.selected(), module.instrumented, ran as u64].map(|it| number(it as f64));
            let verb = if module.is_sampled() { "were seen" } else { "ran" };
            self.line(format!("{}: {instrumented} of {selected} functions instrumented, {ran} {verb}.", module.name));
        }
        sampling::remarks(paths).into_iter().for_each(|remark| self.line(remark));
        if distinct == 0 && paths.is_sampled() {
            self.line("No burst saw a path of the selected functions. Run for longer or without sampling, or name the library that does the work with --module.".into());
        } else if distinct == 0 {
            self.line("No path of the selected functions ran while it was measured. If the work is in a library, name it with --module.".into());
        } else {
            let [covering, instructions] = [covering_90_percent as f64, instructions].map(number);
            self.line(format!("The hottest {covering} hold 90% of the {instructions} instructions."));
            self.line(format!(
                "An edge profile would have put {} of the runs on the right path.",
                percent(edge_predicted_share)
            ));
        }
        if cut_share > 0.0 {
            self.line(format!(
                "{} of the runs end where a function with very many paths was cut. --function cuts later.",
                percent(cut_share)
            ));
        }
        if abandoned > 0.0 {
            self.line(format!(
                "Not counted, because a call on them had not come back (exit, longjmp, exceptions, the window's end): {}.",
                number(abandoned)
            ));
        }
    }

    fn hottest(&mut self, heading: &str, ran: &[(Subject, &Path)], rows: usize) {
        let row = |&(subject, path): &(Subject, &Path)| {
            let (share, length) =
                (self.share(subject.function.weight(path)), subject.function.length(path).to_string());
            (
                0.0,
                vec![
                    share,
                    number(path.count as f64),
                    sampling::margin(subject.module, path),
                    length,
                    subject.name(),
                    format!("#{}", path.id),
                    subject.outline(path),
                ],
            )
        };
        let columns = [">Instructions", ">Runs", ">Margin", ">Length", "Function", ">Path", "Route"];
        self.ranking(heading, &columns, ran.iter().take(rows).map(row).collect());
    }

    fn describe(&mut self, subject: Subject, path: &Path, remark: String) {
        self.document.heading(format!("{} #{} {remark}: {}", subject.name(), path.id, subject.outline(path)));
        subject.describe(path, &Flow::of(subject.function), &mut self.document);
    }

    fn functions(&mut self) {
        let row = |subject: &Subject| {
            let function = subject.function;
            let weight = function.ran().fold(0.0, |sum, path| sum + function.weight(path));
            let [entries, ran, possible] =
                [function.entries, function.ran().count() as u64, function.possible].map(|it| number(it as f64));
            let abandoned = if function.abandoned > 0 { number(function.abandoned as f64) } else { String::new() };
            (
                weight,
                vec![
                    self.share(weight),
                    entries,
                    ran,
                    possible,
                    abandoned,
                    subject.name(),
                    subject.module.name.clone(),
                ],
            )
        };
        let columns = [">Instructions", ">Entries", ">Paths run", ">Possible", ">Abandoned", "Function", "Module"];
        self.ranking("Functions", &columns, self.subjects.iter().map(row).collect());
    }

    fn loops(&mut self, flows: &[(Subject, Flow)]) {
        let mut rows = Vec::new();
        for (subject, flow) in flows {
            rows.extend(flow.loops().into_iter().map(|it| {
                let (trips, entries) = (it.trips as f64, it.entries as f64);
                let mean = if it.entries > 0 { format!("{:.1}", trips / entries) } else { String::new() };
                (trips, vec![number(trips), number(entries), mean, subject.name(), subject.place(it.test)])
            }));
        }
        self.ranking(
            "Loops, where a test at the top that ends one counts as a trip",
            &[">Trips", ">Entered", ">Trips each time", "Function", "Test"],
            rows,
        );
    }

    fn correlations(&mut self, flows: &[(Subject, Flow)]) {
        let mut rows = Vec::new();
        for (subject, flow) in flows {
            rows.extend(flow.correlations().into_iter().filter_map(|it| {
                let (block, next) = steps(it.hottest).nth(it.parting)?;
                let way = format!("{} {}", subject.place(block), subject.way(block, next, it.hottest.end)?);
                let (runs, other) = (it.hottest.count as f64, it.along_hottest_edges as f64);
                Some((
                    runs - other,
                    vec![subject.name(), format!("#{}", it.hottest.id), number(runs), number(other), way],
                ))
            }));
        }
        let columns = [
            "Function",
            ">Hottest path",
            ">Its runs",
            ">Runs along the hottest edges",
            "Where it takes the colder edge",
        ];
        self.ranking("Correlated branches, where the hottest edges lead along the wrong path", &columns, rows);
    }

    fn never_ran(&mut self) {
        let mut room = ROWS;
        for subject in self.subjects.clone().into_iter().filter(|subject| !subject.module.is_sampled()) {
            let function = subject.function;
            let listed: Vec<&Path> = function.paths.iter().filter(|path| path.count == 0).take(room).collect();
            if !listed.is_empty() {
                let never = function.possible.saturating_sub(function.ran().count() as u64);
                let [never, possible] = [never, function.possible].map(|it| number(it as f64));
                self.document.heading(format!(
                    "{never} of the {possible} paths of {} never ran. Some may be impossible",
                    subject.name()
                ));
            }
            room -= listed.len();
            listed.into_iter().for_each(|path| self.describe(subject, path, "never ran".into()));
        }
    }

    fn skipped(&mut self, paths: &Paths) {
        let skipped = paths.modules.iter().flat_map(|module| module.skipped.iter().map(move |it| (module, it)));
        let rows: Vec<_> = skipped
            .map(|(module, it)| {
                (0.0, vec![crate::text::style::shortened(&it.name, 50), module.name.clone(), it.reason.clone()])
            })
            .collect();
        let more = if rows.len() > ROWS {
            format!(": {ROWS} of {}. The JSON report lists all", rows.len())
        } else {
            String::new()
        };
        self.ranking(&format!("Functions that were left as they are{more}"), &["Function", "Module", "Why"], rows);
    }
}
