//! The filter: what this gateway wants from one neighbour, and which of that it has to ask for.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use fastrand::Rng;
use foldhash::HashMap;

use super::cover::Sketch;
use super::fragment::{Fragment, FragmentId};
use super::{Cover, cover};
use crate::QuantityId;

/// None for a fragment that is cancelled.
type Untold = BTreeMap<FragmentId, Option<Arc<Fragment>>>;

#[derive(Debug)]
enum Standing {
    Undecided,
    Sent { covers: BTreeSet<FragmentId> },
    Covered { by: Vec<FragmentId> },
}

#[derive(Debug)]
struct Sent {
    id: FragmentId,
    sketch: Sketch,
    fragment: Arc<Fragment>,
}

#[derive(Debug, Default)]
pub(super) struct Requests {
    wanted: HashMap<FragmentId, (Arc<Fragment>, Standing)>,
    /// By their quantities, since only fragments over the same ones cover each other.
    sent: HashMap<Vec<QuantityId>, Vec<Sent>>,
    added: Vec<FragmentId>,
    uncovered: Vec<FragmentId>,
    /// Sent or cancelled, but not yet in an update.
    untold: Untold,
    /// Those of the cancelled that the neighbour has, in order.
    cancelled: Vec<(FragmentId, Arc<Fragment>)>,
}

impl Requests {
    pub(super) fn add(&mut self, id: FragmentId, fragment: Arc<Fragment>) {
        self.wanted.insert(id, (fragment, Standing::Undecided));
        self.added.push(id);
    }

    pub(super) fn remove(&mut self, id: FragmentId) {
        self.uncover(id);
        let Some((fragment, Standing::Sent { covers })) = self.wanted.remove(&id) else { return };
        let quantities: Vec<_> = fragment.quantities().collect();
        if let Some(alike) = self.sent.get_mut(&quantities) {
            alike.retain(|sent| sent.id != id);
            if alike.is_empty() {
                self.sent.remove(&quantities);
            }
        }
        if self.untold.remove(&id).is_none() {
            self.untold.insert(id, None);
            self.cancelled.push((id, fragment));
        }
        for covered in covers {
            self.uncover(covered);
            self.uncovered.push(covered);
        }
    }

    fn uncover(&mut self, id: FragmentId) {
        let Some((_, standing @ Standing::Covered { .. })) = self.wanted.get_mut(&id) else {
            return;
        };
        let Standing::Covered { by } = std::mem::replace(standing, Standing::Undecided) else {
            return;
        };
        for other in by {
            if let Some((_, Standing::Sent { covers })) = self.wanted.get_mut(&other) {
                covers.remove(&id);
            }
        }
    }

    /// Sends or holds back each fragment that is new or has lost its cover. The new ones go first,
    /// since one of them may be what replaces the cover.
    pub(super) fn decide(&mut self, mode: Cover, rng: &mut Rng) {
        let undecided = std::mem::take(&mut self.added).into_iter();
        for id in undecided.chain(std::mem::take(&mut self.uncovered)) {
            let Some((fragment, _)) = self.wanted.remove(&id) else { continue };
            let alike = self.sent.entry(fragment.quantities().collect()).or_default();
            let sketch = Sketch::new(&fragment);
            let near = alike.iter().filter(|sent| sent.sketch.may_meet(&sketch));
            let others = near.map(|sent| (sent.id, &*sent.fragment));
            let Some(by) = cover::find(&fragment, others, mode, rng) else {
                alike.push(Sent { id, sketch, fragment: fragment.clone() });
                self.untold.insert(id, Some(fragment.clone()));
                self.wanted.insert(id, (fragment, Standing::Sent { covers: BTreeSet::new() }));
                continue;
            };
            for other in &by {
                if let Some((_, Standing::Sent { covers })) = self.wanted.get_mut(other) {
                    covers.insert(id);
                }
            }
            self.wanted.insert(id, (fragment, Standing::Covered { by }));
        }
    }

    pub(super) fn covered_by(&self, id: FragmentId) -> &[FragmentId] {
        match self.wanted.get(&id) {
            Some((_, Standing::Covered { by })) => by,
            _ => &[],
        }
    }

    /// What the neighbour has not been told, and the fragments of its own that this cancels.
    pub(super) fn tell_changes(&mut self) -> (Untold, Vec<(FragmentId, Arc<Fragment>)>) {
        (std::mem::take(&mut self.untold), std::mem::take(&mut self.cancelled))
    }

    /// All that is asked of the neighbour.
    pub(super) fn tell_all(&mut self) -> Untold {
        self.tell_changes();
        self.sent.values().flatten().map(|sent| (sent.id, Some(sent.fragment.clone()))).collect()
    }
}
