//! Bytes that are not as they were written. They are passed over, and reported.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::index::Period;
use crate::state::Shared;

/// The most places that are listed, by one scan or by the archive.
const MAX_LISTED: usize = 16;

/// A place in a file that fails its checksum, or is missing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Damage {
    pub(crate) path: PathBuf,
    pub(crate) offset: u64,
    /// What was there, if an index says so.
    pub(crate) lost: Option<(u32, Period)>,
}

impl Damage {
    pub(crate) fn at(path: &Path, offset: u64) -> Self {
        Self { path: path.to_owned(), offset, lost: None }
    }

    pub(crate) fn add_to(self, list: &mut Vec<Self>) {
        let is_known = list.iter().any(|it| (&it.path, it.offset) == (&self.path, self.offset));
        if !is_known && list.len() < MAX_LISTED {
            list.push(self);
        }
    }
}

impl fmt::Display for Damage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} is damaged or cut at byte {}, so ", self.path.display(), self.offset)?;
        match self.lost {
            Some((count, Period { first, last })) => {
                write!(f, "one block is lost, with {count} entries from {first} to {last}")?;
            }
            None => f.write_str("what was stored there is lost")?,
        }
        f.write_str("; the rest is still read. Check the disk and the power supply")
    }
}

/// Collects the damage that one task meets, and tells the archive too.
pub(crate) struct DamageLog {
    shared: Arc<Shared>,
    pub(crate) met: Vec<Damage>,
}

impl DamageLog {
    pub(crate) fn new(shared: &Arc<Shared>) -> Self {
        Self { shared: shared.clone(), met: Vec::new() }
    }

    /// One for another thread.
    pub(crate) fn emptied(&self) -> Self {
        Self::new(&self.shared)
    }

    pub(crate) fn note(&mut self, damage: Damage) {
        damage.clone().add_to(&mut self.shared.state().damage);
        damage.add_to(&mut self.met);
    }
}
