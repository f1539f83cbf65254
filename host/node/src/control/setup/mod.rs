//! What a gateway should be running: its manifest, and all that has been decided since.
//!
//! A change is made by editing a copy of the setup and handing that to the control thread, which
//! starts whatever differs and then switches over in one step. If anything fails, the copy is
//! dropped and nothing has changed.
//!
//! Between the manifest and the API, the later change wins, query by query and bundle by bundle.
//! So the setup remembers what the manifest last said, and follows it only where that is new.

mod decisions;
mod drift;
mod probation;
mod stamps;
mod statement;

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use isotherm_bundles::{Binding, Bundle, Kind, PublicKey, Registry, State};
use isotherm_core::engine::Role;
use isotherm_core::query::{Call, JoinQuery, Query, QueryError, suggest};
use isotherm_hardware::{Sensor, Source as Sampled, Wiring};

pub(crate) use self::decisions::{Applied, Decisions};
use self::decisions::{DECISIONS, REGISTRY};
pub(crate) use self::probation::{ManifestUndo, Probation, Undo};
pub(crate) use self::stamps::Left;
pub(crate) use self::statement::Statement;
use crate::api::{Problem, ProblemKind};
use crate::manifest::{KeyPath, Manifest, SensorEntry, Source};
use crate::store::Changes;

/// The bundles that a role should run, or why it cannot.
pub(crate) type Bound = Result<Box<[Binding]>, Problem>;

/// A role's bundles if it can have them, its query's text, and its wiring.
type Workload<'a> = (Option<Option<&'a [Binding]>>, Option<String>, Option<&'a Wiring>);

#[derive(Clone)]
pub(crate) struct Setup {
    pub(crate) manifest: Arc<Manifest>,
    /// The keys in the manifest's `trust` files.
    pub(crate) trust: Arc<[PublicKey]>,
    pub(crate) registry: Registry,
    pub(crate) decisions: Decisions,
    /// Follows from the rest, through [`Self::bind`].
    pub(crate) bindings: BTreeMap<Role, Bound>,
}

impl Setup {
    /// The most queries on one gateway.
    pub(crate) const MAX_QUERIES: usize = 1000;

    pub(crate) fn new(
        manifest: Manifest,
        registry: Registry,
        decisions: Decisions,
    ) -> Result<Self, Problem> {
        let (trust, manifest) = (read_trust(&manifest)?, Arc::new(manifest));
        let mut setup = Self { manifest, trust, registry, decisions, bindings: BTreeMap::new() };
        setup.declare_queries();
        setup.declare_bundles()?;
        setup.bind();
        Ok(setup)
    }

    fn declare_queries(&mut self) {
        let decisions = &mut self.decisions;
        let mut before = std::mem::take(&mut decisions.declared_queries);
        for entry in &self.manifest.queries {
            let (name, said) = (&entry.name, entry.query.to_string());
            if before.remove(name).as_ref() != Some(&said) {
                let statement = Statement { sql: entry.sql.clone(), query: entry.query.clone() };
                if decisions
                    .queries
                    .get(name)
                    .is_some_and(|old| old.query.shape() == statement.query.shape())
                {
                    decisions.swap(name, statement);
                } else {
                    decisions.remove_query(name);
                    decisions.queries.insert(name.clone(), statement);
                }
            }
            decisions.declared_queries.insert(name.clone(), said);
        }
        before.keys().for_each(|name| decisions.remove_query(name));
    }

    /// Naming a bundle in the manifest grants what it asks for. One that the manifest no longer
    /// names stays installed.
    fn declare_bundles(&mut self) -> Result<(), Problem> {
        let before = std::mem::take(&mut self.decisions.declared_bundles);
        let manifest = self.manifest.clone();
        let blame = |index: usize, error: &dyn fmt::Display| {
            manifest.error_at(KeyPath::from("bundles").item(index), &error.to_string(), None)
        };
        let mut changed = Vec::new();
        for (index, path) in manifest.bundles.iter().enumerate() {
            let bundle = Bundle::open(path).map_err(|error| blame(index, &error))?;
            let (name, digest) = (bundle.manifest().name.clone(), bundle.digest());
            if before.get(&name) != Some(&digest) {
                let grants = Vec::from_iter(bundle.manifest().capabilities.iter().copied());
                // All are installed before any is updated, so that their order does not matter.
                let was_there = self.current(&name).is_some_and(|it| it.digest() != digest);
                self.registry.install(bundle.clone(), &grants).ok();
                changed.push((index, bundle, grants, was_there));
            }
            self.decisions.declared_bundles.insert(name, digest);
        }
        for (index, bundle, grants, was_there) in changed {
            self.registry.update(bundle.clone(), &grants).map_err(|error| blame(index, &error))?;
            if was_there {
                self.watch_update(&bundle);
            }
        }
        Ok(())
    }

