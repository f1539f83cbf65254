//! A sensor's `mqtt` key: a topic, and where the values are in its messages.

use isotherm_core::Directory;
use isotherm_core::query::Call;
use jiff::tz::TimeZone;
use serde::Deserialize;

use super::call::{self, WrittenCall};
use super::shape::{Entries, Parsed, TextOr};
use super::{KeyPath, Mistake, Pointer, UnitSource, Zone};
use crate::mqtt::topic;

/// One topic filter that a sensor is read from.
#[derive(Clone, Debug, PartialEq)]
pub struct Feed {
    /// A valid filter.
    pub topic: String,
    /// Topics to pass over, in which `*` stands for any text.
    pub except: Vec<String>,
    /// The bundle that first turns each payload into JSON.
    pub decoder: Option<Call>,
    /// How a payload becomes records.
    pub format: Format,
    /// Where in a message its records are, if it is not one itself.
    pub records: Option<Pointer>,
    /// At least one. A record may hold any of them.
    pub fields: Box<[Field]>,
    /// How a record's sensor id is put together; none if it is the entry's.
    pub id: Option<Vec<IdPart>>,
    /// A record counts only if it has this text, or this number, at each of these places.
    pub conditions: Vec<(Pointer, String)>,
    /// Where a record's own time is.
    pub time: Option<Pointer>,
    /// Whether a record may lack its time, and is then stamped on arrival.
    pub is_time_optional: bool,
    /// The zone of times that name none.
    pub timezone: Option<TimeZone>,
    /// What becomes of a retained message that has no time.
    pub retained: Retained,
    /// Values that the device sends when it has none, before any conversion.
    pub invalid: Vec<f64>,
}

/// The syntax of a payload.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    /// One JSON value.
    #[default]
    Json,
    /// A SenML pack, in JSON.
    Senml,
    /// Influx line protocol.
    Influx,
    /// A bare number. A manifest asks for it with `quantity`.
    #[serde(skip)]
    Number,
    /// Lines of values with this between them. A manifest asks for it with `split`.
    #[serde(skip)]
    Delimited(char),
}

/// What becomes of a retained message of unknown age.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Retained {
    /// It is counted, and gives no reading.
    #[default]
    Ignore,
    /// It is taken as new.
    Accept,
}

/// Where one quantity is in a record.
#[derive(Clone, Debug, PartialEq)]
pub struct Field {
    /// The quantity's name.
    pub quantity: String,
    /// Its value.
    pub from: Pointer,
    /// The unit to convert it from.
    pub unit: Option<UnitSource>,
}

