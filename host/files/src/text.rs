//! Turns bytes into text. `chardetng` names the encoding, and `encoding_rs` decodes it.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Decoder, DecoderResult, Encoding, UTF_8, UTF_16BE, UTF_16LE};

const PIECE: u64 = 64 << 10;

/// Reads a manifest, a query or another file of at most `limit` bytes; `-` is standard input.
pub fn read_text(path: &Path, limit: usize) -> io::Result<String> {
    let source: Box<dyn Read> =
        if path == "-" { Box::new(io::stdin()) } else { Box::new(File::open(path)?) };
    let (mut reader, mut text) = (TextReader::new(source), String::new());
    while reader.append_to(&mut text)? {
        if text.len() > limit {
            return Err(io::Error::other(format!("it has more than {limit} bytes")));
        }
    }
    Ok(text)
}

/// Text in UTF-8, UTF-16 or Latin-1, a piece at a time and without its byte order mark.
pub struct TextReader<R> {
    source: BufReader<R>,
    bytes: Vec<u8>,
    /// None while all has been ASCII.
    decoder: Option<Decoder>,
    /// The encoding that the latest piece broke.
    broken: Option<&'static Encoding>,
}

impl<R: Read> TextReader<R> {
    /// Reads nothing yet.
    pub fn new(source: R) -> Self {
        Self { source: BufReader::new(source), bytes: Vec::new(), decoder: None, broken: None }
    }

    /// Appends the next piece to `text`, and says whether there was one. Bytes that do not fit
    /// the encoding give [`io::ErrorKind::InvalidData`], once all before them is handed out.
    pub fn append_to(&mut self, text: &mut String) -> io::Result<bool> {
        if let Some(name) = self.broken.map(Encoding::name) {
            let message = format!("it starts as {name}, but does not go on so; save it as UTF-8");
            return Err(io::Error::new(io::ErrorKind::InvalidData, message));
        }
        self.bytes.clear();
        self.source.by_ref().take(PIECE).read_to_end(&mut self.bytes)?;
        // Half a word would mislead the detector.
        self.source.by_ref().take(PIECE).read_until(b'\n', &mut self.bytes)?;
        if self.decoder.is_none() {
            self.decoder = encoding_of(&self.bytes).map(Encoding::new_decoder);
        }
        let (mut ascii, ended) = (UTF_8.new_decoder(), self.source.fill_buf()?.is_empty());
        let decoder = self.decoder.as_mut().unwrap_or(&mut ascii);
        if !self.bytes.is_empty() {
            text.reserve(decoder.max_utf8_buffer_length(self.bytes.len()).unwrap_or_default());
            let (result, _) =
                decoder.decode_to_string_without_replacement(&self.bytes, text, ended);
            self.broken = (result != DecoderResult::InputEmpty).then(|| decoder.encoding());
        }
        Ok(!self.bytes.is_empty())
    }
}

/// None for ASCII. A byte order mark overrules this, in the decoder.
fn encoding_of(bytes: &[u8]) -> Option<&'static Encoding> {
    match bytes {
        // The detector does not know UTF-16.
        [1..=255, 0, 1..=255, 0, ..] => Some(UTF_16LE),
        [0, 1..=255, 0, 1..=255, ..] => Some(UTF_16BE),
        _ if bytes.is_ascii() => None,
        _ => {
            // It gets one word and a Western domain, or takes a column of `µS/cm` for Chinese.
            let mut words = bytes.split_inclusive(|byte| b" \t\r\n,;|".contains(byte));
            let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
            detector.feed(words.find(|word| !word.is_ascii())?, true);
            Some(detector.guess(Some(b"fr"), Utf8Detection::Allow))
        }
    }
}

#[cfg(test)]
mod tests {
    use encoding_rs::WINDOWS_1252;

    use super::*;

    fn read(bytes: &[u8], limit: usize) -> io::Result<String> {
        let file = tempfile::NamedTempFile::new()?;
        std::fs::write(&file, bytes)?;
        read_text(file.path(), limit)
    }

    #[test]
    fn each_encoding_gives_the_same_text_wherever_the_first_accent_is() {
        let words = "café °C ºC 21.5°F µg/m³ µS/cm W/m² m³ Île Süd Außen Ålesund Tromsø ø Niño São \
                     Þingvellir Hveragerði Cœur città € ‰ ±0.5 48°51'18N 1\u{a0}013 Temp(µS/cm)";
        let blanks = [2, PIECE - 4, PIECE + 9].into_iter().chain([2; 99]);
        for (word, blanks) in words.split(' ').zip(blanks) {
            let text = "\n".repeat(blanks as usize) + &format!("{word},{word}\n").repeat(50);
            let mut files = vec![WINDOWS_1252.encode(&text).0.into_owned()];
            for text in [text.clone(), format!("\u{feff}{text}")] {
                files.push(text.encode_utf16().flat_map(u16::to_le_bytes).collect());
                files.push(text.encode_utf16().flat_map(u16::to_be_bytes).collect());
                files.push(text.into());
            }
            for (number, file) in files.iter().enumerate() {
                assert!(read(file, usize::MAX).unwrap() == text, "{word} in file {number}");
            }
        }
    }

    #[test]
    fn a_file_that_is_too_long_or_changes_its_encoding_is_refused() {
        assert_eq!(read(b"abc", 3).unwrap(), "abc");
        assert_eq!(read(b"abcd", 3).unwrap_err().to_string(), "it has more than 3 bytes");
        let mixed = read(b"caf\xc3\xa9\ncaf\xe9\n", 99).unwrap_err();
        assert_eq!(mixed.kind(), io::ErrorKind::InvalidData);
    }
}
