//! Makes the spans of `tracing` work items.

use crate::Span;
use crate::sys::Markers;
use std::cell::RefCell;
use tracing_core::{Subscriber, span::Id};
use tracing_subscriber::layer::{Context, Layer};
use tracing_subscriber::registry::LookupSpan;

thread_local! {
    static ENTERED: RefCell<Vec<(Id, Span)>> = const { RefCell::new(Vec::new()) };
}

/// Makes each stay in a span a work item of the span's name. A future is in its span only while it is polled, so
/// each poll is an item, and the time between polls belongs to none.
#[derive(Clone, Copy, Debug, Default)]
pub struct WorkLayer;

impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for WorkLayer {
    fn on_enter(&self, id: &Id, context: Context<'_, S>) {
        if let Some(metadata) = Markers::get().and_then(|_| context.metadata(id)) {
            let _ = ENTERED.try_with(|entered| entered.borrow_mut().push((id.clone(), Span::named(metadata.name()))));
        }
    }

    fn on_exit(&self, id: &Id, _: Context<'_, S>) {
        let _ = ENTERED.try_with(|entered| {
            let mut entered = entered.borrow_mut();
            entered.iter().rposition(|(open, _)| open == id).map(|at| entered.remove(at))
        });
    }
}