    /// Puts an update that was just made on probation.
    pub(crate) fn watch_update(&mut self, bundle: &Bundle) {
        let name = &bundle.manifest().name;
        self.decisions.forget_update(name);
        self.decisions.watch(Undo::Update { bundle: name.clone(), digest: bundle.digest() });
    }

    /// Works out [`Self::bindings`] anew.
    pub(crate) fn bind(&mut self) {
        let Decisions { queries, shadows, .. } = &self.decisions;
        let queries = queries.iter().map(|(name, it)| (Role::Query(name.clone()), it));
        let shadows = shadows.iter().map(|(name, it)| (Role::Shadow(name.clone()), it));
        let mut calls: Vec<(Role, Vec<(&Call, Kind)>)> = Vec::new();
        for (role, join) in
            queries.chain(shadows).filter_map(|(role, it)| Some((role, it.query.join()?)))
        {
            calls.push((role, calls_of(join).into()));
        }
        for entry in &self.manifest.sensors {
            if let Source::Driver(driven) = &entry.source {
                calls.push((Role::Driver(entry.id.clone()), vec![(&driven.driver, Kind::Driver)]));
            }
            for (index, call) in entry.decoders() {
                calls.push((Role::Decoder(entry.id.clone(), index), vec![(call, Kind::Decoder)]));
            }
            for (index, call) in entry.operators.iter().enumerate() {
                calls.push((Role::Operator(entry.id.clone(), index), vec![(call, Kind::Operator)]));
            }
        }
        let bind = |(role, calls): (Role, Vec<(&Call, Kind)>)| {
            let bound = calls.into_iter().map(|(call, kind)| self.registry.bind(call, kind));
            let bound = bound.collect::<Result<_, _>>().map_err(|error| self.locate(&role, error));
            (role, bound)
        };
        self.bindings = calls.into_iter().map(bind).collect();
    }

    /// Locates a mistake in what `role` asks of its bundles.
    pub(crate) fn locate(&self, role: &Role, error: QueryError) -> Problem {
        let manifest = &self.manifest;
        let entry =
            |id: &str| manifest.sensors.iter().enumerate().find(|(_, entry)| entry.id == id);
        match role {
            Role::Query(name) if self.is_as_declared(name) => {
                manifest.query_error(name, error).into()
            }
            Role::Query(_) | Role::Shadow(_) => {
                Problem::in_query(self.statement(role).map_or("", |it| &it.sql), error)
            }
            Role::Operator(id, operator) => match entry(id) {
                Some((index, _)) => manifest.operator_error(index, *operator, error).into(),
                None => Problem::new(ProblemKind::Invalid, error),
            },
            Role::Decoder(id, feed) => {
                let call = |(index, entry): (usize, &'_ SensorEntry)| {
                    Some((index, entry.decoders().find(|it| it.0 == *feed)?.1.clone()))
                };
                match entry(id).and_then(call) {
                    Some((index, call)) => {
                        manifest.decoder_error((index, *feed), &call, error).into()
                    }
                    None => Problem::new(ProblemKind::Invalid, error),
                }
            }
            Role::Driver(id) => match entry(id).map(|(index, entry)| (index, &entry.source)) {
                Some((index, Source::Driver(it))) => {
                    manifest.driver_error(index, &it.driver, error).into()
                }
                _ => Problem::new(ProblemKind::Invalid, error),
            },
        }
    }

    fn is_as_declared(&self, name: &str) -> bool {
        let running = self.decisions.queries.get(name);
        let mut entries = self.manifest.queries.iter();
        entries.any(|entry| entry.name == name && running.is_some_and(|it| it.sql == entry.sql))
    }

    /// Whether `role` runs only because the manifest says so.
    pub(crate) fn is_declared(&self, role: &Role) -> bool {
        match role {
            Role::Query(name) => self.is_as_declared(name),
            Role::Shadow(_) => false,
            Role::Operator(..) | Role::Driver(_) | Role::Decoder(..) => true,
        }
    }

    pub(crate) fn queries(&self) -> BTreeMap<String, Query> {
        self.decisions.queries.iter().map(|(name, it)| (name.clone(), it.query.clone())).collect()
    }

    /// What the sampler is to run.
    pub(crate) fn drivers(&self) -> Vec<Sensor> {
        let sampled = self.manifest.sensors.iter().filter_map(|entry| {
            let (source, period) = match &entry.source {
                Source::Driver(it) => {
                    let bound =
                        self.bindings.get(&Role::Driver(entry.id.clone()))?.as_ref().ok()?;
                    (Sampled::Driver(bound.first()?.clone(), it.wiring.clone()), it.every)
                }
                Source::Modbus(it) => (Sampled::Modbus(it.device.clone()), it.every),
                Source::Mqtt { .. } => return None,
            };
            Some(Sensor { id: entry.id.clone(), position: entry.at, source, period })
        });
        sampled.collect()
    }

