//! Settles from a whole file what one cell leaves open.
//!
//! Every cell rules out the conventions under which it makes no sense. An ambiguous cell is read
//! by a guess, and if the file then proves the guess wrong, it is read again.

use crate::Problem;

/// One of a few ways to write something.
pub(crate) trait Convention: Copy + PartialEq + 'static {
    const ALL: &[Self];

    /// A bit of its own.
    fn bit(self) -> u8;

    /// The flag that chooses it, with its value.
    fn flag(self) -> &'static str;
}

/// What the cells so far say about one convention.
pub(crate) struct Evidence<C> {
    chosen: Option<C>,
    /// Some cell depended on what was chosen.
    heeded: bool,
    possible: u8,
    guessed: u8,
    /// Some guess was not the customary reading, and needs proof.
    needs_proof: bool,
    /// The line and description of the first ambiguous cell, and its conventions.
    doubt: Option<(u64, String, Vec<C>)>,
}

impl<C: Convention> Evidence<C> {
    pub(crate) fn new(chosen: Option<C>) -> Self {
        Self {
            chosen,
            heeded: false,
            possible: u8::MAX,
            guessed: 0,
            needs_proof: false,
            doubt: None,
        }
    }

    pub(crate) fn chosen(&self) -> Option<C> {
        self.chosen
    }

    /// Whether the cells are read as was chosen, and not whatever was.
    pub(crate) fn follows_choice(&self) -> bool {
        self.heeded || self.chosen.is_some_and(|chosen| self.possible == chosen.bit())
    }

    /// Notes a cell that makes sense under `convention` alone.
    #[inline]
    pub(crate) fn prove(&mut self, convention: C) {
        self.possible &= convention.bit();
    }

    /// Picks among a cell's meanings. If the first is `customary`, it stands unless disproved.
    pub(crate) fn pick<T: Copy + PartialEq>(
        &mut self,
        meanings: &[(C, T)],
        customary: bool,
        line: u64,
        describe: impl FnOnce() -> String,
    ) -> Option<T> {
        if let Some(chosen) = self.chosen {
            self.heeded = true;
            return meanings.iter().find(|(own, _)| *own == chosen).map(|&(_, meaning)| meaning);
        }
        let &(guess, meaning) = meanings.first()?;
        self.possible &= meanings.iter().fold(0, |bits, (own, _)| bits | own.bit());
        if meanings.iter().any(|&(_, other)| other != meaning) {
            if self.doubt.is_none() || !(customary || self.needs_proof) {
                self.doubt = Some((line, describe(), meanings.iter().map(|m| m.0).collect()));
            }
            self.guessed |= guess.bit();
            self.needs_proof |= !customary;
        }
        Some(meaning)
    }

    /// Lets each column that proves nothing by itself go by what the others prove.
    pub(crate) fn pool<'a>(columns: impl Iterator<Item = &'a mut Self>) {
        let columns: Vec<_> = columns.collect();
        let shared = columns.iter().fold(u8::MAX, |bits, column| bits & column.possible);
        for column in columns.into_iter().filter(|column| column.possible.count_ones() > 1) {
            column.possible = shared;
        }
    }

    /// Once the file is read: the convention to insist on. If it is not the one that was chosen,
    /// a guess was wrong, and the file must be read again.
    pub(crate) fn verdict(&self) -> Result<Option<C>, Problem> {
        let Some((line, cell, conventions)) = &self.doubt else { return Ok(self.chosen) };
        let remaining: Vec<_> = C::ALL.iter().filter(|c| self.possible & c.bit() != 0).collect();
        let why = match remaining[..] {
            [&proved] => return Ok((self.guessed != proved.bit()).then_some(proved)),
            [] => "other rows disagree with each other",
            _ if self.needs_proof => "no other row settles it",
            _ => return Ok(None),
        };
        let flags: Vec<_> = conventions.iter().map(|convention| convention.flag()).collect();
        Err(Problem::at(*line, format!("{cell}, and {why}; pass {}", flags.join(" or "))))
    }
}
