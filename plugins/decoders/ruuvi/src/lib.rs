//! Reads a RuuviTag's data format 5, which Ruuvi also calls RAWv2.

use isotherm_sdk::decoder::Decoder;
use isotherm_sdk::{Error, Parameters};
use serde_json::{Value, json};

const FORMAT: u8 = 5;
const LENGTH: usize = 24;
/// Ruuvi's company id, as it is sent.
const COMPANY: [u8; 2] = [0x99, 0x04];
/// The type of an advertisement's part that a manufacturer defines.
const MANUFACTURER_DATA: u8 = 0xff;

struct Ruuvi;

impl Decoder for Ruuvi {
    fn start(_: &Parameters) -> Result<Self, Error> {
        Ok(Self)
    }

    fn decode(&mut self, _: &str, payload: &[u8]) -> Result<String, Error> {
        let json: Value = serde_json::from_slice(payload).unwrap_or_default();
        let digits = json["data"].as_str().map_or(payload.trim_ascii(), str::as_bytes);
        let bytes = hex::decode(digits).unwrap_or_else(|_| payload.to_vec());
        let data = own_data(&bytes).ok_or("this is no RuuviTag's advertisement")?;
        let mut record = match (data.first(), data.try_into()) {
            (Some(&FORMAT), Ok(data)) => record(data),
            (Some(&FORMAT) | None, _) => {
                return Err(format!("it has {} bytes, not {LENGTH}", data.len()).into());
            }
            (Some(format), _) => {
                return Err(
                    format!("it has data format {format}, and only {FORMAT} is read").into()
                );
            }
        };
        for key in ["rssi", "ts"].into_iter().filter(|&key| !json[key].is_null()) {
            record[key] = json[key].clone();
        }
        Ok(record.to_string())
    }
}

/// What follows the company id: in a whole advertisement, in its one part, or by itself.
fn own_data(bytes: &[u8]) -> Option<&[u8]> {
    if bytes.len() == LENGTH && bytes[0] == FORMAT {
        return Some(bytes);
    }
    let mut rest = bytes;
    let mut parts = std::iter::from_fn(|| {
        let length = *rest.split_off_first()?;
        rest.split_off(..usize::from(length))
    });
    let of_ruuvi = |part: &'_ [u8]| part.starts_with(&[MANUFACTURER_DATA, COMPANY[0], COMPANY[1]]);
    bytes.strip_prefix(&COMPANY).or_else(|| parts.find(|part| of_ruuvi(part))?.get(3..))
}

/// A field that the tag cannot measure has its greatest value or, if it is signed, its least.
fn record(data: &[u8; LENGTH]) -> Value {
    let word = |at: usize| u16::from_be_bytes([data[at], data[at + 1]]);
    let known = |raw: u16, missing: u16| (raw != missing).then_some(f64::from(raw));
    let signed = |at, per_unit: f64| {
        (word(at) != 0x8000).then(|| f64::from(word(at).cast_signed()) / per_unit)
    };
    let mac = Vec::from_iter(data[18..].iter().map(|byte| format!("{byte:02X}")));
    json!({
        "temperature": signed(1, 200.0),
        "humidity": known(word(3), u16::MAX).map(|raw| raw / 400.0),
        "pressure": known(word(5), u16::MAX).map(|raw| (raw + 50_000.0) / 100.0),
        "acceleration_x": signed(7, 1000.0),
        "acceleration_y": signed(9, 1000.0),
        "acceleration_z": signed(11, 1000.0),
        "battery": known(word(13) >> 5, 0x7ff).map(|raw| (raw + 1600.0) / 1000.0),
        "tx_power": known(word(13) & 0x1f, 0x1f).map(|raw| raw * 2.0 - 40.0),
        "movements": known(data[15].into(), 0xff),
        "sequence": known(word(16), u16::MAX),
        "mac": (data[18..] != [0xff; 6]).then(|| mac.join(":")),
    })
}

isotherm_sdk::export_decoder!(Ruuvi);

#[cfg(test)]
mod tests {
    use super::*;

    /// The first of the specification's test vectors.
    const VALID: &str = "0512FC5394C37C0004FFFC040CAC364200CDCBB8334C884F";

    fn decode(payload: impl AsRef<[u8]>) -> Result<Value, String> {
        Ok(Ruuvi.decode("ruuvi", payload.as_ref())?.parse().unwrap())
    }

    #[test]
    fn the_published_vector_is_read_however_it_is_wrapped() {
        let expected = json!({
            "temperature": 24.3, "humidity": 53.49, "pressure": 1000.44,
            "acceleration_x": 0.004, "acceleration_y": -0.004, "acceleration_z": 1.036,
            "battery": 2.977, "tx_power": 4.0, "movements": 66.0, "sequence": 205.0,
            "mac": "CB:B8:33:4C:88:4F",
        });
        let advertisement = format!("0201061BFF9904{VALID}");
        let texts = [
            VALID.to_lowercase(),
            format!("9904{VALID}\n"),
            json!({"data": advertisement}).to_string(),
        ];
        let binary = [VALID, &advertisement].map(|text| hex::decode(text).unwrap());
        for payload in texts.map(String::into_bytes).into_iter().chain(binary) {
            assert_eq!(decode(payload).as_ref(), Ok(&expected));
        }
    }

    #[test]
    fn what_a_tag_cannot_measure_is_null() {
        let record = decode("058000FFFFFFFF800080008000FFFFFFFFFFFFFFFFFFFFFF").unwrap();
        assert!(record.as_object().unwrap().values().all(Value::is_null), "{record}");
    }

    #[test]
    fn anything_else_is_rejected_with_its_reason() {
        assert_eq!(decode(format!("9904{}", &VALID[..46])), Err("it has 23 bytes, not 24".into()));
        assert_eq!(
            decode("990403291A1ECE1EFC18F94202CA0B53"),
            Err("it has data format 3, and only 5 is read".into())
        );
        assert_eq!(decode("online"), Err("this is no RuuviTag's advertisement".into()));
    }
}
