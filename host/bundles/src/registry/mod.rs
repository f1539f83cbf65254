//! The life cycle of bundles, and the look-up by which queries and sensors bind to them.
//!
//! Versions of one name live side by side. The *current* one is what the bare name means; a pin
//! reaches the others. A method that fails changes nothing.

mod error;
mod family;
mod listing;
mod record;
mod resolve;
mod selector;

use std::collections::BTreeMap;
use std::sync::Arc;

use isotherm_core::query::{Call, QueryError};

pub use self::error::RegistryError;
use self::family::{Condition, Entry, Family};
pub use self::listing::{Listing, State};
pub use self::record::{Record, RecordError};
pub use self::selector::Selector;
use crate::binding::{alternatives, mistake};
use crate::standard::STANDARD;
use crate::{Binding, Bundle, Capability, Digest, Kind};

/// The installed bundles. It lives in memory, and a clone shares everything until it is changed.
#[derive(Clone, Debug)]
pub struct Registry {
    families: Arc<BTreeMap<String, Family>>,
}

/// Something that runs a bundle, and so keeps it from being stopped or uninstalled.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct User {
    /// What to call it in a message, such as "query `frost`".
    pub name: String,
    /// The bundle that it runs.
    pub bundle: Digest,
}

impl Registry {
    /// The most bundles, counting every version.
    pub(crate) const MAX_BUNDLES: usize = 1024;
    /// The most bytes in their components and scripts, which are held in memory.
    pub(crate) const MAX_BYTES: usize = 256 << 20;

    /// The bundles that the binary carries, all active.
    pub fn standard() -> Self {
        Self::of_standard(&STANDARD)
    }

    fn of_standard(bundles: &[Bundle]) -> Self {
        let family = |bundle: &Bundle| {
            (bundle.manifest().name.clone(), Family::of(Entry::new(bundle.clone(), true)))
        };
        let mut registry = Self { families: Arc::new(bundles.iter().map(family).collect()) };
        registry.resolve();
        registry
    }

    /// Finds the bundle that `call` names, and checks the arguments against it.
    pub fn bind(&self, call: &Call, kind: Kind) -> Result<Binding, QueryError> {
        let refuse = |message, help| mistake(&call.place, message, help);
        let role = if kind == Kind::Join { "strategy".to_owned() } else { kind.to_string() };
        let others = || {
            let of_kind = self.families.iter().filter(|(_, family)| family.kind() == kind);
            let names: Vec<&str> = of_kind.map(|(name, _)| name.as_str()).collect();
            alternatives(&call.name, &names, "installed:")
        };
        let name = call.name.to_ascii_lowercase();
        let Some(family) = self.families.get(&name) else {
            return Err(refuse(format!("there is no {role} `{}`", call.name), others()));
        };
        if family.kind() != kind {
            let message = format!("`{name}` is no {role}: its kind is {}", family.kind());
            return Err(refuse(message, others()));
        }
        let selector = Selector::new(&name, call.pin.as_deref());
        let entry = selector.and_then(|selector| family.pick(&selector)).map_err(|error| {
            refuse(error.to_string(), "change the pin, or leave it out".to_owned())
        })?;
        let label = family.label(&entry.bundle);
        match entry.obstacle(&label) {
            None => Binding::new(&entry.bundle, call),
            Some((problem, fix)) => Err(refuse(format!("`{label}` {problem}"), fix)),
        }
    }

    /// Adds a bundle. The first of its name is current; any other waits beside the current one.
    ///
    /// It stays [`State::Installed`] until what it requires is there. Installing the same bundle
    /// again is no error.
    pub fn install(
        &mut self,
        bundle: Bundle,
        grants: &[Capability],
    ) -> Result<State, RegistryError> {
        let (digest, manifest) = (bundle.digest(), bundle.manifest());
        let family = self.families.get(&manifest.name);
        let same_version = |entry: &Entry| entry.bundle.manifest().version == manifest.version;
        if family.is_some_and(|it| it.get(digest).is_none() && it.entries().any(same_version)) {
            return Err(RegistryError::VersionTaken(bundle.to_string()));
        }
        self.change(|registry| registry.add(bundle, grants).map(drop))?;
        Ok(self.state(digest).unwrap_or(State::Installed))
    }

    /// Installs a bundle if need be, and makes it current. It may be a new build of a version.
    pub fn update(&mut self, bundle: Bundle, grants: &[Capability]) -> Result<(), RegistryError> {
        let digest = bundle.digest();
        self.change(|registry| {
            registry.add(bundle, grants)?.promote(digest);
            registry.require_resolved(digest)
        })
    }

    /// Makes the selected version current, and clears any stop or failure. Gives a warning if
    /// the selector leaves in doubt which build that is.
    pub fn start(&mut self, selector: &Selector) -> Result<Option<String>, RegistryError> {
        self.change(|registry| {
            let family = registry.family_mut(selector.name())?;
            let digest = family.pick(selector)?.bundle.digest();
            family.promote(digest);
            let doubt = family.check_single(selector, &family.select(selector)?).err();
            registry.require_resolved(digest).map(|()| doubt.map(|it| it.to_string()))
        })
    }

    /// Keeps anything from binding to the selected versions: all of them, if there is no pin.
    pub fn stop(&mut self, selector: &Selector, users: &[User]) -> Result<(), RegistryError> {
        self.withdraw(selector, users, |family, digest| family.set(digest, Condition::Stopped))
    }

