//! The example manifests read their devices' messages, and faults never become samples.

mod shapes;

use std::path::Path;
use std::time::Duration;

use isotherm_core::Time;
use isotherm_core::engine::{Faulty, Sample, Trouble};

use super::fault::Cause;
use super::*;

const NOON: &str = "2025-10-26T12:00:00Z";

struct Bench {
    sources: Sources,
    start: Instant,
    elapsed: Duration,
    /// Each with what it speaks against, as text.
    troubles: Vec<(String, Trouble)>,
}

fn manifest(sensors: &str) -> Manifest {
    Manifest::parse(&format!("node: n\nsensors: [{sensors}]"), Path::new(".")).unwrap()
}

fn show(Sample { sensor, quantity, time, value, .. }: Sample) -> String {
    format!("{sensor} {quantity} {value}{}", time.map_or(String::new(), |t| format!(" at {t}")))
}

impl Bench {
    fn of(manifest: &Manifest) -> Self {
        let mut sources = Sources::default();
        sources.configure(manifest);
        Self { sources, start: Instant::now(), elapsed: Duration::ZERO, troubles: Vec::new() }
    }

    fn example(name: &str) -> Self {
        let path = format!("{}/../../manifests/sources/{name}.yaml", env!("CARGO_MANIFEST_DIR"));
        Self::of(&Manifest::load(path.as_ref()).unwrap())
    }

    /// One sensor, `s`, on the topic `t`.
    fn feed(keys: &str) -> Self {
        Self::of(&manifest(&format!("{{id: s, mqtt: {{topic: t, {keys}}}}}")))
    }

    fn receive(&mut self, message: Message) -> Vec<String> {
        let time = NOON.parse::<Time>().unwrap() + self.elapsed.into();
        let (now, mut samples) = (Now { time, instant: self.start + self.elapsed }, Vec::new());
        self.sources.receive(&message, now, |_, input| match input {
            Input::Sample(sample) => samples.push(show(sample)),
            Input::Fault(Faulty::Sensor(id, quantities), it) => {
                self.troubles.push((format!("{id} {quantities:?}"), it))
            }
            Input::Fault(faulty, it) => self.troubles.push((format!("{faulty:?}"), it)),
            _ => {}
        });
        samples
    }

    fn send(&mut self, topic: &str, payload: &str) -> Vec<String> {
        self.receive(Message::new(topic, payload.to_owned()))
    }

    /// Runs from deadline to deadline, and gives each repeat or lapse with its second and its entry.
    fn run_to(&mut self, seconds: u64) -> Vec<String> {
        self.elapsed = Duration::from_secs(seconds);
        let mut repeats = Vec::new();
        while let Some(at) = self.sources.deadline().filter(|at| *at <= self.start + self.elapsed) {
            let second = (at - self.start).as_secs();
            self.sources.tick(at, |entry, input| {
                let said =
                    if let Input::Sample(sample) = input { show(sample) } else { "lapses".into() };
                repeats.push(format!("{second}: #{entry} {said}"));
            });
        }
        repeats
    }

    fn faults(&self) -> Vec<&str> {
        self.troubles.iter().map(|(_, trouble)| &*trouble.cause).collect()
    }
}

#[test]
fn tasmota_is_read_in_the_unit_that_it_names_and_a_dead_probe_spares_the_rest() {
    let payload = r#"{"Time":"2025-10-26T11:59:58","AM2301":{"Temperature":71.6,"Humidity":48.2},
        "DS18B20-1":{"Id":"0316A2797BFF","Temperature":50.0},
        "DS18B20-2":{"Id":"01144A0CB2AA","Temperature":-196.6},"TempUnit":"F"}"#;
    let mut bench = Bench::example("tasmota");
    let expected = ["cellar temperature 22", "cellar humidity 48.2", "0316A2797BFF temperature 10"];
    assert_eq!(bench.send("tele/cellar/SENSOR", payload), expected);
    assert_eq!(bench.faults(), ["sentinel"]);
    assert_eq!(bench.troubles[0].0, r#"01144A0CB2AA ["temperature"]"#);
}

