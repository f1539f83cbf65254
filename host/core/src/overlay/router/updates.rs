//! The updates that a router takes from its neighbours and gives to them.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{Router, Want};
use crate::Directory;
use crate::overlay::forwarder::DemandId;
use crate::overlay::fragment::{Fragment, FragmentId, Port};
use crate::overlay::message::{Malformed, NamedFragment, Update};
use crate::overlay::site::Limit;

const MAX_FRAGMENTS: Limit = ("fragments", 100_000);

impl Router {
    /// Takes in all of an update or none of it, and returns a limit that it went past.
    pub(in crate::overlay) fn hear(
        &mut self,
        port: Port,
        update: Update,
        directory: &mut Directory,
    ) -> Result<Option<Limit>, Malformed> {
        update.check()?;
        let mut fragments = BTreeMap::new();
        for (id, named) in &update.fragments {
            fragments
                .insert(*id, named.as_ref().map(|named| named.numbered(directory)).transpose()?);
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
        let named = |(id, fragment)| (id, Some(NamedFragment::new(fragment, directory)));
        Update { fragments: self.received(port).map(named).collect(), ..self.site.heard(port) }
    }

    /// What `port` has not been told, or if `whole` all that it is to know.
    pub(in crate::overlay) fn tell(
        &mut self,
        port: Port,
        whole: bool,
        directory: &Directory,
    ) -> Update {
        let mut update = self.site.tell(port, whole);
        for (id, fragment) in self
            .exchanges
            .get_mut(&port)
            .into_iter()
            .flat_map(|exchange| exchange.requests.tell(whole))
        {
            update
                .fragments
                .push((id, fragment.map(|fragment| NamedFragment::new(&fragment, directory))));
        }
        update
    }
}
