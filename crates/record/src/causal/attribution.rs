//! Gives each sampled stack to the nearest line and function of the user's own code, and to the library calls below.

use super::call_names::CallNames;
use super::choice::Choice;
use super::scope::{self, Scope};
use super::targets::{Owners, TargetId, Targets};
use crate::session::{Module, ModuleKind, State};
use binary::Frame;
use layout::Location;
use profile::names::names_function;
use std::collections::HashMap;
use std::sync::Arc;

/// How strong a frame's claim on a sample is, strongest first. Among equals the innermost frame wins.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Claim {
    /// A line of the user's own, or the line or function that the user chose.
    Line,
    /// A function of the user's modules that has no lines.
    Function,
    /// Library code that was linked into the user's modules.
    Linked,
    /// Any other code.
    Foreign,
}

/// The targets at one location.
#[derive(Clone, Copy)]
struct Place {
    line: Option<TargetId>,
    function: TargetId,
    /// The function of the user's that it was inlined into.
    host: Option<TargetId>,
}

pub struct Attribution {
    scope: Scope,
    /// Per module: whether it is in scope, and the file of its `main`.
    modules: HashMap<u32, (bool, Option<String>)>,
    claims: HashMap<Location, Claim>,
    places: HashMap<Location, Option<Place>>,
    /// The library function that stands for each callee and caller at which a stack has entered a library.
    calls: HashMap<(Location, Location), Option<TargetId>>,
    call_names: CallNames,
    pub targets: Targets,
}

impl Attribution {
    pub fn new(scope: Scope, choice: Choice) -> Self {
        let (modules, claims, places, calls, call_names) = Default::default();
        Self { scope, modules, claims, places, calls, call_names, targets: Targets::new(choice) }
    }

    /// The owners of a stack, whose frames are innermost first.
    pub fn owners(&mut self, frames: &[Location], state: &State) -> Owners {
        let weakest = match (self.scope.limits_sources(), self.scope.limits_binaries()) {
            (true, _) => Claim::Line,
            (_, true) => Claim::Linked,
            _ => Claim::Foreign,
        };
        let Some((at, place)) = self.owner(frames, weakest, state) else { return Owners::default() };
        let caller =
            place.host.or_else(|| Some(self.owner(&frames[at + 1..], weakest.min(Claim::Function), state)?.1.function));
        let mut crossings = frames[..=at].windows(2).filter(|pair| pair[0].module() != pair[1].module());
        let mut next_call = |pair: &[Location]| self.call(pair[0], pair[1], state);
        let (inner, outer) = (crossings.find_map(&mut next_call), crossings.rev().find_map(&mut next_call));
        let call = outer.or(inner);
        Owners {
            line: place.line,
            function: Some(place.function),
            function_from: caller
                .filter(|&caller| caller != place.function)
                .map(|it| self.targets.called_from(place.function, it)),
            call,
            call_from: call.map(|call| self.targets.called_from(call, place.function)),
            inner_call: inner.filter(|_| inner != call),
        }
    }

    /// The index of the frame with the strongest claim, and what is there.
    fn owner(&mut self, frames: &[Location], weakest: Claim, state: &State) -> Option<(usize, Place)> {
        let mut best: Option<(Claim, usize)> = None;
        for (at, &location) in frames.iter().enumerate() {
            let claim = self.claims.get(&location).copied().unwrap_or_else(|| {
                let claim = state.module(location.module()).and_then(|module| self.own_frames(&module, location));
                *self.claims.entry(location).or_insert(claim.map_or(Claim::Foreign, |(claim, _)| claim))
            });
            best = best.filter(|(strongest, _)| *strongest <= claim).or(Some((claim, at)));
            if claim == Claim::Line {
                break;
            }
        }
        let (_, at) = best.filter(|(claim, _)| *claim <= weakest)?;
        let place = self.places.get(&frames[at]).copied().unwrap_or_else(|| {
            let place = state.module(frames[at].module()).and_then(|module| self.enter(&module, frames[at]));
            *self.places.entry(frames[at]).or_insert(place)
        });
        Some((at, place?))
    }

    /// The frames at `location` that have its claim, innermost first, if the module is the user's.
    /// A line that is not the user's is left out.
    fn own_frames(&mut self, module: &Module, location: Location) -> Option<(Claim, Vec<Frame>)> {
        let (in_scope, main_file) = self.modules.entry(module.number).or_insert_with(|| {
            let in_scope = self.scope.has_module(module);
            (in_scope, in_scope.then(|| module.symbols().main_file()).flatten())
        });
        in_scope.then_some(())?;
        let mut frames = module.symbols().frames(location.address());
        let outermost = frames.last()?.clone();
        frames.retain(|frame| {
            let is_chosen = match self.targets.choice() {
                Choice::Line(chosen) => frame.line.as_ref().is_some_and(|line| chosen.is(line)),
                Choice::Function(chosen) => names_function(chosen, &frame.function),
                _ => false,
            };
            is_chosen || frame.line.as_ref().is_some_and(|line| self.scope.has_file(&line.file, main_file.as_deref()))
        });
        let may_be_users = outermost.line.is_none() && scope::may_be_users(&outermost.function);
        Some(match (frames.is_empty(), may_be_users) {
            (false, _) => (Claim::Line, frames),
            (true, true) => (Claim::Function, vec![outermost]),
            (true, false) => (Claim::Linked, vec![Frame { line: None, ..outermost }]),
        })
    }

    fn enter(&mut self, module: &Module, location: Location) -> Option<Place> {
        let foreign = || vec![Frame { function: module.symbols().called_as(location.address()), line: None }];
        let mut frames = self.own_frames(module, location).map_or_else(foreign, |(_, frames)| frames).into_iter();
        let Frame { function, line } = frames.next()?;
        let function = self.targets.function(function);
        let host = frames.next().map(|host| self.targets.function(host.function));
        Some(Place { line: line.map(|line| self.targets.line(line, function)), function, host })
    }

    fn call(&mut self, callee: Location, caller: Location, state: &State) -> Option<TargetId> {
        *self.calls.entry((callee, caller)).or_insert_with(|| {
            let module = state.module(callee.module()).filter(|module| module.kind == ModuleKind::Library)?;
            let calling = state.module(caller.module())?;
            let name =
                self.call_names.of((&module, callee.address()), (&calling, caller.address()), self.targets.choice());
            Some(self.targets.call(name, module.symbols().symbol_at(callee.address())))
        })
    }

    /// The user's modules that were sampled.
    pub fn sampled(&self, state: &State) -> impl Iterator<Item = Arc<Module>> {
        state.modules().into_iter().filter(|module| self.modules.get(&module.number).is_some_and(|it| it.0))
    }

    /// Says why there was nothing, or less than there could be, to experiment on.
    pub fn explain(&self, state: &State) {
        for module in self.sampled(state) {
            module.symbols().problems().iter().for_each(|problem| state.note(format!("{}: {problem}.", module.name())));
        }
        let is_limited = self.scope.limits_binaries() || self.scope.limits_sources();
        if self.places.is_empty() && is_limited && !self.claims.is_empty() {
            state.note(
                "No sampled code matches --binary-scope and --source-scope. In a pattern, % stands for anything."
                    .into(),
            );
        } else if let Some(lack) = self.targets.lack() {
            state.note(lack);
        }
    }
}
