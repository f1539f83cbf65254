//! A night of frost in a vineyard of three gateways.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use isotherm_node::api::{Alarms, Request};

use super::Chain;
use crate::binary::Run;
use crate::gateway::harness::{Mqtt, Receiver, Repeating, wait_for, wait_until};

/// The letter of each names its block.
const SENSORS: [&str; 4] = ["n1", "n2", "s1", "s2"];
const FROST: &str = "SELECT min(temperature) AS low FROM sensors GROUP BY tag.block \
                     ALARM WHEN low < 0 UNTIL low > 2 WINDOW 4 s";

fn block(name: &str, ids: &[&str]) -> String {
    let entry = |id| {
        let mqtt = format!("{{topic: field/{id}, quantity: temperature}}");
        format!("  - {{id: {id}, tags: {{block: {name}}}, silent_after: 4s, mqtt: {mqtt}}}\n")
    };
    format!("sensors:\n{}", String::from_iter(ids.iter().map(entry)))
}

/// Two phones, and what each has been sent.
struct Phones {
    posts: Arc<Mutex<Vec<String>>>,
    /// How many of those the test has seen.
    seen: usize,
    _answering: Repeating,
}

impl Phones {
    fn new(receiver: Receiver) -> Self {
        let posts = Arc::new(Mutex::new(Vec::new()));
        let all = posts.clone();
        let _answering = Repeating::every(Duration::from_millis(10), move |_| {
            let post = receiver.take("200 OK").map(|(path, body)| format!("{path} {body}"));
            all.lock().unwrap().extend(post);
        });
        Self { posts, seen: 0, _answering }
    }

    /// Waits for the next post, which must start like this.
    #[track_caller]
    fn ring(&mut self, start: &str) {
        let post = wait_for(start, || self.posts.lock().unwrap().get(self.seen).cloned());
        assert!(post.starts_with(start), "`{post}` came in place of `{start}`");
        self.seen += 1;
    }
}

