//! The manifests of gateways and of bundles.

use isotherm_bundles::Bundle;
use isotherm_node::inputs::mqtt::Sources;
use tempfile::TempDir;

use super::bundles::COMPONENT;
use super::{Target, assert_shows, files_in};

const YAML: &str = r#"&a *a <<: !!str !x --- ... | >- ? ~ null true [] {} "" '' "\u00e9" "\n" %YAML ms s min h d kB MiB
    GiB id at tags mqtt topic fields driver every hold type default min max number integer text
    duration limits memory deadline {1} {/id} {0} {9} ~0 ~1 + # @1.2"#;

const GREENHOUSE: &str = r#"node: greenhouse
http: 127.0.0.1:8080
broker: {url: "mqtt://127.0.0.1:1883", user: green, password: "house"}
uplink: {node: barn}
commit: 5s
history: {age: 1h, bytes: 256MiB}
sensors:
  - id: bed-1
    at: &bed {x: 0, y: 2, z: 1}
    driver: tmp102
    i2c: {bus: 1, address: 0x48, mux: {address: 0x70, channel: 3}}
    every: 1s
    slowest: 20s
    operators: [despike@1.2, {calibrate: {offset: -0.3}}]
  - {id: Tür, at: *bed, tags: {zone: süd}, driver: gpio-input, gpio: {pin: 27, pull: up}}
queries:
  log: SELECT * FROM humidity WHERE sensor = 'Tür'
  frost:
    sql: >
      SELECT * FROM temperature
      WHERE value < 2 WINDOW 2 min
    outputs:
      - gpio: {pin: 17, active_low: true, min_on: 10min, min_off: 1min, on_unknown: hold}
      - webhook: {url: "http://127.0.0.1:8090/frost"}
"#;

/// Manifests are only parsed, so nothing that one names is ever contacted.
/// A node manifest is usable or refused in place.
pub(crate) fn of_nodes() -> Target {
    let mut samples = files_in("manifests/sources", None);
    samples.push(GREENHOUSE.into());
    let base = TempDir::new().unwrap();
    Target::new(samples, YAML, move |input| {
        isotherm_node::manifest::Manifest::parse(&String::from_utf8_lossy(input), base.path())
            .inspect(|manifest| Sources::default().configure(manifest))
            .inspect_err(|error| assert_shows(error.text(), &error.place, &error.message))
            .is_ok()
    })
}

/// A bundle manifest survives packing or is refused in place.
pub(crate) fn of_bundles() -> Target {
    let samples = files_in("host/bundles/standard", Some(Bundle::MANIFEST));
    Target::new(samples, YAML, move |input| {
        let text = String::from_utf8_lossy(input);
        if let Err(error) = isotherm_bundles::Manifest::parse(&text) {
            assert_shows(&text, &error.place, &error.message);
        }
        let Ok(bundle) = Bundle::new(input, COMPONENT) else { return false };
        assert_eq!(Bundle::unpack(&bundle.pack()).unwrap().digest(), bundle.digest());
        true
    })
}
