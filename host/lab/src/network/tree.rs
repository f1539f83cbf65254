//! The gateways' tree, and the hops that it takes to get about in it.

use std::collections::BTreeSet;

/// A point on the ground, in metres.
pub(super) type Point = [f64; 2];

/// A tree over gateways numbered from 0, which is its root.
pub(super) struct Tree {
    uplinks: Vec<Option<usize>>,
    depths: Vec<u64>,
}

impl Tree {
    /// The minimum spanning tree of `points`, by Prim's algorithm.
    pub(super) fn spanning(points: &[Point]) -> Self {
        let gap =
            |a: usize, b: usize| (points[a][0] - points[b][0]).hypot(points[a][1] - points[b][1]);
        let mut tree = Self { uplinks: vec![None; points.len()], depths: vec![0; points.len()] };
        // Each gateway that is not in the tree yet, with the nearest that is.
        let mut outside: Vec<_> = (1..points.len()).map(|node| (node, 0)).collect();
        // Distances are never negative, so they sort as their bits do.
        while let Some(closest) =
            (0..outside.len()).min_by_key(|&at| gap(outside[at].0, outside[at].1).to_bits())
        {
            let (node, uplink) = outside.swap_remove(closest);
            tree.uplinks[node] = Some(uplink);
            tree.depths[node] = tree.depths[uplink] + 1;
            for (other, nearest) in &mut outside {
                if gap(*other, node) < gap(*other, *nearest) {
                    *nearest = node;
                }
            }
        }
        tree
    }

    pub(super) fn len(&self) -> usize {
        self.uplinks.len()
    }

    pub(super) fn uplink(&self, node: usize) -> Option<usize> {
        self.uplinks[node]
    }

    /// The links between two gateways, each named by its end that is farther from the root.
    fn links(&self, mut a: usize, mut b: usize) -> impl Iterator<Item = usize> {
        std::iter::from_fn(move || {
            if a == b {
                return None;
            }
            let deeper = if self.depths[a] >= self.depths[b] { &mut a } else { &mut b };
            Some(std::mem::replace(deeper, self.uplinks[*deeper]?))
        })
    }

    pub(super) fn distance(&self, a: usize, b: usize) -> u64 {
        self.links(a, b).count() as u64
    }

    /// The hops to reach all of `targets` from `source`, crossing no link twice.
    pub(super) fn multicast(&self, source: usize, targets: impl IntoIterator<Item = usize>) -> u64 {
        let links = targets.into_iter().flat_map(|target| self.links(source, target));
        links.collect::<BTreeSet<_>>().len() as u64
    }

    /// The neighbour of `from` that `to` lies behind, or `from` if they are the same.
    pub(super) fn next_hop(&self, from: usize, to: usize) -> usize {
        let child = self.links(from, to).find(|&node| self.uplinks[node] == Some(from));
        child.or(self.uplinks[from].filter(|_| from != to)).unwrap_or(from)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hops_follow_the_shortest_wiring() {
        // 0 - 2 - 1, with 3 above 2.
        let tree = Tree::spanning(&[[0.0, 0.0], [2.0, 0.0], [1.0, 0.0], [1.0, 1.0]]);
        assert_eq!(tree.uplinks, [None, Some(2), Some(0), Some(2)]);
        assert_eq!(
            (tree.distance(1, 3), tree.multicast(0, [1, 3]), tree.multicast(1, [1])),
            (2, 3, 0)
        );
        assert_eq!(
            [(0, 3), (3, 1), (2, 1), (2, 2)].map(|(from, to)| tree.next_hop(from, to)),
            [2, 2, 1, 2]
        );
    }
}
