//! The archive's files as of one moment, for a backup.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;

use crate::error::At;
use crate::state::{Shared, Snapshot};
use crate::{Error, cursor};

/// What is committed. It stays readable whatever is merged or evicted meanwhile.
pub struct Files {
    shared: Arc<Shared>,
    snapshot: Snapshot,
    /// Read before the snapshot, so that none is ahead of it.
    cursors: Vec<(String, Vec<u8>)>,
}

fn name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

impl Files {
    pub(crate) fn of(shared: &Arc<Shared>) -> Result<Self, Error> {
        let read = |path: &Path| Ok((name(path), fs::read(path).reading(path)?));
        let cursors = cursor::paths(&shared.folder)?
            .iter()
            .map(|it| read(it))
            .collect::<Result<_, Error>>()?;
        Ok(Self { shared: shared.clone(), snapshot: shared.snapshot(), cursors })
    }

    /// Gives `take` the name, the length and the contents of each.
    pub fn each(
        self,
        mut take: impl FnMut(&str, u64, &mut dyn Read) -> io::Result<()>,
    ) -> io::Result<()> {
        let folder = &self.shared.folder;
        take(&name(&folder.format_mark()), 0, &mut io::empty())?;
        for (name, bytes) in &self.cursors {
            take(name, bytes.len() as u64, &mut &bytes[..])?;
        }
        let sealed = self.snapshot.sealed.iter().filter_map(|it| it.open(folder).transpose());
        for journal in sealed.chain(self.snapshot.unsealed.iter().cloned().map(Ok)) {
            let journal = journal.map_err(io::Error::other)?;
            take(&name(&journal.path), journal.bytes, &mut &journal.contents()?[..])?;
        }
        for segment in &self.snapshot.segments {
            let mut file = File::open(&segment.path)?;
            take(&name(&segment.path), file.metadata()?.len(), &mut file)?;
        }
        Ok(())
    }
}
