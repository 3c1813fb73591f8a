//! BOLT's pre-aggregated profile: `B FROM TO COUNT 0` for a taken branch, and `F START END COUNT` for a stretch
//! that ran without one.

use crate::subject::{Code, Subject};
use crate::x86_64::Kind;
use crate::{Error, Export, Format, Request, word};
use profile::paths::{End, Start};
use std::collections::BTreeMap;

pub const FORMAT: Format = Format { name: "bolt", purpose: "Branch counts for llvm-bolt", make };

/// BOLT takes a branch from this address to come from outside the module.
const OUTSIDE: u64 = 0;

fn make(request: &Request) -> Result<Export, Error> {
    let subject = Subject::new(request)?;
    let mut records = Records::default();
    let (mut entries, mut called, mut pointed) = (BTreeMap::new(), BTreeMap::new(), BTreeMap::<_, Vec<_>>::new());
    for code in subject.code() {
        let code = code?;
        records.inside(&code);
        records.computed_gotos(&code);
        add(&mut entries, code.function.address, code.function.entries);
        for (from, to, count) in code.calls() {
            records.branch(from.0, to.0, count);
            add(&mut called, to.0, count);
        }
        code.indirect_calls().for_each(|(from, to, count)| pointed.entry(to.0).or_default().push((from.0, count)));
    }
    // BOLT takes a function's count from the branches into it. So estimates must fit into the entries that direct
    // calls leave, and the rest came from other modules.
    for (entry, count) in entries {
        let mut rest = count.saturating_sub(called.get(&entry).copied().unwrap_or(0));
        let callers = pointed.remove(&entry).unwrap_or_default();
        let fit = (rest as f64 / callers.iter().map(|caller| caller.1 as f64).sum::<f64>()).min(1.0);
        for (from, estimate) in callers {
            let count = ((estimate as f64 * fit) as u64).min(rest);
            records.branch(from, entry, count);
            rest -= count;
        }
        records.branch(OUTSIDE, entry, rest);
    }
    let (binary, data) = (word(subject.elf.path()), word(&request.output.with_added_extension("fdata")));
    let bolted = word(&subject.elf.path().with_added_extension("bolted"));
    let moves = subject.elf.keeps_relocations();
    let whole_functions = if moves { " -reorder-functions=cdsort -split-functions -split-all-cold" } else { "" };
    let commands = vec![
        format!("perf2bolt {binary} --pa -p {} -o {data}", word(request.output)),
        format!("llvm-bolt {binary} -data {data} -o {bolted} -reorder-blocks=ext-tsp{whole_functions}"),
    ];
    let mut export = subject.export(records.0.into(), commands);
    let remedy = "BOLT can only reorder code within each function. To gain more, link with -Wl,--emit-relocs.";
    export.notes.extend((!moves).then(|| remedy.into()));
    Ok(export)
}

fn add<K: Ord>(totals: &mut BTreeMap<K, u64>, key: K, count: u64) {
    let total = totals.entry(key).or_default();
    *total = total.saturating_add(count);
}

#[derive(Default)]
struct Records(String);

impl Records {
    fn branch(&mut self, from: u64, to: u64, count: u64) {
        self.0.extend((count > 0).then(|| format!("B {from:x} {to:x} {count} 0\n")));
    }

    fn stretch(&mut self, start: u64, end: u64, count: u64) {
        self.0.extend((count > 0 && start < end).then(|| format!("F {start:x} {end:x} {count}\n")));
    }

    fn inside(&mut self, code: &Code) {
        let blocks = &code.function.blocks;
        // BOLT ends a block at a call that may throw, so it needs the stretches inside ours too.
        for (block, &count) in blocks.iter().zip(&code.flow.blocks) {
            self.stretch(block.address, block.last, count);
        }
        for (&(from, to), &count) in &code.flow.edges {
            let (last, to) = (code.last(from as usize), blocks[to as usize].address);
            match last.kind {
                Kind::Jump(_) | Kind::Leaves => self.branch(last.address.0, to, count),
                Kind::ConditionalJump(target) if target.0 == to => self.branch(last.address.0, to, count),
                _ => self.stretch(last.address.0, to, count),
            }
        }
        for path in code.function.ran().filter(|path| path.start == Start::Resumed) {
            let resumed = path.blocks[0] as usize;
            if let Some(call) = resumed.checked_sub(1) {
                self.stretch(blocks[call].last, blocks[resumed].address, path.count);
            }
        }
    }

    /// A path ends at a computed goto, so the totals of each goto and each label are known but their pairs are not.
    /// They are paired in proportion, which keeps both totals.
    fn computed_gotos(&mut self, code: &Code) {
        let (mut gotos, mut labels) = (BTreeMap::new(), BTreeMap::new());
        let block = |index: u32| &code.function.blocks[index as usize];
        for path in code.function.ran() {
            if path.end == End::Dispatch {
                add(&mut gotos, block(path.blocks[path.blocks.len() - 1]).last, path.count);
            }
            if path.start == Start::Label {
                add(&mut labels, block(path.blocks[0]).address, path.count);
            }
        }
        for (from, mut departures) in gotos {
            let mut unpaired: u128 = labels.values().map(|&count| u128::from(count)).sum();
            for (&to, arrivals) in labels.iter_mut().filter(|(_, arrivals)| **arrivals > 0) {
                let share = ((u128::from(departures) * u128::from(*arrivals) / unpaired) as u64).min(*arrivals);
                self.branch(from, to, share);
                unpaired -= u128::from(*arrivals);
                (departures, *arrivals) = (departures - share, *arrivals - share);
            }
        }
    }
}
