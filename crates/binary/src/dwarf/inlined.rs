//! Finds a function that lives on only inside others.

use super::DebugInfo;
use super::file::Die;
use rayon::prelude::*;

impl DebugInfo {
    /// An inlined function whose name is `wanted`, and a function that holds it.
    pub fn inlined(&self, wanted: impl Fn(&str) -> bool + Sync) -> Option<(String, String)> {
        (0..self.file.len()).into_par_iter().find_map_first(|index| {
            let unit = self.entries(index)?;
            unit.outline().functions.iter().find_map(|function| {
                let name =
                    function.inlines(unit).calls.iter().map(|call| call.callee(unit)).find(|name| wanted(name))?;
                Some((name.into(), Die { unit, offset: function.offset }.name()?))
            })
        })
    }
}
