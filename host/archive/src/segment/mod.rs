//! Segments: immutable files of blocks, followed by their index and by where its head begins.

mod block;
mod writer;

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};

use isotherm_core::Span;

pub(crate) use self::block::unpack;
pub(crate) use self::writer::SegmentWriter;
use crate::damage::DamageLog;
use crate::error::At;
use crate::frame::{self, Extent};
use crate::index::{Head, Index};
use crate::record::Record;
use crate::{Damage, Error};

/// Results have segments of their own, so that they can be evicted on their own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Readings,
    Results,
}

impl Kind {
    pub(crate) const ALL: [Self; 2] = [Self::Readings, Self::Results];

    fn extension(self) -> &'static str {
        match self {
            Self::Readings => "readings",
            Self::Results => "results",
        }
    }
}

/// What a segment's name says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Label {
    pub(crate) kind: Kind,
    /// The numbers of the first and the last journal or import that went into it.
    pub(crate) first: u64,
    pub(crate) last: u64,
    /// The archive's running time when they were written.
    pub(crate) written: (Span, Span),
}

impl Label {
    pub(crate) fn parse(name: &str) -> Option<Self> {
        let (stem, extension) = name.split_once("ms.")?;
        let kind = Kind::ALL.into_iter().find(|kind| kind.extension() == extension)?;
        let numbers: Option<Vec<u64>> = stem.split(['-', '_']).map(|it| it.parse().ok()).collect();
        let [first, last, from, to] = numbers?.try_into().ok()?;
        let span = |millis: u64| millis.try_into().ok().map(Span::from_millis);
        Some(Self { kind, first, last, written: (span(from)?, span(to)?) })
    }

    fn name(self) -> String {
        let Self { kind, first, last, written } = self;
        let [from, to] = [written.0, written.1].map(|span| span.micros() / 1000);
        format!("{first:08}-{last:08}_{from}-{to}ms.{}", kind.extension())
    }
}

pub(crate) struct Segment {
    pub(crate) path: PathBuf,
    pub(crate) label: Label,
    pub(crate) bytes: u64,
    /// Such a one is not merged, so that every scan of it goes on telling of the loss.
    is_damaged: AtomicBool,
}

impl Segment {
    pub(crate) fn new(path: PathBuf, label: Label, bytes: u64) -> Self {
        Self { path, label, bytes, is_damaged: AtomicBool::new(false) }
    }

    pub(crate) fn is_damaged(&self) -> bool {
        self.is_damaged.load(Ordering::Relaxed)
    }

    pub(crate) fn note(&self, damage: Damage, log: &mut DamageLog) {
        self.is_damaged.store(true, Ordering::Relaxed);
        log.note(damage);
    }

    /// The bytes at `extent`; none if the disk cannot give them.
    pub(crate) fn read(&self, Extent { offset, length }: Extent) -> Result<Option<Vec<u8>>, Error> {
        Ok(self
            .open()?
            .and_then(|file| self.between(&file, offset, offset.checked_add(length.into())?)))
    }

    pub(crate) fn head(&self, log: &mut DamageLog) -> Result<Head, Error> {
        match self.open()?.and_then(|file| self.stored_head(&file)) {
            Some((head, _)) => Ok(head),
            None => Ok(self.rebuild_index(log).head),
        }
    }

    pub(crate) fn index(&self, log: &mut DamageLog) -> Result<Index, Error> {
        let stored = self.open()?.and_then(|file| {
            let (head, (start, end)) = self.stored_head(&file)?;
            match frame::parse(&self.between(&file, start, end)?)? {
                (Record::Pieces(pieces), _) => Some(Index { head, pieces }),
                _ => None,
            }
        });
        Ok(stored.unwrap_or_else(|| self.rebuild_index(log)))
    }

    /// A file that someone has removed is lost like a damaged one.
    fn open(&self) -> Result<Option<File>, Error> {
        match File::open(&self.path) {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(None),
            opened => opened.map(Some).reading(&self.path),
        }
    }

    /// The head, and where the pieces begin and end.
    fn stored_head(&self, file: &File) -> Option<(Head, (u64, u64))> {
        let end = self.bytes.checked_sub(8)?;
        let start = u64::from_le_bytes(self.between(file, end, self.bytes)?.try_into().ok()?);
        match frame::parse(&self.between(file, start, end)?)? {
            (Record::Head(head, pieces), _) => Some((head, (pieces, start))),
            _ => None,
        }
    }

    fn rebuild_index(&self, log: &mut DamageLog) -> Index {
        let bytes = std::fs::read(&self.path).unwrap_or_default();
        let (mut index, mut sound_until) = (Index::default(), 0);
        for (extent, record) in frame::walk(&bytes).flatten() {
            index.add(extent, &record);
            if extent.offset == sound_until {
                sound_until += u64::from(extent.length);
            }
        }
        self.note(Damage::at(&self.path, sound_until), log);
        index
    }

    fn between(&self, file: &File, start: u64, end: u64) -> Option<Vec<u8>> {
        let mut bytes = vec![0; end.checked_sub(start).filter(|_| end <= self.bytes)? as usize];
        file.read_exact_at(&mut bytes, start).ok().map(|()| bytes)
    }
}
