//! Merges segments into one, a few blocks at a time.

use std::collections::BTreeMap;
use std::sync::Arc;

use isotherm_core::{QuantityId, SensorId, Time};

use crate::damage::DamageLog;
use crate::index::{Index, Piece, number};
use crate::record::Description;
use crate::scan::Row;
use crate::segment::{Kind, Label, Segment, SegmentWriter};
use crate::source::Source;
use crate::state::Shared;
use crate::{Error, Line, results};

/// Writes and names the segment that replaces `run`. None if one of them proves to be damaged, or
/// the archive is being closed.
pub(super) fn merge(shared: &Arc<Shared>, run: &[Arc<Segment>]) -> Result<Option<Segment>, Error> {
    let (first, last) = (run[0].label, run[run.len() - 1].label);
    let sources = Vec::from_iter(run.iter().cloned().map(Source::Segment));
    let (draft, log) = (shared.folder.draft("merge")?, &mut DamageLog::new(shared));
    let writer = match first.kind {
        Kind::Readings => {
            let Inventory { owners, quantities, numbers } = Inventory::of(&sources, log)?;
            let mut writer = SegmentWriter::new(draft, quantities);
            for (sensor, blocks) in owners {
                if super::is_stopping(shared) {
                    return Ok(None);
                }
                writer.begin(&sensor)?;
                copy_readings(blocks, &sources, &numbers, &mut writer, log)?;
            }
            writer
        }
        Kind::Results => {
            let mut writer = SegmentWriter::new(draft, Vec::new());
            copy_results(&sources, &mut writer, log)?;
            writer
        }
    };
    if !log.met.is_empty() {
        return Ok(None);
    }
    let label = Label { last: last.last, written: (first.written.0, last.written.1), ..first };
    writer.finish()?.map(|finished| finished.publish(&shared.folder, label)).transpose()
}

/// A piece, and the places of its source and of itself in the order of writing.
type Block = ((u32, u32), Piece);

/// The blocks of some sources, by owner.
struct Inventory {
    /// By name, and then in order of writing.
    owners: Vec<(Description, Vec<Block>)>,
    quantities: Vec<String>,
    /// For each source, the numbers that its quantities have here.
    numbers: Vec<Vec<QuantityId>>,
}

impl Inventory {
    fn of(sources: &[Source], log: &mut DamageLog) -> Result<Self, Error> {
        let mut by_name = BTreeMap::<String, Vec<(Description, Vec<Block>)>>::new();
        let (mut quantities, mut numbers) = (Vec::new(), Vec::new());
        for (source, rank) in sources.iter().zip(0..) {
            let Index { head, pieces } = source.index(log)?;
            let renumber = |name: &String| QuantityId(number(&mut quantities, name));
            numbers.push(head.quantities.iter().map(renumber).collect());
            let mut pieces = pieces.into_iter().zip(0..).peekable();
            for (owner, place) in head.owners.into_iter().zip(0..) {
                let own = std::iter::from_fn(|| pieces.next_if(|it| it.0.owner == Some(place)));
                let blocks = own.map(|(piece, number)| ((rank, number), piece));
                let versions = by_name.entry(owner.description.name.clone()).or_default();
                match versions.last_mut().filter(|(last, _)| *last == owner.description) {
                    Some((_, earlier)) => earlier.extend(blocks),
                    None => versions.push((owner.description, blocks.collect())),
                }
            }
        }
        Ok(Self { owners: by_name.into_values().flatten().collect(), quantities, numbers })
    }
}

fn copy_readings(
    mut blocks: Vec<Block>,
    sources: &[Source],
    numbers: &[Vec<QuantityId>],
    writer: &mut SegmentWriter,
    log: &mut DamageLog,
) -> Result<(), Error> {
    blocks.sort_by_key(|(_, piece)| piece.period.first);
    let (mut blocks, mut rows) = (blocks.into_iter().peekable(), Vec::new());
    while let Some((rank, piece)) = blocks.next() {
        let (source, numbers) = (&sources[rank.0 as usize], &numbers[rank.0 as usize]);
        let rename = |_, quantity: QuantityId| Some((SensorId(0), numbers[quantity.index()]));
        let add = |reading| rows.push(Row { reading, rank });
        source.readings(&piece, &(Time::MIN..Time::MAX), rename, log, add)?;
        Row::sort(&mut rows);
        let next = blocks.peek().map_or(Time::MAX, |(_, piece)| piece.period.first);
        let ready = rows.partition_point(|row| row.reading.time < next);
        rows.drain(..ready).try_for_each(|row| writer.push(&row.reading))?;
    }
    Ok(())
}

pub(super) fn copy_results(
    sources: &[Source],
    writer: &mut SegmentWriter,
    log: &mut DamageLog,
) -> Result<(), Error> {
    for (query, blocks) in Inventory::of(sources, log)?.owners {
        let (mut lines, mut blocks) = (Vec::new(), blocks.into_iter().peekable());
        while let Some(((source, _), piece)) = blocks.next() {
            lines.extend(sources[source as usize].lines(&piece, log)?);
            let size: usize = lines.iter().map(Line::size).sum();
            if size >= 4 * results::BLOCK_TEXT || blocks.peek().is_none() {
                results::blocks(&query.name, &lines).try_for_each(|block| writer.put(&block))?;
                lines.clear();
            }
        }
    }
    Ok(())
}
