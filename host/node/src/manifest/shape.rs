//! Shapes of YAML that several sections share. Each is read in one pass, with no buffering, which
//! keeps the place of every error and keeps `007` text.

use std::fmt::{self, Display};
use std::marker::PhantomData;
use std::str::FromStr;

use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{self, Deserialize, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};

/// Reads any scalar as its text and converts it, so that a failure points at the scalar.
pub(super) struct Scalar<F>(pub &'static str, pub F);

impl<'de, T, M: Display, F: FnOnce(&str) -> Result<T, M>> DeserializeSeed<'de> for Scalar<F> {
    type Value = T;

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<T, D::Error> {
        input.deserialize_str(self)
    }
}

impl<T, M: Display, F: FnOnce(&str) -> Result<T, M>> Visitor<'_> for Scalar<F> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0)
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<T, E> {
        (self.1)(text).map_err(E::custom)
    }
}

/// A value that is read through its `FromStr`.
pub(super) struct Parsed<T>(pub T);

impl<'de, T: FromStr<Err: Display>> Deserialize<'de> for Parsed<T> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        Scalar("a single value", T::from_str).deserialize(input).map(Self)
    }
}

/// The short or the long form of something.
pub(super) enum TextOr<M> {
    Text(String),
    Map(M),
}

impl<'de, M: Deserialize<'de>> Deserialize<'de> for TextOr<M> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        struct Either<M>(PhantomData<M>);
        impl<'de, M: Deserialize<'de>> Visitor<'de> for Either<M> {
            type Value = TextOr<M>;
            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("text or a map; put text in quotes if it looks like something else")
            }
            fn visit_str<E>(self, text: &str) -> Result<Self::Value, E> {
                Ok(TextOr::Text(text.to_owned()))
            }
            fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Self::Value, A::Error> {
                M::deserialize(MapAccessDeserializer::new(map)).map(TextOr::Map)
            }
        }
        input.deserialize_any(Either(PhantomData))
    }
}

/// A map, or a list of such maps.
pub(super) enum OneOrMany<M> {
    One(M),
    Many(Vec<M>),
}

impl<'de, M: Deserialize<'de>> Deserialize<'de> for OneOrMany<M> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        struct Either<M>(PhantomData<M>);
        impl<'de, M: Deserialize<'de>> Visitor<'de> for Either<M> {
            type Value = OneOrMany<M>;
            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a map, or a list of maps")
            }
            fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Self::Value, A::Error> {
                M::deserialize(MapAccessDeserializer::new(map)).map(OneOrMany::One)
            }
            fn visit_seq<A: SeqAccess<'de>>(self, list: A) -> Result<Self::Value, A::Error> {
                Vec::deserialize(SeqAccessDeserializer::new(list)).map(OneOrMany::Many)
            }
        }
        input.deserialize_any(Either(PhantomData))
    }
}

/// A number or a list of them. Unlike a plain `f64`, each may be in hex, as data sheets have it.
#[derive(Default)]
pub(super) struct Numbers(pub Vec<f64>);

impl<'de> Deserialize<'de> for Numbers {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_any(Self::default())
    }
}

impl<'de> Visitor<'de> for Numbers {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a number, or a list of numbers")
    }

    fn visit_f64<E>(self, number: f64) -> Result<Self, E> {
        Ok(Self(vec![number]))
    }

    fn visit_i64<E: serde::de::Error>(self, number: i64) -> Result<Self, E> {
        self.visit_f64(number as f64)
    }

    fn visit_u64<E: serde::de::Error>(self, number: u64) -> Result<Self, E> {
        self.visit_f64(number as f64)
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut list: A) -> Result<Self, A::Error> {
        while let Some(Self(numbers)) = list.next_element()? {
            self.0.extend(numbers);
        }
        Ok(self)
    }
}

/// A map whose keys the user chooses, in the order written. No key may come twice.
pub(super) struct Entries<V>(pub Vec<(String, V)>);

impl<V> Default for Entries<V> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<'de, V: Deserialize<'de>> Deserialize<'de> for Entries<V> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_map(Self::default())
    }
}

impl<'de, V: Deserialize<'de>> Visitor<'de> for Entries<V> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a map of `name: value`")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        let mut seen = std::collections::BTreeSet::new();
        let mut fresh = |key: &str| match seen.insert(key.to_owned()) {
            true => Ok(key.to_owned()),
            false => Err(format!("`{key}` is given twice; rename or remove one")),
        };
        while let Some(key) = map.next_key_seed(Scalar("a name", &mut fresh))? {
            self.0.push((key, map.next_value()?));
        }
        Ok(self)
    }
}

/// A number of bytes, such as `64MiB`.
pub(super) struct Size(pub u64);

impl FromStr for Size {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let unit = text.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
        let factor = match unit.trim().to_ascii_lowercase().as_str() {
            "" | "b" => Some(1_u32),
            "kb" => Some(1000),
            "mb" => Some(1_000_000),
            "gb" => Some(1_000_000_000),
            "kib" => Some(1 << 10),
            "mib" => Some(1 << 20),
            "gib" => Some(1 << 30),
            _ => None,
        };
        match (text[..text.len() - unit.len()].parse::<f64>(), factor) {
            (Ok(number), Some(factor)) => match (number * f64::from(factor)) as u64 {
                ..1000 => Err(format!("`{text}` is under 1 kB; add a unit, as in `64MiB`")),
                bytes => Ok(Self(bytes)),
            },
            _ => Err(format!("`{text}` is not a size; write it like `500kB`, `64MiB` or `1GB`")),
        }
    }
}

/// An address to listen on. A port alone, or `localhost`, means loopback.
pub(super) struct Listen(pub std::net::SocketAddr);

impl FromStr for Listen {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if let Ok(port) = text.trim_start_matches("localhost:").parse() {
            return Ok(Self((std::net::Ipv4Addr::LOCALHOST, port).into()));
        }
        let fix = "write an IP address and a port, such as `127.0.0.1:8080` or `0.0.0.0:1883`";
        text.parse().map(Self).map_err(|_| format!("`{text}` is no address to listen on; {fix}"))
    }
}
