//! The updates that a router takes from its neighbours and gives to them.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{Router, Want};
use crate::Directory;
use crate::overlay::forwarder::DemandId;
use crate::overlay::fragment::{Fragment, FragmentId, Port};
use crate::overlay::message::{Asked, Malformed, NamedFragment, Update};
use crate::overlay::site::Limit;

const MAX_FRAGMENTS: Limit = ("fragments", 100_000);
/// The most sensors that the fragments of one update come to, since a difference can stand for many.
const MAX_NAMED: usize = 32 << 20;
/// How many cancelled fragments a new one is compared with. They come in nearly the same order.
const CANDIDATES: usize = 16;

impl Router {
    /// Takes in all of an update or none of it, and returns a limit that it went past.
    pub(in crate::overlay) fn hear(
        &mut self,
        port: Port,
        update: Update,
        directory: &mut Directory,
    ) -> Result<Option<Limit>, Malformed> {
        update.check()?;
        let (mut fragments, mut named) = (BTreeMap::new(), 0);
        let held = |id| self.fragment(*self.exchanges.get(&port)?.received.get(&id)?);
        for (id, asked) in &update.fragments {
            let fragment = asked.as_ref().map(|it| it.numbered(held, directory)).transpose()?;
            named += fragment.as_ref().map_or(0, Fragment::sensors);
            if named > MAX_NAMED {
                return Err(Malformed::Size);
            }
            fragments.insert(*id, fragment);
        }
        let whole = update.whole;
        let site_limit = self.site.hear(port, update);
        Ok(self.hear_fragments(port, fragments, whole).or(site_limit))
    }

    fn hear_fragments(
        &mut self,
        port: Port,
        fragments: BTreeMap<FragmentId, Option<Fragment>>,
        whole: bool,
    ) -> Option<Limit> {
        let mut received = std::mem::take(&mut self.exchanges.get_mut(&port)?.received);
        let mut ended: Vec<_> = if whole {
            std::mem::take(&mut received).into_values().rev().collect()
        } else {
            fragments.keys().filter_map(|id| received.remove(id)).collect()
        };
        let mut limit = None;
        for (id, fragment) in fragments {
            let Some(fragment) = fragment else { continue };
            if received.len() >= MAX_FRAGMENTS.1 {
                limit = Some(MAX_FRAGMENTS);
                break;
            }
            // A neighbour that restarts asks for the same again, which need disturb nobody else.
            let same = ended.iter().rposition(|&old| self.fragment(old) == Some(&fragment));
            let demand = match same {
                Some(index) => ended.remove(index),
                None => self.add(Want::Fragment { port, fragment: Arc::new(fragment) }),
            };
            received.insert(id, demand);
        }
        ended.into_iter().for_each(|id| self.remove(id));
        self.exchanges.get_mut(&port)?.received = received;
        limit
    }

    fn fragment(&self, id: DemandId) -> Option<&Fragment> {
        match &self.demands.get(&id)?.want {
            Want::Fragment { fragment, .. } => Some(fragment),
            Want::Query { .. } => None,
        }
    }

    /// The fragments that came through `port`.
    pub(in crate::overlay) fn received(
        &self,
        port: Port,
    ) -> impl Iterator<Item = (FragmentId, &Fragment)> {
        let received =
            self.exchanges.get(&port).into_iter().flat_map(|exchange| &exchange.received);
        received.filter_map(|(&id, &demand)| Some((id, self.fragment(demand)?)))
    }

    /// All that was heard through `port`, as an update that would restore it.
    pub(in crate::overlay) fn heard(&self, port: Port, directory: &Directory) -> Update {
        let named = |(id, fragment)| (id, Some(whole(fragment, directory)));
        Update { fragments: self.received(port).map(named).collect(), ..self.site.heard(port) }
    }

    /// All that `port` is to know.
    pub(in crate::overlay) fn tell_all(&mut self, port: Port, directory: &Directory) -> Update {
        let asked = self.exchanges.get_mut(&port).map(|it| it.requests.tell_all());
        let named = |(id, it): (_, Option<Arc<_>>)| (id, it.map(|it| whole(&it, directory)));
        let fragments = asked.into_iter().flatten().map(named).collect();
        Update { fragments, ..self.site.tell(port, true) }
    }

    /// What `port` has not been told. If it `takes_differences`, a fragment that replaces another
    /// is told as one.
    pub(in crate::overlay) fn tell_changes(
        &mut self,
        port: Port,
        takes_differences: bool,
        directory: &Directory,
    ) -> Update {
        let changes = self.exchanges.get_mut(&port).map(|it| it.requests.tell_changes());
        let (untold, mut cancelled) = changes.unwrap_or_default();
        cancelled.retain(|_| takes_differences);
        let mut asked = |new: Arc<Fragment>| {
            let mut candidates = cancelled.iter().take(CANDIDATES).enumerate();
            let like = candidates.find_map(|(index, (id, old))| {
                Some((index, Asked::like(&new, (*id, old), directory)?))
            });
            let Some((index, like)) = like else { return whole(&new, directory) };
            cancelled.remove(index);
            like
        };
        let fragments = untold.into_iter().map(|(id, it)| (id, it.map(&mut asked))).collect();
        Update { fragments, ..self.site.tell(port, false) }
    }
}

fn whole(fragment: &Fragment, directory: &Directory) -> Asked {
    Asked::Whole(NamedFragment::new(fragment, directory))
}
