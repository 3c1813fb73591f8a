//! Disjoint sets.

/// Union-find, in which each member also has a height relative to the root of its set.
pub struct Forest {
    /// Each member's parent, and its height above that.
    parents: Vec<(usize, i64)>,
}

impl Forest {
    pub fn new(members: usize) -> Self {
        Self { parents: (0..members).map(|member| (member, 0)).collect() }
    }

    /// The root of the set of `member`, and the member's height above it.
    pub fn root(&mut self, mut member: usize) -> (usize, i64) {
        let mut height = 0;
        while self.parents[member].0 != member {
            let (parent, above_parent) = self.parents[member];
            let (grandparent, above_grandparent) = self.parents[parent];
            self.parents[member] = (grandparent, above_parent + above_grandparent);
            height += above_parent + above_grandparent;
            member = grandparent;
        }
        (member, height)
    }

    /// Joins two sets so that `upper` is `rise` above `lower`. If they are one set already, nothing changes.
    pub fn join(&mut self, lower: usize, upper: usize, rise: i64) {
        let ((lower_root, lower_height), (upper_root, upper_height)) = (self.root(lower), self.root(upper));
        if lower_root != upper_root {
            self.parents[upper_root] = (lower_root, lower_height + rise - upper_height);
        }
    }
}
