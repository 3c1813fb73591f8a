//! Orders pieces of code so that the heaviest edges fall through (Pettis and Hansen, 1990).

use crate::forest::Forest;

/// Chains pieces along `edges` (weight, from, to), heaviest first, and sorts the chains by the least `rank` in each.
/// `ranks` has one for each piece; a piece with none is left out.
pub fn order_pieces<R: Ord + Copy>(ranks: &[Option<R>], mut edges: Vec<(f32, usize, usize)>) -> Vec<usize> {
    edges.sort_by(|a, b| b.0.total_cmp(&a.0));
    let mut chains = Forest::new(ranks.len());
    let (mut next, mut follows) = (vec![None; ranks.len()], vec![false; ranks.len()]);
    for (_, from, to) in edges {
        if next[from].is_none() && !follows[to] && chains.root(from).0 != chains.root(to).0 {
            chains.join(from, to, 0);
            (next[from], follows[to]) = (Some(to), true);
        }
    }
    let chain = |head| std::iter::successors(Some(head), |&piece: &usize| next[piece]);
    let mut heads: Vec<usize> = (0..ranks.len()).filter(|&piece| ranks[piece].is_some() && !follows[piece]).collect();
    heads.sort_by_cached_key(|&head| chain(head).map(|piece| ranks[piece]).min());
    heads.into_iter().flat_map(chain).collect()
}
