//! What queries said: lines of text, kept in order of writing.

use std::borrow::Borrow;
use std::collections::{BTreeSet, VecDeque};
use std::io::{Read, Write};
use std::ops::Range;
use std::sync::Arc;

use flate2::Compression;
use flate2::read::DeflateDecoder;
use flate2::write::DeflateEncoder;
use isotherm_core::Time;
use serde::{Deserialize, Serialize};

use crate::damage::DamageLog;
use crate::index::{Period, Piece};
use crate::pending::MAX_TEXT;
use crate::record::{Lines, Record};
use crate::segment::Kind;
use crate::source::Source;
use crate::state::Shared;
use crate::{Damage, Error};

/// A block ends with the line at which its text reaches this size.
pub(crate) const BLOCK_TEXT: usize = 256 << 10;

/// One thing that a query said.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Line {
    /// What a range of time selects it by.
    pub time: Time,
    /// What it tells of.
    pub kind: LineKind,
    /// As it was published.
    pub text: String,
}

/// What a line tells of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum LineKind {
    /// A result.
    Result,
    /// A change of the query's state.
    State,
    /// What someone did about an alarm.
    Action,
}

impl Line {
    pub(crate) fn size(&self) -> usize {
        size_of::<Self>() + self.text.len()
    }
}

/// Packs `lines` into as many blocks as they need.
pub(crate) fn blocks<'a>(
    query: &'a str,
    mut lines: &'a [impl Borrow<Line> + Serialize],
) -> impl Iterator<Item = Record<'static>> {
    std::iter::from_fn(move || {
        let mut size = 0;
        let fitting = lines.iter().map(Borrow::borrow).take_while(|line: &&Line| {
            size += line.size();
            size - line.size() < BLOCK_TEXT
        });
        let block = lines.split_off(..fitting.count()).filter(|block| !block.is_empty())?;
        let text = postcard::to_stdvec(block).expect("a slice has a known length");
        let mut encoder = DeflateEncoder::new(Vec::new(), Compression::default());
        let deflated = encoder.write_all(&text).and_then(|()| encoder.finish());
        Some(Record::Lines(Lines {
            query: query.to_owned(),
            period: Period::of(block.iter().map(|line| line.borrow().time)),
            count: block.len() as u32,
            deflated: deflated.expect("memory takes every write").into(),
        }))
    })
}

pub(crate) fn unpack(block: &Lines<'_>) -> Option<Vec<Line>> {
    let mut text = Vec::new();
    DeflateDecoder::new(&*block.deflated).take(2 * MAX_TEXT as u64).read_to_end(&mut text).ok()?;
    postcard::from_bytes(&text).ok()
}

/// The names of the queries that have lines in the archive.
pub(crate) fn queries(shared: &Arc<Shared>) -> Result<BTreeSet<String>, Error> {
    let (mut names, mut log) = (BTreeSet::new(), DamageLog::new(shared));
    for source in Source::all(&shared.snapshot(), Kind::Results, &mut log) {
        names.extend(source.head(&mut log)?.owners.into_iter().map(|it| it.description.name));
    }
    Ok(names)
}

/// One query's lines within a range of time, in the order that it said them.
pub struct Results {
    query: String,
    times: Range<Time>,
    sources: VecDeque<Source>,
    pieces: VecDeque<(Source, Piece)>,
    log: DamageLog,
}

impl Results {
    pub(crate) fn new(shared: &Arc<Shared>, query: &str, times: Range<Time>) -> Self {
        let mut log = DamageLog::new(shared);
        let sources = Source::all(&shared.snapshot(), Kind::Results, &mut log).into();
        Self { query: query.to_owned(), times, sources, pieces: VecDeque::new(), log }
    }

    /// The lines of the next block, which may be none of those wanted; nothing at the end.
    pub fn next_batch(&mut self) -> Result<Option<Vec<Line>>, Error> {
        loop {
            if let Some((source, piece)) = self.pieces.pop_front() {
                let mut lines = source.lines(&piece, &mut self.log)?;
                lines.retain(|line| self.times.contains(&line.time));
                return Ok(Some(lines));
            }
            let Some(source) = self.sources.pop_front() else { return Ok(None) };
            let index = source.index(&mut self.log)?;
            let is_wanted = |piece: &Piece| {
                let owner = piece.owner.and_then(|owner| index.head.owners.get(owner as usize));
                piece.period.touches(&self.times)
                    && owner.is_some_and(|owner| owner.description.name == self.query)
            };
            let wanted = index.pieces.into_iter().filter(is_wanted);
            self.pieces.extend(wanted.map(|piece| (source.clone(), piece)));
        }
    }

    /// The damage met so far.
    pub fn damage(&self) -> &[Damage] {
        &self.log.met
    }
}
