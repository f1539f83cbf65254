//! Runs bundles in wasmtime, each instance within its own memory limit and deadline.

mod cache;
mod compiler;
mod instance;
mod limits;
mod log;
mod per_bundle;
mod samples;
mod script;
mod shared;
mod ticker;
pub(crate) mod v1;

use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use isotherm_core::engine::Successor;
use isotherm_core::query::JoinQuery;
use isotherm_core::service::{Decoder, Fault, Join, Operator, Similarity, Strategies};
use isotherm_core::{Build, Span};

use self::cache::Cache;
use self::compiler::{Compiler, Reservation};
pub(crate) use self::instance::{Host, Instance};
use self::log::Lines;
use self::per_bundle::PerBundle;
use self::script::Script;
use self::shared::Vacancy;
use crate::text::printable;
use crate::{Binding, Bundle, Digest};

/// The major versions of the WIT package that this host runs. Each has its own module here.
pub(crate) const SUPPORTED_ABI: RangeInclusive<u32> = 1..=1;

/// Starts instances of bundles. Clones share their compiled code.
///
/// A bundle is compiled when it is first started, which takes a while: do that off the data path.
#[derive(Clone)]
pub struct Sandbox {
    compiler: Arc<Compiler>,
    logs: Arc<PerBundle<Lines>>,
    engines: Arc<PerBundle<Vacancy<script::Engine>>>,
    operators: Arc<PerBundle<Vacancy<v1::operator::Api>>>,
}

/// Why a bundle did not start.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "the messages explain the fields")]
pub enum StartError {
    /// It works, but not with these parameters or in this query.
    #[error("`{bundle}` cannot be used this way: {reason}")]
    Refused { bundle: Build, reason: String },
    /// Its component is not valid, or is not what its manifest says.
    #[error("`{bundle}` cannot be loaded: {reason}")]
    Invalid { bundle: Build, reason: String },
    /// It misbehaved while starting.
    #[error(transparent)]
    Fault(#[from] Fault),
    /// This machine could not give it a sandbox.
    #[error("cannot make a sandbox for `{bundle}`: {reason}")]
    Host { bundle: Build, reason: String },
}

impl StartError {
    fn refused(binding: &Binding, reason: &str) -> Self {
        Self::Refused { bundle: binding.bundle().build(), reason: printable(reason) }
    }

    /// The build that did not start.
    pub fn bundle(&self) -> &Build {
        match self {
            Self::Refused { bundle, .. }
            | Self::Invalid { bundle, .. }
            | Self::Fault(Fault { bundle, .. })
            | Self::Host { bundle, .. } => bundle,
        }
    }

    /// Whether the user gave something wrong, so that trying again cannot help.
    pub fn is_input(&self) -> bool {
        matches!(self, Self::Refused { .. } | Self::Invalid { .. })
    }
}

/// What a join is told about its query.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Setting {
    pub(crate) window: Span,
    pub(crate) radius: Option<f64>,
    pub(crate) single_keys: bool,
    /// How many partners an arrival needs of each other sensor; none for all.
    pub(crate) quota: Option<u32>,
}

impl Sandbox {
    /// A sandbox that keeps compiled code in the folder `cache`, for as long as that works.
    pub fn new(cache: Option<&Path>) -> Self {
        Self {
            compiler: Arc::new(Compiler::new(cache.map(Cache::new))),
            logs: Arc::default(),
            engines: Arc::default(),
            operators: Arc::default(),
        }
    }

    /// The cache for commands that have no state folder: `~/.cache/isotherm/compiled`.
    pub fn user_cache() -> Option<PathBuf> {
        let set = std::env::var_os("XDG_CACHE_HOME").map(PathBuf::from);
        let caches = set.filter(|path| path.is_absolute());
        Some(
            caches
                .or_else(|| Some(std::env::home_dir()?.join(".cache")))?
                .join("isotherm/compiled"),
        )
    }

    /// Starts a query's similarity, and then its join.
    pub fn strategies(
        &self,
        similarity: &Binding,
        join: &Binding,
        query: &JoinQuery,
    ) -> Result<Strategies, StartError> {
        let JoinQuery { window, radius, detect, .. } = *query;
        let (similarity, single_keys) = self.similarity(similarity, window)?;
        // A similarity that refines may strike out the very partners that fill the quota.
        let quota = detect.filter(|_| !similarity.refines()).map(|it| it.strength.max(1));
        let join = self.join(join, Setting { window, radius, single_keys, quota })?;
        Ok(Strategies { similarity, join })
    }

    /// The same, ready for the engine to put in charge.
    pub fn successor(
        &self,
        similarity: &Binding,
        join: &Binding,
        query: &JoinQuery,
    ) -> Result<Successor, StartError> {
        let strategies = self.strategies(similarity, join, query)?;
        Ok(Successor::Cold(
            query.clone().into(),
            strategies,
            [similarity, join].map(Binding::configured),
        ))
    }

    /// Starts an operator. Its answers are checked before they are handed on.
    pub fn operator(&self, binding: &Binding) -> Result<Box<dyn Operator>, StartError> {
        Ok(match binding.bundle().manifest().script {
            Some(_) => Box::new(samples::Checked::new(Script::start(self, binding)?)),
            None => Box::new(samples::Checked::new(v1::operator::start(self, binding)?)),
        })
    }

    /// Starts a decoder.
    pub fn decoder(&self, binding: &Binding) -> Result<Box<dyn Decoder>, StartError> {
        Ok(match binding.bundle().manifest().script {
            Some(_) => Box::new(Script::start(self, binding)?),
            None => Box::new(v1::decoder::start(self, binding)?),
        })
    }

    /// Whether starting `bundle` would first compile the engine of scripts, which takes seconds.
    pub fn is_slow_to_start(&self, bundle: &Bundle) -> bool {
        self.compiler.is_slow(bundle)
    }

    /// Compiles a bundle and checks that it exports what its kind must, without starting it.
    ///
    /// What a driver imports is checked when it starts, against what it is wired to.
    pub fn verify(&self, bundle: &Bundle) -> Result<(), StartError> {
        if bundle.manifest().script.is_some() {
            return Script::verify(self, bundle);
        }
        let component = self.compiler.compile(bundle, Reservation::first_for(bundle))?;
        v1::check_shape(&component, bundle.manifest())
            .map_err(|reason| StartError::Invalid { bundle: bundle.build(), reason })
    }

    /// The latest log lines of all the instances that a bundle has had here, oldest first.
    pub fn log(&self, bundle: Digest) -> Vec<String> {
        self.logs.get(bundle).map(|lines| lines.to_vec()).unwrap_or_default()
    }

    /// Also tells whether each of the similarity's ranges holds a single key.
    pub(crate) fn similarity(
        &self,
        binding: &Binding,
        window: Span,
    ) -> Result<(Box<dyn Similarity>, bool), StartError> {
        match binding.bundle().manifest().script {
            Some(_) => Ok((Box::new(Script::start(self, binding)?), false)),
            None => v1::similarity::start(self, binding, window),
        }
    }

    pub(crate) fn join(
        &self,
        binding: &Binding,
        setting: Setting,
    ) -> Result<Box<dyn Join>, StartError> {
        v1::join::start(self, binding, setting)
    }
}

impl std::fmt::Debug for Sandbox {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Sandbox").finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests;
