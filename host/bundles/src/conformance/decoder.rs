//! The rules for a decoder. The kit cannot know its format, so it tries what any topic may bring.

use isotherm_core::service::{Cause, Decoder, Fault};
use serde_json::Value;

use super::{Outcome, Rule, START, require};
use crate::{Binding, Sandbox};

pub(super) const RULES: &[Rule] = &[
    ("gives JSON records for a message, or rejects it", answers_are_sound),
    ("takes over from its own snapshot, and survives a foreign one", can_be_swapped_in),
];

/// Bytes of each short length and of some long ones, and some text.
fn payloads() -> impl Iterator<Item = Vec<u8>> {
    let mut random = fastrand::Rng::with_seed(6);
    let lengths = (1..=64).chain([255, 4096]);
    let bytes = lengths.flat_map(move |length| {
        [vec![0; length], vec![0xff; length], (0..length).map(|_| random.u8(..)).collect()]
    });
    bytes.chain(["21.5", "online", "{}", "[]", r#"{"data": "00"}"#, "\"é"].map(Vec::from))
}

/// Gives how many of the payloads it reads. A script may reject one by throwing.
fn decode_all(decoder: &mut dyn Decoder) -> Outcome<usize> {
    let mut read = 0;
    for payload in payloads() {
        let json = match decoder.decode(START, "field/bed-1", &payload) {
            Ok(Err(_)) | Err(Fault { cause: Cause::Exception(_), .. }) => continue,
            answer => answer?.unwrap_or_default(),
        };
        let is_sound =
            matches!(serde_json::from_str(&json), Ok(Value::Object(_) | Value::Array(_)));
        require!(
            is_sound,
            "for the bytes {:.64} it gave {json:.200}, which is no JSON record",
            hex::encode(payload)
        );
        read += 1;
    }
    Ok(read)
}

fn answers_are_sound(sandbox: &Sandbox, binding: &Binding) -> Outcome {
    let read = decode_all(&mut *sandbox.decoder(binding)?)?;
    Ok(Some(format!("it read {read} of {} made-up messages", payloads().count())))
}

fn can_be_swapped_in(sandbox: &Sandbox, binding: &Binding) -> Outcome {
    let [mut old, mut heir, mut stranger] =
        [sandbox.decoder(binding)?, sandbox.decoder(binding)?, sandbox.decoder(binding)?];
    decode_all(&mut *old)?;
    heir.restore(&old.snapshot()?)?;
    super::offer_foreign_snapshots(&mut *stranger)?;
    decode_all(&mut *heir).and_then(|_| decode_all(&mut *stranger)).map(|_| None)
}
