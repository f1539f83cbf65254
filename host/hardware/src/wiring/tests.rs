//! Wiring as users write it.

use super::*;

fn i2c(yaml: &str) -> Result<Wiring, String> {
    serde_yaml::from_str(yaml).map(Wiring::I2c).map_err(|error| error.to_string())
}

#[test]
fn addresses_may_be_quoted_and_defaults_are_filled_in() {
    for address in ["0x48", "72", "'0x48'", "0X48"] {
        let wiring = i2c(&format!("{{address: {address}, mux: {{channel: 7}}}}")).unwrap();
        let whole = "i2c: {bus: 1, address: 0x48, mux: {address: 0x70, channel: 7}}";
        assert_eq!(wiring.to_string(), whole);
    }
}

#[test]
fn a_mistake_says_what_is_allowed() {
    for (yaml, expected) in [
        ("{address: 0x90}", "a 7-bit I2C address, 0x08 to 0x77"),
        ("{address: 7}", "a 7-bit I2C address, 0x08 to 0x77"),
        ("{address: -1}", "a 7-bit I2C address, 0x08 to 0x77"),
        ("{address: 0x48, mux: {channel: 8}}", "a multiplexer's channel, 0 to 7"),
        ("{address: 0x48, mux: {address: 0x20, channel: 0}}", "0x70 to 0x77"),
        ("{adress: 0x48}", "unknown field `adress`"),
    ] {
        let error = i2c(yaml).unwrap_err();
        assert!(error.contains(expected), "{error}");
    }
    let error = serde_yaml::from_str::<GpioWiring>("{pin: 28}").unwrap_err().to_string();
    assert!(error.contains("a GPIO (BCM) number, 0 to 27"), "{error}");
}

#[test]
fn a_1_wire_id_is_nothing_but_an_id() {
    assert_eq!("28-0316A2797BFF".parse::<W1Wiring>().unwrap().id(), "28-0316a2797bff");
    for text in ["", "28-0316", "0316a2797bff", "28-../../../abc", "28-0316a2797bff/"] {
        assert!(text.parse::<W1Wiring>().is_err(), "{text}");
    }
}

#[test]
fn chips_clash_when_both_would_answer() {
    let clash = |a, b| i2c(a).unwrap().clashes_with(&i2c(b).unwrap());
    let behind = "{address: 0x48, mux: {channel: 0}}";
    assert!(clash(behind, behind) && clash(behind, "{address: 0x48}"));
    assert!(clash("{address: 0x70}", behind));
    assert!(!clash(behind, "{address: 0x48, mux: {channel: 1}}"));
    assert!(!clash(behind, "{bus: 3, address: 0x48}"));
}
