//! Sensors' MQTT messages, in each format.

use std::path::Path;
use std::time::Instant;

use isotherm_core::engine::{Input, Sample};
use isotherm_core::{Directory, Time};
use isotherm_node::inputs::mqtt::{Now, Sources};
use isotherm_node::manifest::Manifest;
use isotherm_node::mqtt::Message;

use super::{Target, texts};

const JSON: &str = r#"null true [] {} "" "nan" "1e999" "unavailable" \u0000 \ud800 \ud83c\udf21 \" \u id ts t unit bn
    bt bv bu n u v Cel K F Pa T Z +23:59 e308 e-400"#;

/// JSON gives sound samples or none.
pub(crate) fn json() -> Target {
    let feed = r#"id: "{1}-{/id}", time: /ts, timezone: Europe/Paris, invalid: [85],
        fields: {temperature: {from: /t, unit: /unit}, pressure: {from: /air/1/p, unit: inHg}}"#;
    let samples = [
        r#"{"id": "007", "ts": "2025-10-26T11:59:58.25+01:00", "t": 71.6, "unit": "F"}"#,
        r#"{"id": "K\u00fcche", "ts": "2025-10-25 02:30:00", "air": [null, {"p": "29.9"}]}"#,
        r#"[{"id":7,"ts":1761479990,"t":294.5,"unit":"K"},{"id":8,"ts":"1761479991500","t":-4,"unit":"C"}]"#,
    ];
    target(JSON, feed, &samples)
}

/// A bare number gives a sound sample or none.
pub(crate) fn numbers() -> Target {
    target(JSON, "quantity: temperature, unit: F", &["71.6", " -3.5e1\n", "\"21\""])
}

/// SenML gives sound samples or none.
pub(crate) fn senml() -> Target {
    let feed = r#"format: senml, id: "{/bn}", fields: {temperature: /temp, pressure: /air}"#;
    let samples = [
        r#"[{"bn":"mote-1","bt":1761479990.5,"bu":"K","n":"temp","v":294.65},
            {"n":"air","u":"Pa","t":-10,"v":101325},{"n":"label","vs":"shed"}]"#,
        r#"[{"bn":"mote-2","bt":0,"bv":20,"n":"temp","u":"Cel","t":-5,"v":0.1}]"#,
    ];
    target(JSON, feed, &samples)
}

/// Line protocol gives sound samples or none.
pub(crate) fn influx() -> Target {
    let words = r#"\, \= \" \\ "" i u t true room temp co2 climate e308"#;
    let feed = r#"format: influx, where: {/_measurement: climate}, id: "{/room}",
        fields: {temperature: /temp, co2: /co2}"#;
    let samples = [
        r#"climate,room=big\ hall temp=21.5,note="a, \"b\"",co2=612i 1761479990123456789"#,
        "# comment\ncpu,room=x temp=70\r\nclimate,floor=1,room=Küche temp=-1e1,co2=400u",
    ];
    target(words, feed, &samples)
}

fn target(words: &'static str, feed: &str, samples: &[&str]) -> Target {
    let yaml = format!("{{node: n, sensors: [{{id: s, mqtt: {{topic: field/+, {feed}}}}}]}}");
    let mut sources = Sources::default();
    sources.configure(&Manifest::parse(&yaml, Path::new(".")).unwrap());
    let now = Now { time: "2025-10-26T12:00:00Z".parse().unwrap(), instant: Instant::now() };
    Target::new(texts(samples), words, move |input| {
        let mut count = 0;
        sources.receive(&Message::new("field/shed", input.to_vec()), now, |_, input| {
            if let Input::Sample(sample) = input {
                assert_sound(sample);
                count += 1;
            }
        });
        count > 0
    })
}

/// A gateway takes these things for granted.
fn assert_sound(sample: Sample<'_>) {
    let unset_clock = Time::from_secs(1_000_000_000);
    assert!(sample.value.is_finite(), "{sample:?}");
    assert!(sample.time.is_none_or(|time| time >= unset_clock), "{sample:?}");
    assert!(!sample.sensor.contains(char::is_control), "{sample:?}");
    Directory::default().add_sensor(sample.sensor).unwrap();
}