    pub(crate) fn statement(&self, role: &Role) -> Option<&Statement> {
        match role {
            Role::Query(name) => self.decisions.queries.get(name),
            Role::Shadow(name) => self.decisions.shadows.get(name),
            Role::Operator(..) | Role::Driver(_) | Role::Decoder(..) => None,
        }
    }

    pub(crate) fn wiring(&self, role: &Role) -> Option<&Wiring> {
        let Role::Driver(id) = role else { return None };
        match &self.manifest.sensors.iter().find(|entry| entry.id == *id)?.source {
            Source::Driver(driven) => Some(&driven.wiring),
            Source::Modbus(_) | Source::Mqtt { .. } => None,
        }
    }

    /// All that `role` runs. While this stays the same, its instances go on.
    pub(crate) fn workload(&self, role: &Role) -> Workload<'_> {
        // A pin changes nothing that runs, but the query's steps should show it.
        let text = self.statement(role).map(|statement| statement.query.to_string());
        (self.bindings.get(role).map(|bound| bound.as_deref().ok()), text, self.wiring(role))
    }

    pub(crate) fn query(&self, name: &str) -> Result<&Statement, Problem> {
        self.decisions.queries.get(name).ok_or_else(|| self.no_such_query(name))
    }

    pub(crate) fn no_such_query(&self, name: &str) -> Problem {
        let problem = Problem::new(ProblemKind::NotFound, format!("there is no query {name:?}"));
        match suggest(name, self.decisions.queries.keys()) {
            Some(near) => problem.with_help(format!("did you mean `{near}`?")),
            None => problem.with_help("`isotherm query list` shows those that there are"),
        }
    }

    /// The version that a bundle's bare name means.
    pub(crate) fn current(&self, name: &str) -> Option<Bundle> {
        let listing = self
            .registry
            .list()
            .into_iter()
            .find(|it| it.name == name && it.state == State::Active)?;
        self.registry.get(listing.digest).cloned()
    }

    /// Starts the probations that are new, or that a restart has interrupted.
    pub(crate) fn start_probations(mut self) -> Arc<Self> {
        let until = Instant::now() + Duration::from(self.manifest.probation);
        self.decisions.probations.iter_mut().for_each(|it| it.until = it.until.or(Some(until)));
        Arc::new(self)
    }

    /// What keeps bundles from being stopped: their users, and swaps that may yet go back to them.
    pub(crate) fn users(&self) -> Vec<isotherm_bundles::User> {
        let mut uses =
            Vec::from_iter(self.uses().map(|(role, it)| (role.to_string(), it.digest())));
        for Probation { undo, .. } in &self.decisions.probations {
            let Undo::Swap(swap) = undo else { continue };
            let bound = swap
                .before
                .query
                .join()
                .into_iter()
                .flat_map(calls_of)
                .flat_map(|(call, kind)| self.registry.bind(call, kind));
            uses.extend(
                bound.map(|it| (format!("{undo}, until it passes probation"), it.digest())),
            );
        }
        uses.into_iter().map(|(name, bundle)| isotherm_bundles::User { name, bundle }).collect()
    }

    /// Each bundle in use, once for each of its roles.
    pub(crate) fn uses(&self) -> impl Iterator<Item = (&Role, &Binding)> {
        let bound = self.bindings.iter().filter_map(|(role, it)| Some((role, it.as_ref().ok()?)));
        bound.flat_map(|(role, bindings)| bindings.iter().map(move |binding| (role, binding)))
    }

    /// Adds to `changes` what turns the stored setup, which has the registry `stored`, into this.
    pub(crate) fn save(&self, stored: &Registry, changes: &mut Changes) {
        changes.put(DECISIONS, &self.decisions);
        changes.put(REGISTRY, &self.registry.record());
        for gone in stored.installed().filter(|it| self.registry.get(it.digest()).is_none()) {
            changes.set_bundle(gone.digest(), None);
        }
        let is_stored =
            |new: &Bundle| stored.get(new.digest()).is_some_and(|it| it.signer() == new.signer());
        for new in self.registry.installed().filter(|it| !is_stored(it)) {
            changes.set_bundle(new.digest(), Some(new.clone()));
        }
    }
}

fn read_trust(manifest: &Manifest) -> Result<Arc<[PublicKey]>, Problem> {
    let read = |(index, path): (usize, &PathBuf)| {
        let place = KeyPath::from("trust").item(index);
        PublicKey::read(path).map_err(|it| manifest.error_at(place, &it.to_string(), None).into())
    };
    manifest.trust.iter().enumerate().map(read).collect()
}

fn calls_of(join: &JoinQuery) -> [(&Call, Kind); 2] {
    [(&join.similarity, Kind::Similarity), (&join.strategy, Kind::Join)]
}
