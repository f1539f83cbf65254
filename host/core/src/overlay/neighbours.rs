//! Who a gateway's neighbours are: the uplink that it names, and the gateways that name it.

use super::Overlay;
use super::gateway::{Greeting, Neighbour};
use super::link::Link;
use super::message::Name;
use super::site::Passage;
use crate::Time;

impl Overlay {
    /// Names the gateway that this one hangs from, or none for the root.
    ///
    /// What was known through the old uplink stands, as unreachable, until the new one answers.
    pub fn set_uplink(&mut self, uplink: Option<&str>) {
        if self.node.uplink.as_deref() != uplink {
            self.node.uplink = uplink.map(Name::from);
            self.own_unsaved = true;
            self.announce();
        }
        self.set_parent(self.node.uplink.clone().filter(|uplink| *uplink != self.name));
    }

    /// Forgets a neighbour that has left the site for good, with all that lay behind it, and says
    /// whether there was one. Until then, queries that depend on it have an outage. The uplink
    /// cannot be forgotten, and a neighbour that is still running comes back by itself.
    pub fn forget(&mut self, neighbour: &str) -> bool {
        self.parent.as_deref() != Some(neighbour) && self.remove_neighbour(neighbour)
    }

    /// The transport to `neighbour` has come up, so it is worth trying at once.
    pub fn connected(&mut self, neighbour: &str, now: Time) {
        if let Some(neighbour) = self.neighbours.get_mut(neighbour) {
            neighbour.link.wake(now);
        }
    }

    /// The transport to `neighbour` is gone, as its last will may say. Its next frame undoes this.
    pub fn disconnected(&mut self, neighbour: &str) {
        if let Some(neighbour) = self.neighbours.get_mut(neighbour) {
            neighbour.link.go_down();
        }
    }

    pub(super) fn add_neighbour(&mut self, name: &Name) -> &mut Neighbour {
        if !self.neighbours.contains_key(name) {
            let (port, link) = (self.router.add_port(), self.new_link());
            let neighbour = Neighbour { port, link, greeting: Greeting::default(), unsaved: true };
            self.neighbours.insert(name.clone(), neighbour);
        }
        self.neighbours.get_mut(name).expect("it was just added")
    }

    fn new_link(&mut self) -> Link {
        let clock = u64::try_from(self.now.micros()).unwrap_or(0);
        self.last_session = clock.max(self.last_session + 1);
        Link::new(self.last_session, self.config.version, self.now)
    }

    fn take_neighbour(&mut self, name: &str) -> Option<Neighbour> {
        let mut neighbour = self.neighbours.remove(name)?;
        self.unstore(name, &mut neighbour);
        Some(neighbour)
    }

    fn remove_neighbour(&mut self, name: &str) -> bool {
        let Some(neighbour) = self.take_neighbour(name) else { return false };
        let gathering = self.router.forwarder.outbox(neighbour.port).first.len() as u64;
        self.counters.unspooled += neighbour.link.uncommitted.readings() + gathering;
        self.router.remove_port(neighbour.port);
        true
    }

    fn set_parent(&mut self, parent: Option<Name>) {
        if self.parent == parent {
            return;
        }
        self.node.moves = self.node.moves.saturating_add(1);
        self.announce();
        match (std::mem::replace(&mut self.parent, parent.clone()), parent) {
            (Some(old), Some(new)) if !self.neighbours.contains_key(&new) => {
                self.hand_over(&old, new)
            }
            (old, new) => {
                old.inspect(|old| _ = self.remove_neighbour(old));
                new.inspect(|new| _ = self.add_neighbour(new));
            }
        }
    }

    /// The rest of the site lies behind the new uplink as it did behind the old, and wants the same.
    fn hand_over(&mut self, old: &str, new: Name) {
        let Some(Neighbour { port, link: old_link, .. }) = self.take_neighbour(old) else { return };
        let mut link = self.new_link();
        link.uncommitted = old_link.uncommitted;
        let neighbour = Neighbour { port, link, greeting: Greeting::default(), unsaved: true };
        self.neighbours.insert(new, neighbour);
    }

    /// Takes silent links down, and tells the site which ports are open.
    pub(super) fn watch_links(&mut self) {
        for (name, Neighbour { port, link, greeting, .. }) in &mut self.neighbours {
            let is_uplink = self.parent.as_ref() == Some(name);
            link.set_pace(is_uplink.then_some(self.config.pace), self.now);
            if link.expiry() <= self.now {
                link.go_down();
            }
            let passage = match link.is_up() {
                true if greeting.heard_all && link.is_current() => Passage::Open,
                true if link.version() > 1 => Passage::Narrow,
                _ => Passage::Closed,
            };
            self.router.site.set_passage(*port, passage);
        }
    }

    /// Refuses the uplink while it closes a cycle, and drops the neighbours that have gone
    /// elsewhere or never really came. Says whether anything changed.
    pub(super) fn mend_tree(&mut self) -> bool {
        let site = &self.router.site;
        let has_left = |&(name, neighbour): &(&Name, &Neighbour)| {
            let stranger = site.node_via(name, neighbour.port).is_none()
                && neighbour.link.expiry() <= self.now;
            self.parent.as_ref() != Some(name)
                && (stranger || site.has_moved(name, neighbour.port, neighbour.link.is_up()))
        };
        let left: Vec<_> =
            self.neighbours.iter().filter(has_left).map(|(name, _)| name.clone()).collect();

        let news = std::mem::replace(&mut self.mended_revision, site.revision) != site.revision;
        let parent = if news { self.allowed_uplink() } else { self.parent.clone() };

        let changed = !left.is_empty() || parent != self.parent;
        for name in left {
            self.remove_neighbour(&name);
        }
        self.set_parent(parent);
        changed
    }

    /// In a cycle the first by name gives way, so that the site goes on as a tree. Two gateways
    /// that name each other share one link, and are a tree already.
    fn allowed_uplink(&self) -> Option<Name> {
        let parent = self.parent.as_ref().and_then(|name| self.neighbours.get(name));
        let cycle = self.router.site.cycle(&self.name, parent.map(|parent| parent.port));
        let refused =
            cycle.is_some_and(|cycle| cycle.len() != 2 && cycle.iter().min() == Some(&self.name));
        self.node.uplink.clone().filter(|_| !refused)
    }
}
