//! Damage that mostly follows the grain of a format: whole tokens are changed, moved and repeated.

use fastrand::Rng;

/// A repeat stops here, which is past most limits on a count or a name.
const MAX_INPUT: usize = 20_000;

/// What tends to break a reader of numbers or of text.
const NUMBERS: &str = "0 -0 -1 1 007 .5 5. 0.0000001 1e-320 1e18 1e308 -1e308 1e999 NaN inf 0x7f 24 60 \
    255 256 9999 65536 2147483648 4294967296 100000000000 253402300800 9007199254740993 \
    9223372036854 9223372036854775807 -9223372036854775808 18446744073709551616";
const CHARACTERS: &str =
    "\0\t\r\n \u{1b}\u{85}\u{a0}\u{301}\u{2028}\u{202e}\u{feff}éİß°−“’٣𝟗🌡\"'\\,;:.-+=#@/*()[]{}";

#[derive(Clone, Copy)]
pub(super) enum Grammar {
    /// Words, numbers and signs. These are words of its own, parted by white space.
    Text(&'static str),
    /// Variable-length integers and raw floats.
    Binary,
}

impl Grammar {
    /// `parent` with a few changes, of which some take a piece of `donor`.
    pub(super) fn mutate(self, parent: &[u8], donor: &[u8], rng: &mut Rng) -> Vec<u8> {
        let mut input = self.change(parent, donor, rng);
        while rng.u8(..3) == 0 {
            input = self.change(&input, donor, rng);
        }
        input
    }

    fn change(self, input: &[u8], donor: &[u8], rng: &mut Rng) -> Vec<u8> {
        let [before, run, after] = self.cut(input, rng);
        let middle = match rng.u8(..16) {
            0..=5 => self.word_like(run, rng),
            6 | 7 => [&self.word(rng), run].concat(),
            8 | 9 => Vec::new(),
            10 => self.cut(donor, rng)[1].to_vec(),
            11 => [self.cut(donor, rng)[1], run].concat(),
            12 => {
                let room = MAX_INPUT.saturating_sub(input.len()) / run.len().max(1);
                run.repeat(1 + rng.choice([1, 1, 2, 16, 64, 256, room]).unwrap().min(room))
            }
            13 => return [before, self.cut(donor, rng)[2]].concat(),
            14 => return input[..rng.usize(..=input.len())].to_vec(),
            _ => return flip_a_bit(input, rng),
        };
        [before, &middle, after].concat()
    }

    /// Cuts a run of tokens, usually of one, out of `input`.
    fn cut<'a>(self, input: &'a [u8], rng: &mut Rng) -> [&'a [u8]; 3] {
        let is_word = |byte: &u8| byte.is_ascii_alphanumeric() || !byte.is_ascii();
        let goes_on = |a: &u8, b: &u8| match self {
            Self::Text(_) => is_word(a) && is_word(b),
            Self::Binary => a & 0x80 != 0,
        };
        let lengths: Vec<_> = input.chunk_by(goes_on).map(<[u8]>::len).collect();
        let (skipped, rest) = lengths.split_at(rng.usize(..lengths.len().max(1)));
        let count = if rng.u8(..3) == 0 { rng.usize(2..12) } else { 1 };
        let (before, rest_of_input) = input.split_at(skipped.iter().sum());
        let (run, after) = rest_of_input.split_at(rest.iter().take(count).sum());
        [before, run, after]
    }

    /// A number for a number, since that is likely to get past the syntax.
    fn word_like(self, run: &[u8], rng: &mut Rng) -> Vec<u8> {
        match self {
            Self::Text(_) if run.iter().all(u8::is_ascii_digit) => one_of(NUMBERS, rng),
            _ => self.word(rng),
        }
    }

    fn word(self, rng: &mut Rng) -> Vec<u8> {
        match (self, rng.u8(..4)) {
            (Self::Text(_), 0) => one_of(NUMBERS, rng),
            (Self::Text(_), 1) => {
                rng.choice(Vec::from_iter(CHARACTERS.chars())).unwrap().to_string().into()
            }
            (Self::Text(words), _) => one_of(words, rng),
            (Self::Binary, 0) => {
                let floats = [f64::NAN, f64::INFINITY, f64::MAX, f64::MIN, -0.0];
                rng.choice(floats).unwrap().to_le_bytes().into()
            }
            (Self::Binary, 1) => vec![rng.u8(..4)],
            (Self::Binary, _) => {
                let bits = rng.choice([7, 16, 24, 31, 32, 48, 63, 64, 64, 64]).unwrap();
                postcard::to_stdvec(&((u64::MAX >> (64 - bits)) - rng.u64(..2))).unwrap()
            }
        }
    }
}

fn one_of(words: &str, rng: &mut Rng) -> Vec<u8> {
    rng.choice(Vec::from_iter(words.split_whitespace())).unwrap().into()
}

fn flip_a_bit(input: &[u8], rng: &mut Rng) -> Vec<u8> {
    let mut input = input.to_vec();
    if let Some(byte) = rng.choice(&mut input) {
        *byte ^= 1 << rng.u8(..8);
    }
    input
}
