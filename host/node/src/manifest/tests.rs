//! Good manifests are read as meant, and each bad one is shown beside its message.

use std::fmt::Write;

use isotherm_core::Position;
use isotherm_core::query::Literal;

use isotherm_core::engine::{Engine, Input, Stored};
use isotherm_core::{Directory, Time};

use super::*;

fn parse(text: &str) -> Manifest {
    Manifest::parse(text, Path::new("/site")).unwrap()
}

fn examples() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../manifests")
}

fn driver(manifest: &Manifest, sensor: usize) -> &Call {
    match &manifest.sensors[sensor].source {
        Source::Driver(driven) => &driven.driver,
        _ => panic!("it has no driver"),
    }
}

/// The input, with the error under the line at fault.
fn underlined(error: &ManifestError) -> String {
    let (text, place) = (error.text(), &error.place);
    let mut shown = String::new();
    for (line, number) in text.lines().zip(1..) {
        writeln!(shown, "{line}").unwrap();
        if error.line == Some(number) {
            let indent = text[..place.start].rsplit('\n').next().unwrap().chars().count();
            let width = text[place.clone()].lines().next().map_or(1, |l| l.chars().count());
            writeln!(shown, "{}{} {}", " ".repeat(indent), "^".repeat(width), error.message)
                .unwrap();
        }
    }
    shown + "help: " + error.help.as_deref().unwrap_or("-") + "\n"
}

#[test]
fn each_mistake_is_underlined_and_explained() {
    let explain = |text: &str| match Manifest::parse(text, Path::new("/site")) {
        Ok(_) => panic!("this was accepted:\n{text}"),
        Err(error) => underlined(&error),
    };
    let shown = Vec::from_iter(include_str!("mistakes.txt").split("\n\n").map(explain));
    insta::assert_snapshot!(shown.join("\n"));
}

#[test]
fn every_example_is_valid() {
    let (mut folders, mut checked) = (vec![examples()], 0);
    while let Some(folder) = folders.pop() {
        for path in folder.read_dir().unwrap().map(|entry| entry.unwrap().path()) {
            if path.is_dir() && !path.ends_with("state") {
                folders.push(path);
            } else if path.extension() == Some("yaml".as_ref()) {
                Manifest::load(&path).unwrap_or_else(|error| panic!("{path:?}: {error}"));
                checked += 1;
            }
        }
    }
    assert!(checked > 10);
}

#[test]
fn only_the_name_is_needed_and_listeners_default_to_loopback() {
    let manifest = parse("node: 007\nsensors:\nqueries:\n");
    assert_eq!((manifest.node.as_str(), manifest.data.to_str()), ("007", Some("/site/state")));
    assert_eq!(manifest.http.to_string(), "127.0.0.1:8080");
    let listen = "127.0.0.1:1883".parse().unwrap();
    assert_eq!(manifest.broker, BrokerChoice::Embedded(Embedded { listen, users: [].into() }));
    assert_eq!(parse("node: n\nhttp: 0").http.to_string(), "127.0.0.1:0");
}

#[test]
fn ids_and_tags_that_look_like_numbers_stay_text() {
    let manifest = parse("node: n\nsensors: [{id: 1.10, tags: {7: 007, on: true}, driver: d}]");
    assert_eq!(manifest.sensors[0].id, "1.10");
    let tags = [("7", "007"), ("on", "true")].map(|(k, v)| (k.to_owned(), v.to_owned()));
    assert_eq!(manifest.sensors[0].tags, tags.into());
}

#[test]
fn sections_stay_equal_when_only_the_layout_changes() {
    let text = std::fs::read_to_string(examples().join("greenhouse.yaml")).unwrap();
    let (before, after) =
        (parse(&text), parse(&format!("\u{feff}# é\n{text}").replace('\n', "\r\n")));
    assert_eq!((&before.sensors, &before.queries), (&after.sensors, &after.queries));
    let recalibrated = parse(&text.replace("-0.3", "-0.4"));
    assert_ne!(before.sensors[0], recalibrated.sensors[0]);
    assert_eq!(before.sensors[1], recalibrated.sensors[1]);
}

#[test]
fn a_drivers_parameters_are_typed_and_may_be_written_either_way() {
    let manifest = parse(
        "node: n\nsensors:
        - {id: a, driver: d@1.2, parameters: {n: 2, f: true, t: x, d: 5s}}
        - {id: b, driver: {d@1.2: {n: 2, f: true, t: x, d: 5s}}}",
    );
    let call = driver(&manifest, 0);
    assert_eq!(call, driver(&manifest, 1));
    assert_eq!((call.name.as_str(), call.pin.as_deref()), ("d", Some("1.2")));
    let (text, five_seconds) = (Literal::Text("x".into()), Literal::Duration(Span::from_secs(5)));
    let values = Vec::from_iter(call.arguments.iter().map(|argument| argument.value.clone()));
    assert_eq!(values, [Literal::Number(2.0), Literal::Flag(true), text, five_seconds]);
}

#[test]
fn secrets_come_from_files_the_environment_and_urls_and_are_never_shown() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("password"), "hunter2 \r\n").unwrap();
    let text = "node: n\ntoken: {env: CARGO_PKG_NAME}
