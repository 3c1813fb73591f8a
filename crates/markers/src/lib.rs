//! Markers for whyprof. Without the profiler each costs a load and a branch, and
//! the feature `disabled` compiles them out.
//!
//! ```
//! use whyprof_markers::{count, progress, span};
//!
//! for request in ["a", "bc"] {
//!     let _span = span!("handle"); // an item for `whyprof work`, until the end of the block
//!     count!("request_bytes", request.len() as u64);
//!     progress!("requests"); // progress for `whyprof causal`
//! }
//! ```

#[cfg(feature = "tracing")]
mod layer;
mod sys;

#[cfg(feature = "tracing")]
pub use layer::WorkLayer;

use std::marker::PhantomData;
use std::sync::atomic::{AtomicU32, Ordering::*};
use sys::Markers;

/// What a name is the name of, as the profiler numbers it.
#[doc(hidden)]
#[derive(Clone, Copy)]
#[repr(u32)]
pub enum Class {
    Progress = 1,
    Begin,
    End,
    Span,
    Counter,
}

/// One marker in the source. It remembers its number, which is zero if nobody listens.
#[doc(hidden)]
pub struct Site(AtomicU32);

impl Site {
    const UNASKED: u32 = u32::MAX;

    #[allow(clippy::new_without_default)]
    pub const fn new() -> Self {
        Self(AtomicU32::new(Self::UNASKED))
    }

    #[inline(always)]
    fn find(&self, class: Class, name: &str) -> Option<(&'static Markers, u32)> {
        let number = match if sys::ENABLED { self.0.load(Acquire) } else { 0 } {
            0 => return None,
            Self::UNASKED => self.ask(class, name),
            number => number,
        };
        Some((Markers::found().filter(|_| number != 0)?, number))
    }

    #[cold]
    fn ask(&self, class: Class, name: &str) -> u32 {
        let number = Markers::get().map_or(0, |markers| markers.number(class, name));
        self.0.store(number, Release);
        number
    }

    #[inline(always)]
    pub fn visit(&self, class: Class, name: &str) {
        if let Some((markers, number)) = self.find(class, name) {
            (markers.visit)(number);
        }
    }

    #[inline(always)]
    pub fn span(&self, name: &str) -> Span {
        Span::begin(self.find(Class::Span, name))
    }

    #[inline(always)]
    pub fn add(&self, name: &str, amount: u64) {
        if let Some((markers, number)) = self.find(Class::Counter, name) {
            (markers.add)(number, amount);
        }
    }
}

/// A work item, which ends when this is dropped. It belongs to its thread, so it is not held across an `await`.
#[must_use = "the span ends when this is dropped: bind it with `let _span = ...`"]
pub struct Span {
    token: u64,
    thread: PhantomData<*const ()>,
}

impl Span {
    #[inline(always)]
    fn begin(kind: Option<(&Markers, u32)>) -> Self {
        Self { token: kind.map_or(0, |(markers, number)| (markers.begin)(number)), thread: PhantomData }
    }

    /// Begins a span whose name is known only at run time. [`span!`] is cheaper, since this hashes the name.
    #[inline]
    pub fn named(name: &str) -> Self {
        let kind = Markers::get().map(|markers| (markers, markers.number(Class::Span, name)));
        Self::begin(kind.filter(|&(_, number)| number != 0))
    }

    /// Begins a span that is named after a type, with its path and generic arguments.
    #[inline]
    pub fn of<T: ?Sized>() -> Self {
        Self::named(std::any::type_name::<T>())
    }
}

impl Drop for Span {
    #[inline(always)]
    fn drop(&mut self) {
        if self.token != 0
            && let Some(markers) = Markers::found()
        {
            (markers.end)(self.token);
        }
    }
}

/// Starts to measure, in every thread and process. The first call discards the work items so far, as a warm-up.
pub fn start() {
    Markers::get().inspect(|markers| (markers.measure)(1));
}

/// Stops measuring until the next [`start`].
pub fn stop() {
    Markers::get().inspect(|markers| (markers.measure)(0));
}

#[doc(hidden)]
#[macro_export]
macro_rules! site {
    () => {{
        static SITE: $crate::Site = $crate::Site::new();
        &SITE
    }};
}

/// Says that a unit of work is done. Without a name, it is called `FILE:LINE`.
#[macro_export]
macro_rules! progress {
    () => {
        $crate::progress!(concat!(file!(), ":", line!()))
    };
    ($name:expr) => {
        $crate::site!().visit($crate::Class::Progress, const { $name })
    };
}

/// Says that a request begins. Its latency lasts until the [`end!`] of the same name, on any thread.
#[macro_export]
macro_rules! begin {
    ($name:expr) => {
        $crate::site!().visit($crate::Class::Begin, const { $name })
    };
}

/// Says that a request ends. See [`begin!`].
#[macro_export]
macro_rules! end {
    ($name:expr) => {
        $crate::site!().visit($crate::Class::End, const { $name })
    };
}

/// Begins a [`Span`]. The name is a constant, and the same in every instance of a generic function.
#[macro_export]
macro_rules! span {
    ($name:expr) => {
        $crate::site!().span(const { $name })
    };
}

/// Adds a `u64` to a counter of your own. Each work item is credited with what its thread adds while it is open.
#[macro_export]
macro_rules! count {
    ($name:expr, $amount:expr) => {
        $crate::site!().add(const { $name }, $amount)
    };
}
