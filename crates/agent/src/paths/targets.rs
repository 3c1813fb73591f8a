//! Records where some of the [calls through pointers](layout::targets) lead.

use crate::link::Link;
use crate::process::modules;
use crate::x86_64::paths::{load, store};
use layout::Stage;
use layout::targets::{LOT, Site, index_of};

/// Looks at a call to `target` from the clone at `caller`, whose [`Site`] is at `offset` from the thread's base.
pub fn record_target(offset: isize, caller: usize, target: usize) {
    let (mut site, mut lot) = (Site(load(offset)), load(LOT));
    let calls = site.turn(&mut lot);
    store(LOT, lot);
    store(offset, site.0);
    if let Some(link) = Link::for_counting().filter(|link| link.published.stage() == Stage::Measuring)
        && let Some((module, _)) = modules::holding(caller)
    {
        let address = if module.text().contains(&target) { target - module.bias() } else { 0 };
        link.shared.targets.add(index_of(offset), address as u32, calls);
    }
}