    /// Removes the selected versions: all that are not standard, if there is no pin.
    pub fn uninstall(&mut self, selector: &Selector, users: &[User]) -> Result<(), RegistryError> {
        let family = self.family(selector.name())?;
        let mut removable = family.select(selector)?;
        removable.retain(|entry| !entry.standard);
        if removable.is_empty() {
            return Err(RegistryError::Standard(selector.to_string()));
        }
        family.check_single(selector, &removable)?;
        self.withdraw(selector, users, Family::remove)
    }

    /// Makes current the version that was current before, and gives it.
    pub fn rollback(&mut self, name: &str) -> Result<Bundle, RegistryError> {
        self.change(|registry| {
            let previous = registry.family_mut(name)?.demote();
            let previous = previous.ok_or_else(|| RegistryError::NoEarlier(name.to_owned()))?;
            registry.require_resolved(previous.digest())?;
            Ok(previous)
        })
    }

    /// Keeps anything new from binding to a bundle, until it is started or updated.
    pub fn mark_failed(&mut self, digest: Digest, reason: &str) {
        for family in Arc::make_mut(&mut self.families).values_mut() {
            family.set(digest, Condition::Failed(reason.to_owned()));
        }
        self.resolve();
    }

    /// The installed bundle with this digest.
    pub fn get(&self, digest: Digest) -> Option<&Bundle> {
        self.entry(digest).map(|entry| &entry.bundle)
    }

    /// What a command has to call `bundle`: `name@version`, or `name@digest` if another build has
    /// that version.
    pub fn label(&self, bundle: &Bundle) -> String {
        let family = self.families.get(&bundle.manifest().name);
        family.map_or_else(|| bundle.to_string(), |family| family.label(bundle))
    }

    /// Applies `edit` to a copy, and keeps the copy only if all went well.
    fn change<T>(
        &mut self,
        edit: impl FnOnce(&mut Self) -> Result<T, RegistryError>,
    ) -> Result<T, RegistryError> {
        let mut next = self.clone();
        let outcome = edit(&mut next)?;
        next.resolve();
        *self = next;
        Ok(outcome)
    }

    fn add(&mut self, bundle: Bundle, grants: &[Capability]) -> Result<&mut Family, RegistryError> {
        let manifest = bundle.manifest();
        if self.get(bundle.digest()).is_none() {
            if let Some(&capability) = manifest.capabilities.iter().find(|c| !grants.contains(c)) {
                return Err(RegistryError::Denied { bundle: bundle.to_string(), capability });
            }
            let bytes: usize =
                self.installed().chain([&bundle]).map(|it| it.component().len()).sum();
            if self.entries().count() >= Self::MAX_BUNDLES || bytes > Self::MAX_BYTES {
                return Err(RegistryError::Full);
            }
        }
        let family = Arc::make_mut(&mut self.families)
            .entry(manifest.name.clone())
            .or_insert_with(|| Family::of(Entry::new(bundle.clone(), false)));
        if family.kind() != manifest.kind {
            let (name, installed, new) = (manifest.name.clone(), family.kind(), manifest.kind);
            return Err(RegistryError::KindChanged { name, installed, new });
        }
        family.insert(Entry::new(bundle, false));
        Ok(family)
    }

    /// Takes the selected versions out of service, unless something would lose its bundle.
    fn withdraw(
        &mut self,
        selector: &Selector,
        users: &[User],
        take_out: impl Fn(&mut Family, Digest),
    ) -> Result<(), RegistryError> {
        let selected = self.family(selector.name())?.select(selector)?;
        let selected: Vec<Digest> = selected.iter().map(|entry| entry.bundle.digest()).collect();
        let mut next = self.clone();
        let family = next.family_mut(selector.name())?;
        selected.iter().for_each(|&digest| take_out(family, digest));
        Arc::make_mut(&mut next.families).retain(|_, family| family.current().is_some());
        next.resolve();

        let withdrawn = |digest: Digest| selected.contains(&digest) && !next.serves(digest);
        let running = users.iter().filter(|user| withdrawn(user.bundle));
        let mut names: Vec<String> = running.map(|user| user.name.clone()).collect();
        for bundle in self.entries().map(|entry| &entry.bundle) {
            let digest = bundle.digest();
            if !selected.contains(&digest) && self.serves(digest) && !next.serves(digest) {
                names.push(format!("bundle `{}`", self.label(bundle)));
            }
        }
        names.dedup();
        if !names.is_empty() {
            return Err(RegistryError::InUse { bundle: selector.to_string(), users: names });
        }
        *self = next;
        Ok(())
    }

    fn require_resolved(&mut self, digest: Digest) -> Result<(), RegistryError> {
        self.resolve();
        match self.entry(digest) {
            Some(Entry { bundle, unmet: Some(reason), .. }) => Err(RegistryError::Unresolved {
                bundle: bundle.to_string(),
                reason: reason.clone(),
            }),
            _ => Ok(()),
        }
    }

    fn serves(&self, digest: Digest) -> bool {
        self.entry(digest).is_some_and(Entry::serves)
    }

    fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.families.values().flat_map(Family::entries)
    }

    fn entry(&self, digest: Digest) -> Option<&Entry> {
        self.families.values().find_map(|family| family.get(digest))
    }

    fn family(&self, name: &str) -> Result<&Family, RegistryError> {
        self.families.get(name).ok_or_else(|| self.unknown(name))
    }

    fn family_mut(&mut self, name: &str) -> Result<&mut Family, RegistryError> {
        let unknown = self.unknown(name);
        Arc::make_mut(&mut self.families).get_mut(name).ok_or(unknown)
    }

    fn unknown(&self, name: &str) -> RegistryError {
        let names: Vec<&str> = self.families.keys().map(String::as_str).collect();
        let help = alternatives(name, &names, "installed:");
        RegistryError::Unknown { name: name.to_owned(), help }
    }
}

#[cfg(test)]
mod tests;
