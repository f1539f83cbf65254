//! Reads segments and journals alike.

use std::ops::Range;
use std::sync::Arc;

use isotherm_core::{Arrival, QuantityId, Reading, SensorId, Time};

use crate::damage::DamageLog;
use crate::index::{Extremes, Head, Index, Period, Piece};
use crate::journal::Journal;
use crate::record::Record;
use crate::segment::{self, Kind, Segment};
use crate::state::Snapshot;
use crate::{Damage, Error, Line, frame, results};

#[derive(Clone)]
pub(crate) enum Source {
    Segment(Arc<Segment>),
    /// Its readings, or its results.
    Journal(Arc<Journal>, Kind),
}

impl Source {
    /// Everything in `snapshot` that holds this kind, in order of writing.
    pub(crate) fn all(snapshot: &Snapshot, kind: Kind, log: &mut DamageLog) -> Vec<Self> {
        let segments = snapshot.segments.iter().filter(|segment| segment.label.kind == kind);
        let mut sources =
            Vec::from_iter(segments.map(|it| (it.label.first, Self::Segment(it.clone()))));
        let journals = snapshot.unsealed.iter().map(|file| (file.number, file.read(log)));
        let journals = journals.chain([(u64::MAX, snapshot.uncommitted())]);
        sources.extend(journals.map(|(number, it)| (number, Self::Journal(it.into(), kind))));
        sources.sort_by_key(|&(number, _)| number);
        sources.into_iter().map(|(_, source)| source).collect()
    }

    /// For a journal, in which any sensor's readings may be anywhere, the times that they span.
    pub(crate) fn mixed_period(&self) -> Option<Period> {
        match self {
            Self::Segment(_) => None,
            Self::Journal(journal, _) => Some(journal.period()),
        }
    }

    pub(crate) fn head(&self, log: &mut DamageLog) -> Result<Head, Error> {
        match self {
            Self::Segment(segment) => segment.head(log),
            Self::Journal(journal, Kind::Readings) => Ok(journal.head()),
            Self::Journal(journal, Kind::Results) => Ok(journal.results.head.clone()),
        }
    }

    pub(crate) fn index(&self, log: &mut DamageLog) -> Result<Index, Error> {
        match self {
            Self::Segment(segment) => segment.index(log),
            Self::Journal(journal, Kind::Readings) => {
                let pieces = journal.frames.iter().map(|frame| frame.piece.clone());
                Ok(Index { head: journal.head(), pieces: pieces.collect() })
            }
            Self::Journal(journal, Kind::Results) => Ok(journal.results.clone()),
        }
    }

    /// Gives the readings of `piece` within `range`, of the series that `rename` has numbers for.
    pub(crate) fn readings(
        &self,
        piece: &Piece,
        range: &Range<Time>,
        rename: impl Fn(SensorId, QuantityId) -> Option<(SensorId, QuantityId)>,
        log: &mut DamageLog,
        mut sink: impl FnMut(Reading),
    ) -> Result<(), Error> {
        let mut give = |(sensor, quantity), time, value| {
            sink(Reading { sensor, quantity, time, value });
        };
        if let Self::Journal(journal, _) = self {
            for Arrival { reading, .. } in journal.arrivals(piece) {
                if range.contains(&reading.time)
                    && journal.is_own(&reading)
                    && let Some(series) = rename(reading.sensor, reading.quantity)
                {
                    give(series, reading.time, reading.value);
                }
            }
            return Ok(());
        }
        let series = |column: usize| {
            rename(piece.sensor()?, piece.columns.get(column).copied().map(Extremes::quantity)?)
        };
        let unpack = |record: Record<'_>| match record {
            Record::Readings(block) => segment::unpack(&block, range, series, give),
            _ => None,
        };
        self.with_record(piece, log, unpack).map(drop)
    }

    pub(crate) fn lines(&self, piece: &Piece, log: &mut DamageLog) -> Result<Vec<Line>, Error> {
        let unpack = |record: Record<'_>| match record {
            Record::Lines(block) => results::unpack(&block),
            _ => None,
        };
        self.with_record(piece, log, unpack).map(Option::unwrap_or_default)
    }

    fn with_record<T>(
        &self,
        piece: &Piece,
        log: &mut DamageLog,
        unpack: impl FnOnce(Record<'_>) -> Option<T>,
    ) -> Result<Option<T>, Error> {
        let unpack = |bytes: &[u8]| unpack(frame::parse(bytes)?.0);
        match self {
            Self::Journal(journal, _) => Ok(unpack(journal.frame(piece.extent))),
            Self::Segment(segment) => {
                let unpacked = segment.read(piece.extent)?.and_then(|bytes| unpack(&bytes));
                if unpacked.is_none() {
                    let (offset, lost) = (piece.extent.offset, Some((piece.count, piece.period)));
                    segment.note(Damage { path: segment.path.clone(), offset, lost }, log);
                }
                Ok(unpacked)
            }
        }
    }
}
