//! Has each selected module cloned, or finds its clones in the cache, and gives it room for its counters.

use super::Options;
use super::choice::Choice;
use super::lessons::Lesson;
use crate::session::{Cache, Module, ModuleKind, Prepared, State, Workshop};
use layout::FileAddress;
use layout::pacing::FIRST_PATH;
use layout::paths::COUNTER_BYTES;
use profile::paths::Paths;
use rewrite::{Pace, Selection};
use std::sync::Arc;

/// Paths are cut at merge points from which more than this many lead on.
const LIMIT: u32 = 1 << 10;
/// The limit for functions that are asked for by name, unless they are very many.
const RAISED_LIMIT: u32 = 1 << 16;
/// Timed bursts pass through libraries that were not selected, unless their files are larger than this.
const PASSING_BYTES: usize = 8 << 20;

/// A module whose paths are counted.
pub struct Instrumented {
    /// See [`Module::number`].
    pub number: u32,
    pub build_id: String,
    /// The functions that were asked for by name, if any were.
    pub named: Option<Vec<FileAddress>>,
    pub prepared: Arc<Prepared>,
    pub lesson: Option<Lesson>,
    /// The index of its first counter in a thread's memory.
    pub first: usize,
}

pub struct Rewriter {
    pub choice: Choice,
    pub modules: Vec<Arc<Instrumented>>,
    earlier: Paths,
    learns: bool,
    pub cache: Option<Cache>,
    pace: Pace,
}

impl Rewriter {
    pub fn new(options: Options) -> Self {
        let choice = Choice::new(options.modules, options.functions);
        Self {
            choice,
            modules: Vec::new(),
            earlier: options.earlier,
            learns: options.learns,
            cache: Cache::of_user(),
            pace: options.sampler.pace(),
        }
    }

    /// How many counters the modules so far have.
    pub fn counters(&self) -> usize {
        self.modules.last().map_or(FIRST_PATH, |last| last.first + last.prepared.contents.counted.counters as usize)
    }

    pub fn island(&mut self, module: &Module, workshop: &Workshop, state: &State) -> (Arc<Prepared>, u64) {
        let is_selected = self.choice.has(module);
        if is_selected && module.kind == ModuleKind::Loader {
            let name = module.name();
            state.note(format!("{name} is already running when whyprof arrives, so its paths are not counted."));
        } else if let Some(counting) = is_selected.then(|| self.selected(module, workshop, state)).flatten() {
            return counting;
        }
        // A timed burst sees calls that come from a module only if that has clones too.
        let is_small_library = module.kind == ModuleKind::Library && module.elf.data().len() <= PASSING_BYTES;
        let passes = self.pace == Pace::Timed && (module.kind == ModuleKind::Executable || is_small_library);
        let selection =
            passes.then_some(Selection { functions: Some(&[]), limit: LIMIT, earlier: &[], pace: self.pace });
        (workshop.clone_functions(selection.as_ref(), self.cache.as_ref()).into(), 0)
    }

    fn selected(&mut self, module: &Module, workshop: &Workshop, state: &State) -> Option<(Arc<Prepared>, u64)> {
        let build_id = module.elf.identity();
        let earlier = self.earlier.modules.iter().find(|earlier| earlier.build_id == build_id);
        if earlier.is_none() && !self.earlier.modules.is_empty() {
            state.note(format!(
                "The profile given to --tune is not of this build of {}, and was not used for it.",
                module.name()
            ));
        }
        let named = self.choice.functions(module);
        let limit = named.as_ref().map_or(LIMIT, |named| (RAISED_LIMIT * 64 / named.len().max(64) as u32).max(LIMIT));
        let memory = self.cache.as_ref().filter(|_| self.learns && earlier.is_none());
        let lesson = memory.map(|cache| Lesson::recall(cache, (module.content(), &named, limit)));
        let selection = Selection {
            functions: named.as_deref(),
            limit,
            earlier: earlier.map(|it| &it.functions).or(lesson.as_ref().map(|it| &it.functions)).map_or(&[], |it| it),
            pace: self.pace,
        };
        let prepared = Arc::new(workshop.clone_functions(Some(&selection), self.cache.as_ref()));
        let first = self.counters();
        if 8 * (first + prepared.contents.counted.counters as usize) > COUNTER_BYTES {
            state.note(format!("Other modules have taken the counters that {} needs. Select fewer.", module.name()));
            return None;
        }
        let number = module.number;
        self.modules.push(Instrumented { number, build_id, named, prepared: prepared.clone(), lesson, first }.into());
        Some((prepared, 8 * (first - FIRST_PATH) as u64))
    }
}
