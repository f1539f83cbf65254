//! Weighs YAML before it is read.
//!
//! serde_yaml holds every event of a document at once, copies what an alias names each time, and
//! checks the depth last. This walks the events of the same parser, and holds none of them.
#![expect(unsafe_code, reason = "the parser under serde_yaml has no safe interface")]

use std::collections::HashMap;
use std::ffi::{CStr, CString};
use std::marker::PhantomData;
use std::mem::MaybeUninit;

use libyaml_rs as sys;

const MAX_DEPTH: usize = 128;
/// Roughly what a value takes once it is read, beside its text.
const VALUE_BYTES: usize = 96;

/// Where and why a document is too much.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Excess {
    /// The byte at which that shows.
    pub at: usize,
    /// The cause.
    pub message: String,
    /// The fix.
    pub help: &'static str,
}

/// Refuses `yaml` if it is nested too deeply, or would take more than `most` bytes once it is read.
/// A mistake in its syntax is left for the reader, which stops at the same place.
pub fn weigh(yaml: &str, most: usize) -> Result<(), Excess> {
    let (mut anchors, mut open, mut total) = (HashMap::new(), Vec::new(), 0);
    for (at, event) in Events::of(yaml) {
        match event {
            Event::Open(anchor) => {
                // An alias inside what it names would never end.
                anchors.extend(anchor.clone().map(|anchor| (anchor, most)));
                open.push((anchor, total));
                total += VALUE_BYTES;
            }
            Event::Close => {
                anchors.extend(open.pop().and_then(|(it, before)| Some((it?, total - before))));
            }
            Event::Scalar(anchor, length) => {
                anchors.extend(anchor.map(|anchor| (anchor, VALUE_BYTES + length)));
                total += VALUE_BYTES + length;
            }
            Event::Alias(anchor) => total += anchor.and_then(|it| anchors.get(&it)).unwrap_or(&0),
            Event::Other => total += VALUE_BYTES,
        }
        let excess =
            |message, help| Err(Excess { at: yaml.floor_char_boundary(at), message, help });
        if open.len() > MAX_DEPTH {
            return excess(format!("over {MAX_DEPTH} lists and maps are open here"), "close some");
        } else if total > most {
            let message = format!("with each alias written out, it passes {} MiB here", most >> 20);
            return excess(message, "use fewer values, or aliases of smaller things");
        }
    }
    Ok(())
}

enum Event {
    Open(Option<CString>),
    Close,
    Scalar(Option<CString>, usize),
    Alias(Option<CString>),
    Other,
}

/// The parser points to itself, so it stays in its box.
struct Events<'a>(*mut sys::yaml_parser_t, PhantomData<&'a str>);

impl<'a> Events<'a> {
    fn of(yaml: &'a str) -> Self {
        let parser = Box::into_raw(Box::new(MaybeUninit::<sys::yaml_parser_t>::uninit())).cast();
        // SAFETY: the first call fills the box, and never fails. `yaml` outlives the parser.
        unsafe {
            _ = sys::yaml_parser_initialize(parser);
            sys::yaml_parser_set_encoding(parser, sys::YAML_UTF8_ENCODING);
            sys::yaml_parser_set_input_string(parser, yaml.as_ptr(), yaml.len() as u64);
        }
        Self(parser, PhantomData)
    }
}

impl Iterator for Events<'_> {
    type Item = (usize, Event);

    fn next(&mut self) -> Option<Self::Item> {
        let mut event = MaybeUninit::<sys::yaml_event_t>::uninit();
        // SAFETY: the parser is initialised, and a call that succeeds fills the event. Its type says
        // which part of the union is there, and an anchor is null or ends in a zero.
        unsafe {
            sys::yaml_parser_parse(self.0, event.as_mut_ptr()).ok.then_some(())?;
            let event = event.assume_init_mut();
            let name = |it: *mut u8| (!it.is_null()).then(|| CStr::from_ptr(it.cast()).to_owned());
            let own = match event.type_ {
                sys::YAML_NO_EVENT => return None,
                sys::YAML_SEQUENCE_START_EVENT => {
                    Event::Open(name(event.data.sequence_start.anchor))
                }
                sys::YAML_MAPPING_START_EVENT => Event::Open(name(event.data.mapping_start.anchor)),
                sys::YAML_SEQUENCE_END_EVENT | sys::YAML_MAPPING_END_EVENT => Event::Close,
                sys::YAML_SCALAR_EVENT => {
                    Event::Scalar(name(event.data.scalar.anchor), event.data.scalar.length as usize)
                }
                sys::YAML_ALIAS_EVENT => Event::Alias(name(event.data.alias.anchor)),
                _ => Event::Other,
            };
            let at = event.start_mark.index as usize;
            sys::yaml_event_delete(event);
            Some((at, own))
        }
    }
}

impl Drop for Events<'_> {
    fn drop(&mut self) {
        // SAFETY: `of` made this box and initialised the parser in it, and nothing else has either.
        unsafe {
            sys::yaml_parser_delete(self.0);
            drop(Box::from_raw(self.0));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MOST: usize = 1 << 20;

    #[test]
    fn only_real_nesting_counts() {
        let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
        assert_eq!(weigh(&nested(MAX_DEPTH), MOST), Ok(()));
        assert_eq!(weigh(&nested(MAX_DEPTH + 1), MOST).unwrap_err().at, MAX_DEPTH);
        assert_eq!(weigh(&"- ".repeat(200), MOST).unwrap_err().at, 2 * MAX_DEPTH);
        let brackets = "[".repeat(200);
        assert_eq!(weigh(&format!("a: '{brackets}' # {brackets}"), MOST), Ok(()));
    }

    #[test]
    fn an_alias_weighs_as_much_as_what_it_names() {
        let aliases = |count| format!("[&a [{}], {}]", "x".repeat(100_000), "*a,".repeat(count));
        assert_eq!(weigh(&aliases(9), MOST), Ok(()));
        assert!(aliases(10)[weigh(&aliases(10), MOST).unwrap_err().at..].starts_with("*a,]"));
        assert!(weigh("&a [*a]", MOST).is_err());
    }

    #[test]
    fn broken_syntax_is_left_to_the_reader() {
        for broken in ["a: [b", "*nothing", "a: \"b", "\t- \u{0}", ""] {
            assert_eq!(weigh(broken, MOST), Ok(()));
        }
    }
}
