//! Each bad manifest beside the message that it gets.

use super::*;
use crate::fixture::yaml;

fn parse(more: &str) -> Result<Manifest, ManifestError> {
    Manifest::parse(&yaml("near@1.0.0", "similarity", more))
}

/// The message, and what it points at.
fn complaint(text: &str) -> String {
    let error = Manifest::parse(text).unwrap_err();
    format!("{text}\n=> at `{}`: {error}\n", &text[error.place.clone()])
}

#[test]
fn mistakes_are_explained_where_they_stand() {
    let heads = [
        "",
        "name: near",
        "name: Near",
        "name: ../near",
        "version: 1.0",
        "kind: filter",
        "abi: 2",
        "name: [near",
        "nmae: near",
    ];
    let tails = [
        "name: twice",
        "limits:\n\tmemory: 4MiB",
        "capabilities: [i2c]",
        "capabilities: [network]",
        "requires: {near: '1'}",
        "requires: {far: newest}",
        "limits: {memory: 16}",
        "limits: {deadline: 5}",
        "parameters: {Reach: {type: number, description: d}}",
        "parameters: {reach: {type: number}}",
        "parameters: {reach: {type: float, description: d}}",
        "parameters: {reach: {type: number, description: d, default: far}}",
        "parameters: {reach: {type: number, description: d, default: .nan}}",
        "parameters: {reach: {type: number, description: d, default: 0, min: 1}}",
        "parameters: {reach: {type: number, description: d, min: 2, max: 1}}",
        "parameters: {reach: {type: number, description: d, required: true, default: 1}}",
        "parameters: {reach: {type: number, description: d, choices: [a]}}",
        "parameters: {mode: {type: text, description: d, choices: [a, b], default: c}}",
        "parameters: {on: {type: flag, description: d, min: false}}",
        "parameters: {a: {type: flag, description: d}, a: {type: text, description: d}}",
    ];
    let head = yaml("near@1.0.0", "similarity", "");
    let tails = tails.map(|tail| complaint(&format!("{head}{tail}")).replace(&head, ""));
    insta::assert_snapshot!(
        "mistakes",
        [heads.map(complaint).join("\n"), tails.join("\n")].join("\n")
    );
}

#[test]
fn a_byte_order_mark_and_crlf_change_nothing() {
    let saved =
        |more| format!("\u{feff}{}", yaml("near@1.0.0", "join", more).replace('\n', "\r\n"));
    assert_eq!(Manifest::parse(&saved("")).unwrap().name, "near");
    assert!(complaint(&saved("description: \"é\"\nlimit: 1\n")).contains("at `limit`"));
}

#[test]
fn limits_hold_up_to_their_bounds_and_no_further() {
    for (key, under, least, most, over) in [
        ("memory", "2047KiB", "2MiB", "2GiB", "2049MiB"),
        ("deadline", "9ms", "10ms", "10s", "10001ms"),
    ] {
        let accepted = |value| parse(&format!("limits: {{{key}: {value}}}")).is_ok();
        assert_eq!([under, least, most, over].map(accepted), [false, true, true, false]);
    }
    let limited = parse("limits: {memory: 3 MiB, deadline: 2s}").unwrap();
    assert_eq!((limited.memory(), limited.deadline()), (3 << 20, Span::from_secs(2)));
}

#[test]
fn names_and_manifests_may_be_just_so_long() {
    assert!(check_name(&"a".repeat(MAX_NAME), '-').is_ok());
    assert!(check_name(&"a".repeat(MAX_NAME + 1), '-').is_err());
    let room = Manifest::MAX_BYTES - yaml("near@1.0.0", "similarity", "").len();
    assert!(parse(&"#".repeat(room)).is_ok());
    assert!(parse(&"#".repeat(room + 1)).is_err());
}

#[test]
fn a_manifest_of_brackets_is_refused_unparsed() {
    let error = Manifest::parse(&"{".repeat(Manifest::MAX_BYTES)).unwrap_err();
    assert_eq!(error.message, "over 128 lists and maps are open here; close some");
    assert_eq!(error.place, 128..129);
}
