//! A payload's records, and the id and values in each.

use std::fmt::Write;

use isotherm_core::Directory;
use isotherm_core::text::quoted;

use super::advice;
use super::fault::{Cause, Fault};
use super::json::{Json, Wide};
use crate::manifest::{Feed, Format, IdPart, Pointer};

/// One record, as one feed sees it.
#[derive(Clone, Copy)]
pub(super) struct Record<'a> {
    pub feed: &'a Feed,
    pub json: &'a Json<'a>,
    /// The message, if `records` has taken this out of one.
    whole: Option<&'a Json<'a>>,
    /// Its name, if it is a member of an object there.
    key: Option<&'a str>,
}

/// A list is a batch of messages, unless the feed's pointers index it.
pub(super) fn records<'a>(feed: &'a Feed, content: &'a Json) -> impl Iterator<Item = Record<'a>> {
    let indexes = |it: &Pointer| it.0.first().is_some_and(|key| key.parse::<usize>().is_ok());
    let is_batch = match &feed.records {
        Some(place) => !place.0.is_empty() && !indexes(place),
        None => feed.format != Format::Json || !feed.fields.iter().any(|it| indexes(&it.from)),
    };
    let messages = match content {
        Json::List(items) if is_batch => items,
        one => std::slice::from_ref(one),
    };
    messages.iter().flat_map(move |message| {
        let (items, members) = match feed.records.as_ref().map(|place| message.at(place)) {
            None => (std::slice::from_ref(message), &[][..]),
            Some(Some(Json::List(items))) => (&items[..], &[][..]),
            Some(Some(Json::Object(members))) => (&[][..], &members[..]),
            Some(_) => (&[][..], &[][..]),
        };
        let members = members.iter().filter(|(_, json)| matches!(json, Json::Object(_)));
        let all = items.iter().map(|json| (None, json));
        let whole = feed.records.is_some().then_some(message);
        all.chain(members.map(|(key, json)| (Some(&**key), json))).map(move |(key, json)| Record {
            feed,
            json,
            whole,
            key,
        })
    })
}

impl<'a> Record<'a> {
    /// Stands for a payload that could not be read.
    pub(super) fn empty(feed: &'a Feed) -> Self {
        Self { feed, json: &Json::Null, whole: None, key: None }
    }

    pub(super) fn at(&self, pointer: &Pointer) -> Option<&'a Json<'a>> {
        self.json.at(pointer).or_else(|| self.whole?.at(pointer))
    }

    /// Whether it is a member of an object, and lacks what its id is made of. Beside members that
    /// have that, it is something else, such as another chip.
    pub(super) fn is_unnamed_member(&self) -> bool {
        let is_missing = |part: &IdPart| matches!(part, IdPart::Value(it) if !is_key(it) && self.at(it).is_none());
        self.key.is_some() && self.feed.id.iter().flatten().any(is_missing)
    }

    /// Whether it meets the feed's `where`.
    pub(super) fn is_wanted(&self) -> bool {
        self.feed.conditions.iter().all(|(pointer, wanted)| match self.at(pointer) {
            Some(Json::Text(text)) => text == wanted,
            Some(&Json::Integer(Wide(number))) => wanted.parse() == Ok(number),
            Some(Json::Number(number)) => wanted.parse() == Ok(*number),
            Some(Json::Flag(flag)) => wanted.parse() == Ok(*flag),
            _ => false,
        })
    }

    pub(super) fn has_a_field(&self) -> bool {
        self.feed.fields.iter().any(|field| self.at(&field.from).is_some())
    }

    /// Says what the record has, at the place where the first field's pointer goes astray.
    pub(super) fn no_field(&self) -> Fault {
        let pointer = &self.feed.fields[0].from;
        let steps =
            pointer.0.iter().scan(self.json, |value, key| value.get(key).inspect(|v| *value = v));
        let found = match steps.last().unwrap_or(self.json) {
            Json::Object(pairs) => Vec::from_iter(pairs.iter().map(|(key, _)| &**key)).join(", "),
            Json::Senml(record) => Vec::from_iter(record.pairs().map(|(key, _)| key)).join(", "),
            other => other.to_string(),
        };
        let message =
            format!("nothing is at `{pointer}`, where the message has {}", quoted(&found));
        let hint = advice::for_record(self.json, pointer)
            .filter(|_| self.feed.format == Format::Json && self.whole.is_none());
        let usual = || "check the pointers under `fields`; case matters".into();
        Cause::NoField.because(message, hint.unwrap_or_else(usual))
    }

    /// The sensor's id, put together in `id`; none if it is the entry's.
    pub(super) fn id<'i>(&self, topic: &str, id: &'i mut String) -> Result<Option<&'i str>, Fault> {
        let Some(parts) = &self.feed.id else { return Ok(None) };
        let wrong = |message| Cause::BadId.because(message, "check the template in `mqtt.id`");
        id.clear();
        for part in parts {
            match part {
                IdPart::Text(text) => id.push_str(text),
                IdPart::Level(index) => id.extend(topic.split('/').nth(*index)),
                IdPart::Rest(index) => id.extend(topic.splitn(index + 1, '/').nth(*index)),
                IdPart::Value(pointer) if is_key(pointer) && self.key.is_some() => {
                    id.extend(self.key)
                }
                IdPart::Value(pointer) => match self.at(pointer) {
                    None | Some(Json::Null | Json::List(_) | Json::Object(_)) => {
                        return Err(wrong(format!("no text or number is at `{pointer}`")));
                    }
                    Some(scalar) => write!(id, "{scalar}").unwrap_or_default(),
                },
            }
        }
        if !(1..=Directory::MAX_NAME).contains(&id.len()) || id.contains(char::is_control) {
            return Err(wrong(format!("the id {} is empty, too long or unprintable", quoted(id))));
        }
        Ok(Some(id))
    }
}

fn is_key(pointer: &Pointer) -> bool {
    *pointer.0 == ["_key"]
}