#[test]
fn zigbee2mqtt_devices_are_named_by_topic_and_other_devices_are_no_fault() {
    let mut bench = Bench::example("zigbee2mqtt");
    let payload = r#"{"battery":97,"humidity":55.1,"linkquality":120,"temperature":19.84}"#;
    let expected = ["Küche temperature 19.84", "Küche humidity 55.1"];
    assert_eq!(bench.send("zigbee2mqtt/Küche", payload), expected);
    assert!(bench.send("zigbee2mqtt/lamp", r#"{"state":"ON"}"#).is_empty());
    assert_eq!(
        bench.send("zigbee2mqtt/barn/north", r#"{"humidity":9}"#),
        ["barn/north humidity 9"]
    );
    for other in ["bridge/state", "barn/north/availability", "lamp/set/state", "Küche/get"] {
        assert!(bench.send(&format!("zigbee2mqtt/{other}"), "online").is_empty());
    }
    assert_eq!(bench.troubles, []);
}

#[test]
fn a_value_that_zigbee2mqtt_has_cached_keeps_its_age_and_is_not_held_anew() {
    let mut bench = Bench::example("zigbee2mqtt");
    let cached = r#"{"temperature":19,"last_seen":"2025-10-25T12:00:00.000Z"}"#;
    assert_eq!(bench.send("zigbee2mqtt/a", cached), ["a temperature 19 at 2025-10-25T12:00:00Z"]);
    assert_eq!(bench.run_to(60), ["30: #0 lapses"]);
}

#[test]
fn the_last_tasmota_probe_keeps_its_id_and_a_default_clock_loses_nothing() {
    let payload =
        r#"{"Time":"2025-10-26T13:00:00","DS18B20":{"Id":"0B","Temperature":9},"TempUnit":"C"}"#;
    assert_eq!(Bench::example("tasmota").send("tele/cellar/SENSOR", payload), ["0B temperature 9"]);
    let mut timed =
        Bench::feed("records: '', fields: {q: /Temperature}, time: /Time, timezone: +01:00");
    assert_eq!(timed.send("t", payload), [format!("s q 9 at {NOON}")]);
}

#[test]
fn esphome_is_one_sensor_on_several_topics() {
    let mut bench = Bench::example("esphome");
    assert_eq!(bench.send("attic/sensor/temperature/state", "-3.5"), ["attic temperature -3.5"]);
    assert_eq!(bench.send("attic/sensor/humidity/state", "61\n"), ["attic humidity 61"]);
    assert!(bench.send("attic/sensor/humidity/state", "nan").is_empty());
    let known = [(0, Some("attic"), "temperature"), (0, Some("attic"), "humidity")];
    assert_eq!(Vec::from_iter(bench.sources.known()), known);
}

#[test]
fn shelly_sends_bare_numbers_and_partial_updates() {
    let mut bench = Bench::example("shelly");
    let probe = "shellies/shelly1-A4CF12/ext_temperature/0";
    assert_eq!(bench.send(probe, "58.25"), ["boiler temperature 58.25"]);
    assert!(bench.send(probe, "999").is_empty());
    let payload = r#"{"src":"shellyplusht-08b61f","method":"NotifyStatus",
        "params":{"ts":1761479990.12,"temperature:0":{"id":0,"tC":23.4,"tF":74.1}}}"#;
    assert_eq!(
        bench.send("shellyplusht-08b61f/events/rpc", payload),
        ["bathroom temperature 23.4"]
    );
}

#[test]
fn rtl_433_devices_are_told_apart_by_their_payloads() {
    let mut bench = Bench::example("rtl_433");
    let mut event = |fields: &str| {
        bench.send("rtl_433/pi/events", &format!(r#"{{"time":"2025-10-26 13:00:00",{fields}}}"#))
    };
    let tower = r#""model":"Acurite-Tower","channel":"A","temperature_C":7.3,"humidity":88"#;
    let expected = ["garden temperature 7.3", "garden humidity 88"];
    assert_eq!(event(&format!(r#"{tower},"id":11524"#)), expected);
    assert!(event(&format!(r#"{tower},"id":207"#)).is_empty());
    let pool = r#""model":"Ambientweather-F007TH","id":44,"channel":2,"temperature_F":77.0"#;
    assert_eq!(event(pool), ["pool-2 temperature 25"]);
}

#[test]
fn senml_base_fields_units_and_relative_times_are_applied() {
    let pack = r#"[{"bn":"mote-1","bt":1761479990.5,"bu":"K","n":"temp","v":294.65},
        {"n":"pressure","u":"Pa","t":-10,"v":101325},{"n":"label","vs":"shed"},
        {"bn":"mote-2","bt":0,"bv":20,"n":"temp","u":"Cel","t":-5,"v":0.1}]"#;
    let expected = [
        "mote-1 temperature 21.5 at 2025-10-26T11:59:50.5Z",
        "mote-1 pressure 1013.25 at 2025-10-26T11:59:40.5Z",
        "mote-2 temperature 20.1 at 2025-10-26T11:59:55Z",
    ];
    assert_eq!(Bench::example("senml").send("senml/shed", pack), expected);
}

#[test]
fn a_relative_senml_time_cannot_reach_back_for_ever() {
    let mut bench = Bench::example("senml");
    for seconds in ["-1e9", "-1e308"] {
        let pack = format!(r#"[{{"bn":"mote","n":"temp","t":{seconds},"v":20}}]"#);
        assert!(bench.send("senml/shed", &pack).is_empty());
    }
    assert_eq!(bench.faults(), ["bad_time"; 2]);
}

#[test]
fn line_protocol_is_unescaped_and_a_bad_line_spares_the_others() {
    let lines = "# comment\nclimate,room=big\\ hall temp=21.5,note=\"a, \\\"b\\\"\",co2=612i \
                 1761479990123456789\nclimate,room\ncpu,room=x temp=70\r\nclimate,room=007 temp=-1e1";
    let mut bench = Bench::example("influx");
    let expected = [
        "big hall temperature 21.5 at 2025-10-26T11:59:50.123456Z",
        "big hall co2 612 at 2025-10-26T11:59:50.123456Z",
        "007 temperature -10",
    ];
    assert_eq!(bench.send("telegraf/pi", lines), expected);
    assert_eq!(bench.faults(), ["unparsable"]);
}

#[test]
fn a_list_is_a_batch_and_numbers_may_be_text() {
    let batch = r#"[{"device":"007","ts":1761479990,"kelvin":"273.15"},
        {"device":7,"ts":"1761479991500","kelvin":274}]"#;
    let expected = [
        "007 temperature 0 at 2025-10-26T11:59:50Z",
        "7 temperature 0.85 at 2025-10-26T11:59:51.5Z",
    ];
    assert_eq!(Bench::example("json").send("loggers/readings", batch), expected);
    assert_eq!(Bench::feed("fields: {q: /1}").send("t", "[4, 5]"), ["s q 5"]);
}

#[test]
fn each_fault_is_counted_under_its_cause_and_gives_no_sample() {
    let plain = "fields: {temperature: /t}";
    let timed = "fields: {temperature: /t}, time: /at";
    let cases = [
        (plain, r#"{"t":21"#, Cause::Unparsable),
        (plain, &"[".repeat(100_000), Cause::Unparsable),
        (plain, r#"{"t":null}"#, Cause::NotANumber),
        (plain, r#"{"t":NaN}"#, Cause::NotANumber),
        (plain, r#"{"t":1e999}"#, Cause::NotANumber),
        (plain, r#"{"t":"unavailable"}"#, Cause::NotANumber),
        (plain, r#"{"t":-127.00}"#, Cause::Sentinel),
        (plain, r#"{"t":"open"}"#, Cause::WrongType),
        (plain, r#"{"t":"21,5"}"#, Cause::WrongType),
        (plain, r#"{"T":21}"#, Cause::NoField),
        ("quantity: q", "-inf", Cause::NotANumber),
        ("quantity: q", r#"{"t":21}"#, Cause::WrongType),
        ("fields: {q: {from: /t, unit: /u}}", r#"{"t":1,"u":"R"}"#, Cause::BadUnit),
        ("fields: {q: /t}, id: '{/id}'", r#"{"t":1,"id":"\u001b[2J"}"#, Cause::BadId),
        ("fields: {q: /t}, id: '{/id}'", r#"{"t":1}"#, Cause::BadId),
        (timed, r#"{"t":1}"#, Cause::BadTime),
        (timed, r#"{"t":1,"at":"2025-10-26T12:00:00"}"#, Cause::BadTime),
        (timed, r#"{"t":1,"at":"1970-01-01T00:00:12Z"}"#, Cause::BadTime),
        (timed, r#"{"t":1,"at":1e300}"#, Cause::BadTime),
    ];
    for (keys, payload, cause) in cases {
        let mut bench = Bench::feed(keys);
        assert!(bench.send("t", payload).is_empty(), "{payload}");
        assert_eq!(bench.faults(), [cause.name()], "{payload}");
        let message = &bench.troubles[0].1.reason;
        assert!(message.len() < 250 && !message.contains(char::is_control), "{message}");
    }
}

#[test]
fn under_a_wildcard_a_fault_is_laid_at_its_own_device_if_that_can_be_told() {
    let cases = [
        ("id: '{1}'", r#"{"t":null,"h":50}"#, r#"a ["t"]"#),
        ("id: '{1}'", "garbage", r#"a ["t", "h"]"#),
        ("id: '{1}', where: {/kind: probe}", "garbage", "a []"),
        ("id: '{1}'", r#"{"state":"ON"}"#, "Entry"),
        ("id: '{/id}'", "garbage", "Entry"),
    ];
    for (keys, payload, faulty) in cases {
        let sensor = format!("{{id: s, mqtt: {{topic: +, fields: {{t: /t, h: /h}}, {keys}}}}}");
        let mut bench = Bench::of(&manifest(&sensor));
        bench.send("a", payload);
        assert_eq!(Vec::from_iter(bench.troubles.iter().map(|it| &it.0)), [faulty], "{payload}");
    }
}

#[test]
fn a_wrong_pointer_is_told_what_the_message_has() {
    let mut bench = Bench::feed("fields: {q: /BME280/temperature}");
    bench.send("t", r#"{"BME280":{"Temperature":1,"Humidity":2}}"#);
    assert_eq!(
        bench.troubles[0].1.reason,
        "on `t`, nothing is at `/BME280/temperature`, where the message has `Temperature, Humidity`"
    );
}

#[test]
fn a_bare_nan_costs_only_its_own_field_and_minus_127_is_a_fine_signal_strength() {
    let mut bench = Bench::feed("fields: {a: /a, rssi: /b}, id: '{/id}'");
    assert_eq!(bench.send("t", r#"{"a": nan, "id":"\":nan,", "b":-127}"#), [r#"":nan, rssi -127"#]);
}

#[test]
fn a_local_time_that_comes_twice_is_the_one_nearer_to_now() {
    let mut bench = Bench::feed("fields: {q: /v}, time: /at, timezone: Europe/Paris");
    let samples = bench.send("t", r#"{"v":1,"at":"2025-10-26 02:30:00"}"#);
    assert_eq!(samples, ["s q 1 at 2025-10-26T01:30:00Z"]);
}

#[test]
fn a_retained_message_counts_only_if_it_is_known_to_be_fresh_or_is_asked_for() {
    let retained = |keys: &str, at: &str| {
        let mut bench = Bench::feed(&format!("fields: {{q: /v}}, {keys}"));
        let samples = bench.receive(Message::retained("t", format!(r#"{{"v":1,"at":"{at}"}}"#)));
        (samples.len(), Vec::from_iter(bench.troubles.into_iter().map(|(at, it)| (at, it.cause))))
    };
    let stale = (0, vec![("s []".to_owned(), "stale_retained".to_owned())]);
    assert_eq!(retained("", NOON), stale);
    assert_eq!(retained("time: /at", "2025-10-25T12:00:00Z"), stale);
    assert_eq!(retained("time: /at", "2025-10-26T11:55:00Z"), (1, vec![]));
    assert_eq!(retained("retained: accept", ""), (1, vec![]));
}

const HELD: &str = "{id: s, hold: {for: 100s, every: 30s}, mqtt: {topic: t, quantity: q}}";

#[test]
fn a_held_value_repeats_from_its_latest_message_until_it_runs_out() {
    let mut bench = Bench::of(&manifest(HELD));
    bench.send("t", "1");
    assert_eq!(bench.run_to(40), ["30: #0 s q 1"]);
    bench.send("t", "2");
    assert_eq!(
        bench.run_to(1000),
        ["70: #0 s q 2", "100: #0 s q 2", "130: #0 s q 2", "160: #0 lapses"]
    );
    assert_eq!(bench.sources.deadline(), None);
}

#[test]
fn a_fault_ends_a_hold_and_the_next_value_starts_another() {
    let mut bench = Bench::of(&manifest(HELD));
    bench.send("t", "1");
    bench.send("t", "nan");
    assert_eq!(bench.run_to(60), ["30: #0 lapses"]);
    bench.send("t", "2");
    assert_eq!(bench.run_to(90), ["90: #0 s q 2"]);
}

#[test]
fn a_hold_runs_from_the_own_time_and_ignores_older_and_future_values() {
    let sensor = HELD.replace("quantity: q", "fields: {q: /0}, time: /1");
    let mut bench = Bench::of(&manifest(&sensor));
    for (value, time) in [(1, "11:59:10"), (2, "11:59:00"), (3, "13:00:00")] {
        bench.send("t", &format!(r#"[{value}, "2025-10-26T{time}Z"]"#));
    }
    assert_eq!(bench.run_to(1000), ["30: #0 s q 1", "60: #0 lapses"]);
}

#[test]
fn values_are_held_up_to_a_limit_and_still_read_past_it() {
    let mut bench = Bench::of(&manifest(&HELD.replace("topic: t", "topic: +, id: '{1}'")));
    let read: usize = (0..=hold::MAX_HELD).map(|n| bench.send(&n.to_string(), "1").len()).sum();
    assert_eq!((read, bench.faults()), (hold::MAX_HELD + 1, vec!["not_held"]));
}

#[test]
fn reconfiguring_keeps_the_state_of_unchanged_entries_only() {
    let other = HELD.replace("id: s", "id: other");
    let mut bench = Bench::of(&manifest(&format!("{HELD}, {other}")));
    bench.send("t", "1");
    let changed = other.replace("topic: t", "topic: u");
    bench.sources.configure(&manifest(&format!("{changed}, {{id: d, driver: d}}, {HELD}")));
    assert_eq!(bench.run_to(30), ["30: #2 s q 1"]);
    assert_eq!(Vec::from_iter(bench.sources.filters()), ["u", "t"]);
}

#[test]
fn no_damaged_payload_panics_or_gives_a_value_that_is_not_finite() {
    let seeds = [
        ("json", r#"[{"id":"é","at":1761479990,"v":1e308,"w":NaN}]"#),
        ("senml", r#"[{"bn":"é","bt":-1e300,"bv":1e308,"n":"v","t":2,"v":1.5}]"#),
        ("influx", "m,id=é\\ a v=1.5,w=\"x\\\"\",n=3i 1761479990000000000"),
    ];
    let mut rng = fastrand::Rng::with_seed(2);
    for (format, seed) in seeds {
        let sensor = HELD.replace("quantity: q", &format!("format: {format}, fields: {{q: /v}}"));
        let mut bench = Bench::of(&manifest(&sensor));
        for _ in 0..3000 {
            let mut bytes = seed.as_bytes().to_vec();
            for _ in 0..rng.usize(..4) {
                let (to, from) = (rng.usize(..bytes.len()), rng.usize(..bytes.len()));
                bytes[to] = bytes[from];
            }
            let samples = bench.receive(Message::new("t", bytes));
            assert!(
                samples.iter().all(|sample| !sample.contains("inf") && !sample.contains("NaN"))
            );
        }
        assert!(!bench.faults().is_empty());
    }
}
