//! The Prometheus page.

use serde_json::json;

use super::description::example_of;
use super::{Limits, Rig, usual};
use crate::api::Request;

fn page(sensor_gauges: bool) -> String {
    let sensor = |id: &str, node: &str, health: &str| {
        let mut sensor = example_of("Sensor");
        (sensor["id"], sensor["node"], sensor["health"]) = (json!(id), json!(node), json!(health));
        sensor["values"]["ok"]["health"] = json!(health);
        sensor
    };
    let rig = Rig::with(Limits::default(), move |request| {
        let mut view = usual(request);
        match request {
            Request::Status => view["sensor_gauges"] = json!(sensor_gauges),
            Request::Sensors => {
                view = json!([
                    sensor("a\"} 1\nb\\", "text", "ok"),
                    sensor("dead", "text", "silent"),
                    sensor("far", "elsewhere", "ok"),
                ]);
            }
            _ => {}
        }
        Some(Ok(view))
    });
    let answer = rig.ask_with("GET /metrics", "");
    assert!(answer.head.contains("text/plain; version=0.0.4"), "{answer:?}");
    answer.body
}

#[test]
fn sensors_appear_only_on_request_and_only_live_ones_have_values() {
    assert!(!page(false).contains("isotherm_sensor_"));
    let page = page(true);
    let of = |name: &str| page.lines().filter(|line| line.starts_with(name)).collect::<Vec<_>>();
    assert_eq!(
        of("isotherm_sensor_value"),
        [r#"isotherm_sensor_value{sensor="a\"} 1\nb\\",quantity="ok"} 1.5"#]
    );
    assert_eq!(of("isotherm_sensor_up")[1..], [r#"isotherm_sensor_up{sensor="dead"} 0"#]);
}

#[test]
fn each_metric_stands_together_under_its_type_and_is_in_the_manual() {
    let manual = include_str!("../../../../../docs/api.md");
    let (page, mut declared) = (page(true), Vec::new());
    for line in page.lines().filter(|line| !line.starts_with("# HELP")) {
        if let Some((name, _)) = line.strip_prefix("# TYPE ").and_then(|it| it.split_once(' ')) {
            assert!(!declared.contains(&name), "{name} is declared twice");
            assert!(manual.contains(&format!("`{name}`")), "docs/api.md lacks {name}");
            declared.push(name);
            continue;
        }
        assert_eq!(line.split(['{', ' ']).next(), declared.last().copied());
        line.rsplit(' ').next().unwrap().parse::<f64>().unwrap();
    }
    assert!(page.contains("isotherm_query_state{query=\"text\",state=\"active\"} 1\n"));
    assert!(page.contains("isotherm_query_state{query=\"text\",state=\"clear\"} 0\n"));
}