broker: {url: 'mqtts://[::1]', user: pi, password: {file: password}}
uplink: {node: up, broker: 'mqtt://pi:hunter2%40+&@barn'}
queries: {q: {sql: SELECT * FROM t WINDOW 1s, outputs: [webhook: {url: 'http://h/hunter2'}]}}";
    let manifest = Manifest::parse(text, folder.path()).unwrap();
    assert!(!format!("{manifest:?}").contains("hunter2"));
    assert_eq!(manifest.token.unwrap().expose(), "isotherm-node");
    let BrokerChoice::External(own) = manifest.broker else { panic!() };
    let seen = |b: Broker| format!("{b} {}", b.login.as_ref().unwrap().password.expose());
    assert_eq!(seen(own), "mqtts://[::1]:8883 hunter2 ");
    assert_eq!(seen(manifest.uplink.unwrap().broker.unwrap()), "mqtt://barn:1883 hunter2@+&");
}

#[test]
fn the_positions_file_fills_in_what_an_entry_leaves_out() {
    let text = "node: n\npositions: field.csv\nsensors:
        - {id: 001, tags: {cable: spare}, driver: d}
        - {id: all, at: {x: 9, y: 9}, tags: {kind: probe}, mqtt: {topic: +, id: '{1}', quantity: q}}";
    let manifest = Manifest::parse(text, &examples()).unwrap();
    let (first, all) = (&manifest.sensors[0], &manifest.sensors[1]);
    assert_eq!(first.at, Some(Position::Plane { x: 0.0, y: 0.0, z: 1.0 }));
    assert_eq!(first.tags["cable"], "spare");
    let now = Time::default().into();
    let mut engine = Engine::open(
        &(&manifest).into(),
        Directory::default(),
        Stored::default(),
        now,
        Arc::new(Span::default),
    );
    ["006", "6"].into_iter().for_each(|id| engine.take(1, Input::Expected(Some(id), "q")));
    let directory = &engine.sensors.directory;
    let [listed, other] =
        ["006", "6"].map(|id| directory.sensor(directory.find_sensor(id).unwrap()));
    assert_eq!(listed.position, Some(Position::Plane { x: 2.0, y: 0.0, z: 5.0 }));
    assert_eq!(Vec::from_iter(listed.tags.values()), ["east", "probe"]);
    assert_eq!(other.position, all.at);
}

#[test]
fn errors_found_later_point_at_the_name_that_they_are_about() {
    let text = "node: n # é\nsensors:
  - {id: a, driver: tmp999, parameters: {one: 1, two: 2}}
  - id: b
    driver: {lm75@2: {three: 3}}
    operators: [smoth, {calibrate: {ofset: 1}}]
queries: {q: {sql: 'SELECT * FROM tmperature'}}";
    let manifest = parse(text);
    let error = |place| QueryError { message: "wrong".into(), place, help: None };
    let of_driver = |n, place| manifest.driver_error(n, driver(&manifest, n), error(place));
    let argument = |call: &Call| call.arguments.last().unwrap().place.clone();
    let found = [
        of_driver(0, driver(&manifest, 0).place.clone()),
        of_driver(0, argument(driver(&manifest, 0))),
        of_driver(1, driver(&manifest, 1).place.clone()),
        of_driver(1, argument(driver(&manifest, 1))),
        manifest.operator_error(1, 0, error(0..1)),
        manifest.operator_error(1, 1, error(argument(&manifest.sensors[1].operators[1]))),
        manifest.query_error("q", error(14..24)),
        manifest.error_at(KeyPath::from("sensors").item(1).key("id"), "wrong", None),
    ];
    let expected = ["tmp999", "two", "lm75@2", "three", "smoth", "ofset", "tmperature", "b"];
    assert_eq!(found.map(|error| &text[error.place]), expected);
}

#[test]
fn names_and_manifests_are_taken_up_to_their_limits() {
    assert!(check_name(&"n".repeat(64)).is_ok() && check_name(&"n".repeat(65)).is_err());
    let padded = |bytes: usize| format!("node: n\n#{}", " ".repeat(bytes - 9));
    assert_eq!(parse(&padded(Manifest::MAX_BYTES)).node, "n");
    assert!(Manifest::parse(&padded(Manifest::MAX_BYTES + 1), Path::new(".")).is_err());
}

#[test]
fn a_damaged_manifest_never_panics_and_its_error_lies_within_it() {
    let text = std::fs::read_to_string(examples().join("greenhouse.yaml")).unwrap();
    let strays = Vec::from_iter("é\"'{}[]|>:#&*!-\n\t\0 ".chars());
    let mut rng = fastrand::Rng::with_seed(3);
    for _ in 0..500 {
        let mut damaged = Vec::from_iter(text.chars());
        for _ in 0..rng.usize(1..3) {
            let index = rng.usize(..damaged.len());
            damaged[index] = strays[rng.usize(..strays.len())];
        }
        if let Err(error) = Manifest::parse(&String::from_iter(damaged), Path::new(".")) {
            assert!(error.text().get(error.place.clone()).is_some(), "{error}");
        }
    }
}

#[test]
fn a_manifest_of_brackets_is_refused_unparsed() {
    let text = format!("node: n\nsensors: {}", "{".repeat(20_000));
    let error = Manifest::parse(&text, Path::new(".")).unwrap_err();
    assert_eq!((error.line, &*error.message), (Some(2), "over 128 lists and maps are open here"));
    assert_eq!(Outline::parse(&text).unwrap_err().message, error.message);
}

#[test]
fn a_much_used_alias_is_refused_before_it_is_written_out() {
    let sensors = "- {id: a, tags: *tags}\n".repeat(2000);
    let text = format!(
        "node: n\nsensors:\n- {{id: b, tags: &tags {{a: {}}}}}\n{sensors}",
        "x".repeat(100_000)
    );
    let error = Manifest::parse(&text, Path::new(".")).unwrap_err();
    assert_eq!(error.message, "with each alias written out, it passes 160 MiB here");
}