#[test]
fn each_message_of_a_frosty_night_comes_once_and_none_is_a_false_all_clear() {
    let receiver = Receiver::new();
    let url = receiver.url();
    let barn = format!(
        "
queries:
  frost:
    sql: {FROST}
    outputs:
      - webhook: {{url: '{url}/grower', body: '{{message}}', repeat: 8s, unknown_after: 8s}}
      - webhook: {{url: '{url}/neighbour', body: '{{block}} {{low:.1}}', after: 1h}}
      - mqtt: {{topic: 'isotherm/wind/{{block}}', active: 'ON', clear: 'OFF', on_unknown: hold}}"
    );
    let mut phones = Phones::new(receiver);
    let mut site =
        Chain::start([&barn, &block("north", &SENSORS[..2]), &block("south", &SENSORS[2..])]);
    let (values, field) = (Arc::new(Mutex::new([Some(5.0); 4])), Mqtt::connect(site._lower.port));
    let weather = |new: [Option<f64>; 4]| *values.lock().unwrap() = new;
    let present = values.clone();
    let _sensing = Repeating::every(Duration::from_millis(300), move |_| {
        let values = SENSORS.into_iter().zip(*present.lock().unwrap());
        values.for_each(|(id, value)| value.into_iter().for_each(|it| field.sense(id, it)));
    });
    let machines = Mqtt::connect(site.upper.port);
    let is_told = |machines: &Mqtt, block: &str, expected: &[&str]| {
        wait_until(&format!("{expected:?} for {block}"), || {
            let mut told = machines.payloads(&format!("isotherm/wind/{block}"));
            told.dedup();
            Vec::from_iter(told.iter().map(String::as_str)).ends_with(expected)
        });
    };
    let alarm = |site: &Chain| site.barn.ask::<Alarms>(Request::Alarms).alarms.remove(0);
    let cli = |site: &Chain, args: &[&str]| site.cli(args).ok();
    wait_until("a mild evening", || alarm(&site).state.name() == "clear");

    let answers = cli(&site, &["output", "test", "frost"]);
    assert_eq!(answers, "127.0.0.1 answered 200 OK\n  ok\n".repeat(2));
    wait_until("both samples", || phones.posts.lock().unwrap().len() == 2);
    phones.seen = 2;

    // One block freezes and then the other. The first repeats with what it is by then.
    weather([Some(-1.0), Some(1.0), Some(5.0), Some(5.0)]);
    phones.ring("/grower frost is raised for block north: low -1, since ");
    weather([Some(-2.0), Some(1.0), Some(5.0), Some(5.0)]);
    phones.ring("/grower frost is still raised for block north: low -2, since ");
    cli(&site, &["alarm", "ack", "frost", "north", "--note", "on my way"]);
    weather([Some(-2.0), Some(1.0), Some(-4.0), Some(3.0)]);
    phones.ring("/grower frost is raised for block south: low -4, since ");
    cli(&site, &["alarm", "ack", "frost"]);
    is_told(&machines, "north", &["ON"]);
    is_told(&machines, "south", &["ON"]);

    site.barn.stop();
    site.barn.start();
    let is_sure =
        |site: &Chain| alarm(site).raised.iter().filter(|it| it.doubt.is_none()).count() == 2;
    site.is_whole();
    wait_until("both rows", || is_sure(&site));
    assert!(cli(&site, &["alarm", "list"]).contains("south  raised, acknowledged"));
    is_told(&machines, "north", &["ON"]);

    site.upper.kill();
    phones.ring(
        "/grower frost is unknown on barn: no word from gateway orchard, gateway shed, since ",
    );
    site.upper.start();
    let machines = Mqtt::connect(site.upper.port);
    phones.ring("/grower frost hears all its sensors again, and is active");

    // The wind machine runs on between 0 and 2.
    weather([Some(1.0), Some(1.0), Some(-4.0), Some(3.0)]);
    wait_until("a thaw", || alarm(&site).raised[0].values["low"] == 1.0);
    assert!(!machines.payloads("isotherm/wind/north").contains(&"OFF".to_owned()));
    weather([Some(3.0), Some(3.0), Some(-4.0), Some(3.0)]);
    phones.ring("/grower frost has cleared for block north: low 3, at ");
    is_told(&machines, "north", &["OFF"]);

    // What is left of the south is warm, but nobody knows about its coldest corner.
    weather([Some(3.0), Some(3.0), None, Some(3.0)]);
    phones.ring("/grower frost is unknown on barn: no word from sensor s1, since ");
    assert!(!machines.payloads("isotherm/wind/south").contains(&"OFF".to_owned()));
    cli(&site, &["alarm", "ack", "frost", "south", "--note", "s1 is in pieces"]);
    phones.ring("/grower frost has cleared for block south: low 3, at ");
    is_told(&machines, "south", &["OFF"]);

    site.barn.stop();
    assert_eq!(phones.posts.lock().unwrap()[phones.seen..], [""; 0]);
    let log = cli(&site, &["alarm", "log"]);
    assert!(log.contains("north         on my way") && log.contains("s1 is in pieces"), "{log}");
}

#[test]
fn a_far_gateway_is_silenced_and_acknowledged_from_the_root_and_wrong_words_are_warned_of() {
    let receiver = Receiver::new();
    let hook = format!("webhook: {{url: '{}', body: '{{sensor}} {{valeu}}'}}", receiver.url());
    let sql = "SELECT * FROM temperature WHERE value < 0 WINDOW 1 h";
    let shed = format!(
        "{}queries: {{cold: {{sql: {sql}, outputs: [{hook}]}}}}",
        block("south", &SENSORS[2..])
    );
    let mut site = Chain::start(["", "", &shed]);
    let warning = "query `cold`, output 1, `body`: `{valeu}` is no field; did you mean `{value}`?";
    assert!(site.shed.process().says(warning));
    for command in ["check", "apply"] {
        assert!(site.shed.cli(&[command, "node.yaml"]).run().stderr.contains(warning), "{command}");
    }

    let silence =
        |condition| site.at_shed(&["alarm", "silence", "--where", condition, "--for", "2h"]);
    assert!(silence("tag.block = ").refused().contains("expected"));
    silence("tag.block = 'south'").ok();
    site.field.sense("s1", -1.0);
    wait_until("a muted row", || {
        site.at_shed(&["alarm", "list"]).ok().contains("raised, silenced")
    });
    assert_eq!(receiver.take("200 OK"), None);
    site.at_shed(&["alarm", "unsilence"]).ok();
    assert_eq!(wait_for("a post", || receiver.take("200 OK")).1, "s1 {valeu}");
    assert_eq!(site.at_shed(&["alarm", "ack", "cold"]).ok(), "acknowledged `cold`\n");
    assert!(site.at_shed(&["alarm", "ack", "colt"]).refused().contains("did you mean `cold`?"));
}
