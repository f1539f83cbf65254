//! A sensor's `mqtt` key: a topic, and where the values are in its messages.

use std::fmt;
use std::str::FromStr;

use isotherm_core::Directory;
use jiff::tz::TimeZone;
use serde::Deserialize;

use super::shape::{Entries, Parsed, TextOr};
use super::{KeyPath, Mistake};
use crate::mqtt::topic;

/// One topic filter that a sensor is read from.
#[derive(Clone, Debug, PartialEq)]
pub struct Feed {
    /// A valid filter.
    pub topic: String,
    /// How a payload becomes records.
    pub format: Format,
    /// At least one. A record may hold any of them.
    pub fields: Vec<Field>,
    /// How a record's sensor id is put together; none if it is the entry's.
    pub id: Option<Vec<IdPart>>,
    /// A record counts only if it has this text, or this number, at each of these places.
    pub conditions: Vec<(Pointer, String)>,
    /// Where a record's own time is.
    pub time: Option<Pointer>,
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

/// How a value's unit is known.
#[derive(Clone, Debug, PartialEq)]
pub enum UnitSource {
    /// The manifest names it.
    Fixed(Unit),
    /// The record names it.
    At(Pointer),
}

/// A unit of temperature, converted to °C, or of pressure, converted to hPa.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "each is its name")]
pub enum Unit {
    Celsius,
    Fahrenheit,
    Kelvin,
    Pascal,
    Hectopascal,
    Kilopascal,
    InchOfMercury,
    MillimetreOfMercury,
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

/// A JSON pointer (RFC 6901), as its keys.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Pointer(pub Vec<String>);

impl FromStr for Pointer {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if !text.is_empty() && !text.starts_with('/') {
            let path = text.trim_start_matches(['$', '.']).replace('.', "/");
            return Err(format!("`{text}` is not a JSON pointer; write it as `/{path}`"));
        }
        if text.split('~').skip(1).any(|after| !after.starts_with(['0', '1'])) {
            return Err(format!("`{text}` has a stray `~`; write `~0` for `~` and `~1` for `/`"));
        }
        Ok(Self(text.split('/').skip(1).map(|k| k.replace("~1", "/").replace("~0", "~")).collect()))
    }
}

impl fmt::Display for Pointer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0
            .iter()
            .try_for_each(|key| write!(f, "/{}", key.replace('~', "~0").replace('/', "~1")))
    }
}

impl Unit {
    const NAMES: [(Self, &[&str]); 8] = [
        (Self::Celsius, &["C", "Cel", "celsius", "degC"]),
        (Self::Fahrenheit, &["F", "fahrenheit", "degF"]),
        (Self::Kelvin, &["K", "kelvin"]),
        (Self::Pascal, &["Pa"]),
        (Self::Hectopascal, &["hPa", "mbar"]),
        (Self::Kilopascal, &["kPa"]),
        (Self::InchOfMercury, &["inHg"]),
        (Self::MillimetreOfMercury, &["mmHg"]),
    ];

    /// The unit with this name, in any case, with or without a degree sign.
    pub fn named(name: &str) -> Option<Self> {
        let is_it = |known: &&str| known.eq_ignore_ascii_case(name.trim_start_matches('°'));
        Self::NAMES.iter().find(|(_, names)| names.iter().any(is_it)).map(|&(unit, _)| unit)
    }
}

impl FromStr for UnitSource {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.starts_with('/') {
            return text.parse().map(Self::At);
        }
        Unit::named(text).map(Self::Fixed).ok_or_else(|| {
            let known = Unit::NAMES.map(|(_, names)| names[0]).join(", ");
            format!("unknown unit `{text}`; use one of {known}, or a pointer such as /TempUnit")
        })
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a map with `topic`, and `fields` or `quantity`")]
pub(super) struct WrittenFeed {
    topic: String,
    format: Option<Format>,
    quantity: Option<String>,
    unit: Option<Parsed<UnitSource>>,
    fields: Option<Entries<TextOr<WrittenField>>>,
    id: Option<String>,
    #[serde(rename = "where")]
    conditions: Option<Entries<String>>,
    time: Option<Parsed<Pointer>>,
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

impl WrittenFeed {
    pub(super) fn check(mut self, path: &KeyPath) -> Result<Feed, Mistake> {
        topic::check_filter(&self.topic).map_err(|error| path.key("topic").mistake(error))?;
        if self.topic.starts_with("$share/") {
            let said = "a shared subscription would get only some readings; remove `$share/GROUP/`";
            return Err(path.key("topic").mistake(said));
        }
        let (format, fields) = self.take_fields(path)?;
        if format != Format::Json {
            path.refuse_keys(&[("time", self.time.is_some())], "is for JSON only; remove it")?;
        }
        let id = self.id.map(|template| id_parts(&template, &self.topic, format)).transpose();
        let condition = |(key, text): (String, String)| match key.parse() {
            Ok(pointer) => Ok((pointer, text)),
            Err(error) => Err(path.key("where").name(&key).mistake(error)),
        };
        let zone = |name: String| {
            let said =
                format!("unknown time zone `{name}`; use `UTC` or a name like `Europe/Paris`");
            TimeZone::get(&name).map_err(|_| path.key("timezone").mistake(said))
        };
        let conditions = self.conditions.unwrap_or_default().0.into_iter().map(condition);
        Ok(Feed {
            topic: self.topic,
            format,
            fields,
            id: id.map_err(|error| path.key("id").mistake(error))?,
            conditions: conditions.collect::<Result<_, _>>()?,
            time: self.time.map(|pointer| pointer.0),
            timezone: self.timezone.map(zone).transpose()?,
            retained: self.retained,
            invalid: self.invalid,
        })
    }

    fn take_fields(&mut self, path: &KeyPath) -> Result<(Format, Vec<Field>), Mistake> {
        let unit = self.unit.take().map(|unit| unit.0);
        match (self.quantity.take(), self.fields.take()) {
            (Some(quantity), None) => {
                let keys =
                    [("format", self.format.is_some()), ("where", self.conditions.is_some())];
                path.refuse_keys(&keys, "does not apply to a bare number; use `fields`")?;
                check_label(&quantity, "a quantity", &path.key("quantity"))?;
                Ok((Format::Number, vec![Field { quantity, from: Pointer::default(), unit }]))
            }
            (None, Some(Entries(fields))) if !fields.is_empty() => {
                let why = "belongs to one field; write it like `temperature: {from: /t, unit: F}`";
                path.refuse_keys(&[("unit", unit.is_some())], why)?;
                let path = path.key("fields");
                let fields = fields.into_iter().map(|(quantity, at)| field(quantity, at, &path));
                Ok((self.format.unwrap_or_default(), fields.collect::<Result<_, _>>()?))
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
