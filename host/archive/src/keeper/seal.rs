//! Makes segments of a journal that is closed.

use std::sync::Arc;

use isotherm_core::{SensorId, Time};

use super::merge::copy_results;
use crate::Error;
use crate::damage::DamageLog;
use crate::folder::{self, Folder};
use crate::journal::{Encoder, Journal, JournalFile, Sealed};
use crate::pending::Batch;
use crate::segment::{Kind, Label, SegmentWriter};
use crate::source::Source;
use crate::state::Shared;

/// A journal that takes more than this for each arrival is mostly padding or results.
const SPARSE_BYTES: u64 = 16;

pub(super) fn seal(shared: &Arc<Shared>, file: &JournalFile) -> Result<(), Error> {
    let (folder, log, number) = (&shared.folder, &mut DamageLog::new(shared), file.number);
    let journal = Arc::new(file.read(log));
    let ran = shared.state().ran;
    let written = journal.written.unwrap_or((ran, ran));

    let mut segments = Vec::new();
    for kind in Kind::ALL {
        let mut writer =
            SegmentWriter::new(folder.draft("seal")?, journal.names.quantities.clone());
        match kind {
            Kind::Readings => copy_readings(&journal, &mut writer)?,
            Kind::Results => {
                copy_results(&[Source::Journal(journal.clone(), kind)], &mut writer, log)?
            }
        }
        if let Some(finished) = writer.finish()? {
            let label = Label { kind, first: number, last: number, written };
            segments.push(finished.publish(folder, label)?);
        }
    }
    let bytes = keep_arrivals(folder, file, &journal)?;

    let mut state = shared.state();
    segments.into_iter().for_each(|segment| state.add_segment(segment));
    state.unsealed.retain(|journal| journal.number != number);
    state.sealed.push(Sealed { number, bytes, clock: journal.clock });
    Ok(())
}

fn copy_readings(journal: &Journal, writer: &mut SegmentWriter) -> Result<(), Error> {
    let mut readings = Vec::with_capacity(journal.count() as usize);
    let arrivals = journal.frames.iter().flat_map(|frame| journal.arrivals(&frame.piece));
    readings.extend(arrivals.map(|it| it.reading).filter(|reading| journal.is_own(reading)));
    let describe = |sensor: SensorId| journal.names.sensors[sensor.index()].description.clone();
    writer.push_all(readings, describe)
}

/// Gives the journal its sealed name, and says how large it is then. A sparse one is written anew,
/// so that a long window over slow sensors takes little room.
fn keep_arrivals(folder: &Folder, file: &JournalFile, journal: &Journal) -> Result<u64, Error> {
    let path = folder.sealed(file.number);
    let is_plain = journal.damage.is_empty() && journal.clock.ceiling == Time::MAX;
    if !is_plain || file.bytes <= SPARSE_BYTES * journal.count() {
        return folder.rename(&file.path, &path).map(|()| file.bytes);
    }
    let arrivals = journal.frames.iter().flat_map(|frame| journal.arrivals(&frame.piece));
    let batch =
        Batch { names: journal.names.clone(), arrivals: arrivals.collect(), ..Batch::default() };
    let (mut bytes, mut draft) = (Vec::new(), folder.draft("seal")?);
    Encoder::default().encode(&[batch.into()], &mut bytes);
    draft.write(&bytes)?;
    folder.publish(draft, &path)?;
    folder::remove(&file.path).map(|()| bytes.len() as u64)
}
