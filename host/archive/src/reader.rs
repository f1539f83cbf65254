//! The handle through which any thread reads the archive.

use std::collections::BTreeSet;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use isotherm_core::Time;

use crate::folder::Folder;
use crate::state::{Shared, State};
use crate::{Error, Files, Limits, Results, Scan, Selection, recall, results};

/// The most readings that a scan holds at a time, in 32 bytes each and as much again to sort them.
pub(crate) const SCAN_ROWS: usize = 200_000;

/// Reads the archive on the calling thread. It sees all that the archive has been given, committed
/// or not, and holds up neither commits nor other readers. Cloning it copies nothing.
#[derive(Clone)]
pub struct Reader(pub(crate) Arc<Shared>);

impl Reader {
    /// Reads the archive of a gateway that is stopped, and writes nothing.
    pub fn open(path: &Path) -> Result<Self, Error> {
        let folder = Folder::new(path);
        let limits = Limits { bytes: u64::MAX, age: None, arrival_bytes: u64::MAX };
        let state = State::new(&folder, folder.list()?, limits)?;
        Ok(Self(Shared::new(folder, state)))
    }

    /// Begins a scan of the gateway's own readings.
    pub fn scan(&self, selection: &Selection) -> Result<Scan, Error> {
        Scan::new(&self.0, selection, SCAN_ROWS)
    }

    /// The time, quantity and value of a sensor's last few readings, oldest first, also if it is
    /// another gateway's. Only the last `searched` arrivals that can be recalled are looked at.
    pub fn recent(
        &self,
        sensor: &str,
        most: usize,
        searched: usize,
    ) -> Result<Vec<(Time, String, f64)>, Error> {
        recall::recent(&self.0, sensor, (most, searched))
    }

    /// All that is committed, as files to copy.
    pub fn files(&self) -> Result<Files, Error> {
        Files::of(&self.0)
    }

    /// What `query` said within `times`.
    pub fn results(&self, query: &str, times: Range<Time>) -> Results {
        Results::new(&self.0, query, times)
    }

    /// The names of the queries that it holds anything of, also of those that have been removed.
    pub fn queries(&self) -> Result<BTreeSet<String>, Error> {
        results::queries(&self.0)
    }
}
