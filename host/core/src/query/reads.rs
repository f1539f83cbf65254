//! What a query expects of the sensors, and what to tell the user when they do not have it.

use std::collections::BTreeSet;

use super::lexer::Name;
use super::summary::{Mention, Part, Summary};
use super::{Choice, Condition, Query, QueryError, Term, suggest};
use crate::text::quoted;
use crate::{Sensor, Span};

/// The most names that a message lists.
const LISTED: usize = 12;

/// The summaries of `query`, each with the parts that come before it.
fn summaries(query: &Query) -> impl Iterator<Item = (&Summary, &[Part])> {
    let parts = query.with();
    let last = query.summary().map(|summary| (&**summary, parts));
    parts.iter().enumerate().map(|(at, part)| (&*part.summary, &parts[..at])).chain(last)
}

fn is_derived(quantity: &str, parts: &[Part]) -> bool {
    parts.iter().flat_map(Part::quantities).any(|column| column == quantity)
}

/// Terms that together take in every real reading that `query` may use, each with its window.
pub(super) fn sources(query: &Query) -> Vec<(Term, Option<Span>)> {
    let mut terms = Vec::new();
    for (summary, parts) in summaries(query) {
        let slots = &summary.slots;
        for (at, input) in
            slots.inputs.iter().enumerate().filter(|it| !is_derived(&it.1.name, parts))
        {
            let pinned =
                slots.pins.iter().filter(|pin| pin.input == at).map(|pin| pin.sensor.clone());
            let pinned = Some(Choice { texts: pinned.collect(), negated: false });
            let pinned =
                pinned.filter(|it| !it.texts.is_empty()).map(|it| vec![Condition::Sensor(it)]);
            let named = (slots.named & 1 << at != 0)
                .then(|| Vec::from_iter(summary.selection.clone().map(Condition::Where)));
            let term = |conditions| Term {
                quantity: input.name.clone(),
                alias: None,
                place: input.place.clone(),
                conditions,
            };
            terms.extend(
                named.into_iter().chain(pinned).map(|it| (term(it), summary.cover.window())),
            );
        }
    }
    let own = query.terms().iter().filter(|term| !is_derived(&term.quantity, query.with()));
    terms.extend(own.map(|term| (term.clone(), query.window())));
    terms
}

/// Refuses the first real quantity of `query` that is not among `known`.
pub(super) fn check_quantities(query: &Query, known: &[&str]) -> Result<(), QueryError> {
    let sources = query.sources();
    let Some(Term { quantity, place, .. }) =
        sources.iter().find(|it| !known.contains(&&*it.quantity))
    else {
        return Ok(());
    };
    let mut inputs = summaries(query).flat_map(|(summary, _)| &summary.slots.inputs);
    let hyphenated = inputs.find(|it| it.place == *place).and_then(|it| it.hyphenated.as_deref());
    let derived = query.with().iter().flat_map(Part::quantities);
    let known: Vec<_> = known.iter().copied().chain(derived).collect();
    let name = |quantity: &str| match query.summary().is_some() && quantity.contains('-') {
        true => format!("`\"{quantity}\"`"),
        false => format!("`{}`", Name(quantity)),
    };
    let help = if let Some(word) = hyphenated.filter(|word| known.contains(word)) {
        format!("here `-` is always minus, so put the name in double quotes: \"{word}\"")
    } else if query.with().iter().any(|part| part.name == *quantity) {
        "that is a summary; name one of its columns".to_owned()
    } else if let Some(nearest) = suggest(quantity, &known) {
        format!("did you mean {}?", name(nearest))
    } else if known.is_empty() {
        "there are no readings of any quantity".to_owned()
    } else {
        let listed: Vec<_> = known.iter().take(LISTED).map(|it| name(it)).collect();
        let more = if known.len() > LISTED { ", ..." } else { "" };
        format!("the quantities are {}{more}", listed.join(", "))
    };
    Err(QueryError::new(format!("there is no quantity `{quantity}`"), place.clone())
        .with_help(help))
}

fn mentions(query: &Query) -> BTreeSet<Mention> {
    let mut mentions: BTreeSet<_> =
        summaries(query).flat_map(|(summary, _)| summary.slots.mentions.clone()).collect();
    for condition in query.terms().iter().flat_map(|term| &term.conditions) {
        match condition {
            Condition::Sensor(ids) => {
                mentions.extend(ids.texts.iter().cloned().map(Mention::Sensor))
            }
            Condition::Tag(tag, values) => {
                mentions.insert(Mention::Tag(tag.clone()));
                mentions.extend(
                    values.texts.iter().map(|it| Mention::TagValue(tag.clone(), it.clone())),
                );
            }
            _ => {}
        }
    }
    mentions
}

/// The tags that `query` uses.
pub(super) fn tags(query: &Query) -> Vec<String> {
    let tags = mentions(query).into_iter().filter_map(|mention| match mention {
        Mention::Tag(tag) => Some(tag),
        _ => None,
    });
    tags.collect()
}

/// A warning for each sensor id, tag and tag value in `query` that none of `sensors` has.
pub(super) fn unknown_names<'a>(
    query: &Query,
    sensors: impl Iterator<Item = Sensor<'a>>,
) -> Vec<String> {
    let mentions = mentions(query);
    if mentions.is_empty() {
        return Vec::new();
    }
    let sensors = Vec::from_iter(sensors);
    let is_made =
        |id: &str| query.with().iter().any(|part| id.split('/').next() == Some(&part.name));
    let ids: BTreeSet<_> = sensors.iter().map(|sensor| sensor.name).collect();
    let tags: BTreeSet<_> =
        sensors.iter().flat_map(|it| it.tags.keys()).map(String::as_str).collect();
    let warn = |subject: String, name: &str, known: &BTreeSet<&str>| {
        let by_slips = |it: &&&str| strsim::osa_distance(name, it);
        let nearest =
            suggest(name, known.iter().copied()).or(known.iter().min_by_key(by_slips).copied());
        let nearest =
            nearest.map_or(String::new(), |it| format!("; the nearest is {}", quoted(it)));
        format!("no sensor has {subject}{nearest}")
    };
    let warnings = mentions.into_iter().filter_map(|mention| match &mention {
        Mention::Sensor(id) => (!ids.contains(&**id) && !is_made(id))
            .then(|| warn(format!("the id {}", quoted(id)), id, &ids)),
        Mention::Tag(tag) => {
            (!tags.contains(&**tag)).then(|| warn(format!("the tag {}", quoted(tag)), tag, &tags))
        }
        Mention::TagValue(tag, value) => {
            let values = sensors.iter().filter_map(|it| it.tags.get(tag)).map(String::as_str);
            let values: BTreeSet<_> = values.collect();
            (!values.is_empty() && !values.contains(&**value)).then(|| {
                warn(format!("{} for the tag {}", quoted(value), quoted(tag)), value, &values)
            })
        }
    });
    warnings.take(LISTED).collect()
}
