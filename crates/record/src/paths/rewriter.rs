//! Has each selected module cloned, or finds its clones in the cache, and gives it room for its counters.

use super::Options;
use super::cache::Cache;
use super::choice::Choice;
use super::lessons::Lesson;
use crate::session::{Module, ModuleKind, State};
use layout::FileAddress;
use layout::pacing::FIRST_PATH;
use layout::paths::COUNTER_BYTES;
use profile::paths::Paths;
use rewrite::{Builder, CountedModule, Island, Pace, Selection};
use std::hash::Hash;
use xxhash_rust::xxh3::{Xxh3, xxh3_128};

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
    /// A hash of the file.
    pub content: u128,
    /// The functions that were asked for by name, if any were.
    pub named: Option<Vec<FileAddress>>,
    pub counted: CountedModule,
    pub lesson: Option<Lesson>,
    /// The index of its first counter in a thread's memory.
    pub first: usize,
}

pub struct Rewriter {
    pub choice: Choice,
    pub modules: Vec<Instrumented>,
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
        self.modules.last().map_or(FIRST_PATH, |last| last.first + last.counted.counters as usize)
    }

    pub fn island(&mut self, module: &Module, builder: Builder, state: &State) -> Island {
        if !self.choice.has(module) {
            return self.unselected(module, builder);
        }
        if module.kind == ModuleKind::Loader {
            state.note(format!(
                "{} is already running when whyprof arrives, so its paths are not counted.",
                module.name()
            ));
            return builder.finish();
        }
        let content = xxh3_128(module.elf.data());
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
        let lesson = memory.map(|cache| Lesson::recall(cache, (content, &named, limit)));
        let selection = Selection {
            functions: named.as_deref(),
            limit,
            earlier: earlier.map(|it| &it.functions).or(lesson.as_ref().map(|it| &it.functions)).map_or(&[], |it| it),
            pace: self.pace,
        };
        let (mut island, counted) = self.cached(content, builder, &selection);

        let first = self.counters();
        if 8 * (first + counted.counters as usize) > COUNTER_BYTES {
            state.note(format!("Other modules have taken the counters that {} needs. Select fewer.", module.name()));
            return Island::default();
        }
        counted.place(&mut island.bytes, (8 * first) as i32 - COUNTER_BYTES as i32);
        self.modules.push(Instrumented { number: module.number, build_id, content, named, counted, lesson, first });
        island
    }

    /// A timed burst sees calls that come from a module only if that has clones too.
    fn unselected(&self, module: &Module, builder: Builder) -> Island {
        let is_small_library = module.kind == ModuleKind::Library && module.elf.data().len() <= PASSING_BYTES;
        if self.pace != Pace::Timed || !(module.kind == ModuleKind::Executable || is_small_library) {
            return builder.finish();
        }
        let selection = Selection { functions: Some(&[]), limit: LIMIT, earlier: &[], pace: self.pace };
        self.cached(xxh3_128(module.elf.data()), builder, &selection).0
    }

    fn cached(&self, content: u128, builder: Builder, selection: &Selection) -> (Island, CountedModule) {
        let Some(cache) = &self.cache else { return builder.finish_counting_paths(selection) };
        let mut key = Xxh3::new();
        (content, selection.functions, selection.limit, selection.pace).hash(&mut key);
        for function in selection.earlier {
            function.ran().for_each(|path| (function.address, function.possible, path.id, path.count).hash(&mut key));
        }
        cache.get(&key, rewrite::unpack).unwrap_or_else(|| {
            let (island, counted) = builder.finish_counting_paths(selection);
            // The run does as well without a cache.
            let _ = cache.put(&key, &rewrite::pack(&island, &counted));
            (island, counted)
        })
    }
}
