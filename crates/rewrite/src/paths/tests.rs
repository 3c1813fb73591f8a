//! Properties of the numbering and the plan, on random graphs, irreducible ones among them.

use super::*;
use profile::paths::{End, Start};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use std::collections::HashSet;

fn random_graph(random: &mut StdRng) -> Graph {
    let count = random.random_range(1..40u32);
    let mut blocks = vec![Block::default(); count as usize];
    for index in 1..count {
        blocks[random.random_range(index.saturating_sub(3)..index) as usize].successors.push(index);
    }
    for (block, index) in blocks.iter_mut().zip(0..) {
        for _ in 0..random.random_range(0..3) {
            let lowest = if random.random_bool(0.8) { index } else { 0 };
            let next = random.random_range(lowest..count);
            if !block.successors.contains(&next) {
                block.successors.push(next);
            }
        }
        block.exit = (block.successors.is_empty() || random.random_bool(0.1)).then_some(End::Return);
        (block.calls, block.cold, block.bytes) =
            (random.random_bool(0.3), random.random_bool(0.1), random.random_range(2..200));
    }
    Graph {
        blocks,
        roots: vec![(Start::Entry, 0), (Start::Exception, random.random_range(0..count))],
        sites: Vec::new(),
    }
}

fn cases(mut check: impl FnMut(&Graph, &Numbering, &mut StdRng)) {
    for seed in 0..400 {
        let mut random = StdRng::seed_from_u64(seed);
        let graph = random_graph(&mut random);
        check(&graph, &Numbering::new(&graph, [0, 4, 64][seed as usize % 3]), &mut random);
    }
}

#[test]
fn ids_are_dense_and_decode_to_their_paths() {
    cases(|graph, numbering, _| {
        let mut ids = Vec::new();
        let mut unfinished: Vec<_> = numbering.beginnings.iter().map(|it| (it.first, vec![it.block])).collect();
        while let Some((sum, blocks)) = unfinished.pop() {
            assert_eq!(blocks.iter().collect::<HashSet<_>>().len(), blocks.len(), "a path has no cycle");
            let last = blocks[blocks.len() - 1];
            let block = &graph.blocks[last as usize];
            assert_eq!(numbering.arcs(last).len(), block.successors.len() + usize::from(block.exit.is_some()));
            for arc in numbering.arcs(last) {
                match arc.to {
                    Step::Block(next) => unfinished.push((sum + arc.value, [&blocks[..], &[next]].concat())),
                    Step::End(end) => {
                        let mut decoded = Vec::new();
                        assert_eq!(numbering.walk(sum + arc.value, |block, _| decoded.push(block)), end);
                        assert_eq!(decoded, blocks);
                        ids.push(sum + arc.value);
                    }
                }
            }
        }
        ids.sort_unstable();
        assert_eq!(ids, (0..numbering.count).collect::<Vec<_>>());
    });
}

#[test]
fn following_the_plan_counts_each_path_once_under_its_id() {
    cases(|graph, numbering, random| {
        let earlier: Vec<(u32, u64)> =
            (0..numbering.count).step_by(7).map(|id| (id, random.random_range(1..999))).collect();
        let earlier = if random.random_bool(0.5) { &earlier[..] } else { &[] };
        let plan = Plan::new(graph, numbering, &Weights::new(graph, numbering, earlier));
        for id in 0..numbering.count {
            let (mut stored, mut counted) = (None, Vec::new());
            let mut follow = |link: &Link| {
                counted.extend(link.count.map(|count| match count {
                    Count::Known(id) => i64::from(id),
                    Count::Stored(offset) => stored.filter(|&sum| sum >= 0).unwrap() + offset,
                }));
                stored = match link.update {
                    Some(Update::Set(sum)) => Some(sum),
                    Some(Update::Add(value)) => Some(stored.unwrap() + value),
                    None => stored,
                };
                (link.to, counted.len())
            };
            let mut at = follow(&plan.links[numbering.beginning_of(id)]);
            let end = numbering.walk(id, |block, arc| {
                let Target::Copy(copy) = at.0 else { panic!("the clone leaves the path") };
                assert_eq!(plan.copies[copy].block, block);
                assert!(at.1 == 0 || !graph.blocks[block as usize].calls, "a path is counted after its last call");
                at = follow(&plan.links[plan.copies[copy].links.start + arc - numbering.arc_indices(block).start]);
            });
            let next = |index: usize| (numbering.beginnings[index].start, numbering.beginnings[index].block);
            let continued = if let Target::Beginning(index) = at.0 { Some(next(index)) } else { None };
            assert_eq!(continued, end.next().map(|block| (Start::Continued, block)));
            assert_eq!(counted, [i64::from(id)]);
        }
    });
}

#[test]
fn a_function_with_astronomically_many_paths_gets_few_counters() {
    // 1,000 diamonds in a row.
    let block = |successors: Vec<u32>| Block { successors: successors.into(), ..Block::default() };
    let mut blocks: Vec<Block> =
        (0..1000).flat_map(|at| [block(vec![2 * at + 1, 2 * at + 2]), block(vec![2 * at + 2])]).collect();
    blocks.push(Block { exit: Some(End::Return), ..Block::default() });
    let graph = Graph { blocks, roots: vec![(Start::Entry, 0)], sites: Vec::new() };
    assert!(Numbering::new(&graph, 1024).count < 1000 * 256);
    assert!(Numbering::new(&graph, u32::MAX).count <= 1 << 24);
}