/// A piece of a sensor id.
#[derive(Clone, Debug, PartialEq)]
pub enum IdPart {
    /// As written.
    Text(String),
    /// The topic's level at this index, which the filter has a `+` for.
    Level(usize),
    /// The topic from this level on, which the filter has a `#` for.
    Rest(usize),
    /// A value in the record.
    Value(Pointer),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a map with `topic`, and `fields` or `quantity`")]
pub(super) struct WrittenFeed {
    topic: String,
    #[serde(default)]
    except: Vec<String>,
    decoder: Option<WrittenCall>,
    format: Option<Format>,
    split: Option<String>,
    records: Option<Parsed<Pointer>>,
    quantity: Option<String>,
    unit: Option<Parsed<UnitSource>>,
    fields: Option<Entries<TextOr<WrittenField>>>,
    id: Option<String>,
    #[serde(rename = "where")]
    conditions: Option<Entries<String>>,
    time: Option<TextOr<WrittenTime>>,
    timezone: Option<String>,
    #[serde(default)]
    retained: Retained,
    #[serde(default)]
    invalid: Vec<f64>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct WrittenField {
    from: Parsed<Pointer>,
    unit: Option<Parsed<UnitSource>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct WrittenTime {
    from: Parsed<Pointer>,
    #[serde(default)]
    optional: bool,
}

impl WrittenFeed {
    pub(super) fn check(mut self, path: &KeyPath) -> Result<Feed, Mistake> {
        topic::check_filter(&self.topic).map_err(|error| path.key("topic").mistake(error))?;
        if self.topic.starts_with("$share/") {
            let said = "a shared subscription would get only some readings; remove `$share/GROUP/`";
            return Err(path.key("topic").mistake(said));
        }
        if self.decoder.is_some() {
            let keys = [
                ("format", self.format.is_some()),
                ("split", self.split.is_some()),
                ("quantity", self.quantity.is_some()),
            ];
            path.refuse_keys(
                &keys,
                "does not go with `decoder`, which gives JSON; read that with `fields`",
            )?;
        }
        let (format, fields) = self.take_fields(path)?;
        let decoder = self.decoder.map(|it| call::check(it, None, &path.key("decoder")));
        if format != Format::Json {
            let has_time = self.time.is_some() && !matches!(format, Format::Delimited(_));
            let keys = [("time", has_time), ("records", self.records.is_some())];
            path.refuse_keys(&keys, "is for JSON only; remove it")?;
        }
        let (time, is_time_optional) = match self.time {
            Some(TextOr::Text(text)) => {
                (Some(text.parse().map_err(|error| path.key("time").mistake(error))?), false)
            }
            Some(TextOr::Map(WrittenTime { from, optional })) => (Some(from.0), optional),
            None => (None, false),
        };
        let id = self.id.map(|template| id_parts(&template, &self.topic, format)).transpose();
        let condition = |(key, text): (String, String)| match key.parse() {
            Ok(pointer) => Ok((pointer, text)),
            Err(error) => Err(path.key("where").name(&key).mistake(error)),
        };
        let zone = |name: String| {
            let unknown = |fix| format!("unknown time zone `{name}`; {fix}");
            name.parse()
                .map(|Zone(zone)| zone)
                .map_err(|fix| path.key("timezone").mistake(unknown(fix)))
        };
        let conditions = self.conditions.unwrap_or_default().0.into_iter().map(condition);
        Ok(Feed {
            topic: self.topic,
            except: self.except,
            decoder: decoder.transpose()?,
            format,
            records: self.records.map(|pointer| pointer.0),
            fields: fields.into(),
            id: id.map_err(|error| path.key("id").mistake(error))?,
            conditions: conditions.collect::<Result<_, _>>()?,
            time,
            is_time_optional,
            timezone: self.timezone.map(zone).transpose()?,
            retained: self.retained,
            invalid: self.invalid,
        })
    }

    fn format(&self, path: &KeyPath) -> Result<Format, Mistake> {
        let Some(split) = &self.split else { return Ok(self.format.unwrap_or_default()) };
        path.refuse_keys(
            &[("format", self.format.is_some())],
            "does not go with `split`; remove one",
        )?;
        let said = r#"this is not one character; write it like `split: ","` or `split: "\t"`"#;
        split.parse().map(Format::Delimited).map_err(|_| path.key("split").mistake(said))
    }

    fn take_fields(&mut self, path: &KeyPath) -> Result<(Format, Vec<Field>), Mistake> {
        let unit = self.unit.take().map(|unit| unit.0);
        match (self.quantity.take(), self.fields.take()) {
            (Some(quantity), None) => {
                let keys = [
                    ("format", self.format.is_some()),
                    ("split", self.split.is_some()),
                    ("where", self.conditions.is_some()),
                ];
                path.refuse_keys(&keys, "does not apply to a bare number; use `fields`")?;
                check_label(&quantity, "a quantity", &path.key("quantity"))?;
                Ok((Format::Number, vec![Field { quantity, from: Pointer::default(), unit }]))
            }
            (None, Some(Entries(fields))) if !fields.is_empty() => {
                let why = "belongs to one field; write it like `temperature: {from: /t, unit: F}`";
                path.refuse_keys(&[("unit", unit.is_some())], why)?;
                let (format, path) = (self.format(path)?, path.key("fields"));
                let fields = fields.into_iter().map(|(quantity, at)| field(quantity, at, &path));
                Ok((format, fields.collect::<Result<_, _>>()?))
            }
            _ => Err(path.mistake(
                "a topic needs either `fields` or `quantity`; write `fields: {temperature: \
                 /temperature}` for JSON, or `quantity: temperature` for a bare number",
            )),
        }
    }
}

fn field(quantity: String, at: TextOr<WrittenField>, path: &KeyPath) -> Result<Field, Mistake> {
    check_label(&quantity, "a quantity", &path.name(&quantity))?;
    let (from, unit) = match at {
        TextOr::Text(text) => (text.parse().map_err(|e| path.key(&quantity).mistake(e))?, None),
        TextOr::Map(WrittenField { from, unit }) => (from.0, unit.map(|unit| unit.0)),
    };
    Ok(Field { quantity, from, unit })
}

/// Checks a sensor's id or a quantity's name.
pub(super) fn check_label(label: &str, kind: &str, path: &KeyPath) -> Result<(), Mistake> {
    if (1..=Directory::MAX_NAME).contains(&label.len()) && !label.contains(char::is_control) {
        return Ok(());
    }
    let fix = format!("give it 1 to {} bytes, with no control characters", Directory::MAX_NAME);
    Err(path.mistake(format!("this cannot be {kind}; {fix}")))
}

/// Reads a template such as `room-{1}` or `{/model}-{/id}`.
fn id_parts(template: &str, filter: &str, format: Format) -> Result<Vec<IdPart>, String> {
    let wildcard = |(index, level)| match level {
        "+" => Some(IdPart::Level(index)),
        "#" => Some(IdPart::Rest(index)),
        _ => None,
    };
    let wildcards = Vec::from_iter(filter.split('/').enumerate().filter_map(wildcard));
    let fix = "write `{1}` for the topic's first wildcard, or `{/name}` for a value in the payload";
    let (mut parts, mut rest) = (Vec::new(), template);
    while let Some((text, after)) = rest.split_once('{') {
        let (inside, after) =
            after.split_once('}').ok_or(format!("a `{{` is not closed; {fix}"))?;
        let part = match inside.parse::<usize>() {
            Ok(number) => wildcards.get(number.wrapping_sub(1)).cloned(),
            Err(_) if format == Format::Number || inside.is_empty() => None,
            Err(_) => Some(IdPart::Value(inside.parse()?)),
        };
        let part = part.ok_or(format!("`{{{inside}}}` stands for nothing on this topic; {fix}"))?;
        parts.extend([IdPart::Text(text.to_owned()), part]);
        rest = after;
    }
    if parts.is_empty() {
        return Err(format!("this id is the same for every message; {fix}"));
    }
    parts.push(IdPart::Text(rest.to_owned()));
    Ok(parts)
}
