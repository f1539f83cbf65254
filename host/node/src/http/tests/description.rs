//! Keeps the OpenAPI description in step with the routes and the views.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::Rig;
use crate::api::*;
use crate::http::routes::table;

static DESCRIPTION: LazyLock<Value> =
    LazyLock::new(|| serde_yaml::from_str(include_str!("../openapi.yaml")).unwrap());

fn resolved(schema: &Value) -> &Value {
    match schema["$ref"].as_str() {
        Some(place) => DESCRIPTION.pointer(&place[1..]).expect(place),
        None => schema,
    }
}

/// Makes values with everything filled in. Wherever a schema offers a choice, it takes the one
/// numbered `choice`, counting round.
struct Examples {
    choice: usize,
    /// The place of each enumeration met, as a JSON pointer, and how many words it has.
    enumerations: Vec<(String, usize)>,
}

impl Examples {
    fn of(&mut self, schema: &Value, place: &str) -> Value {
        let schema = resolved(schema);
        let choice = self.choice;
        let chosen = |key: &str| schema[key].as_array().map(|all| &all[choice % all.len()]);
        if let Some(words) = schema["enum"].as_array() {
            self.enumerations.push((place.to_owned(), words.len()));
        }
        if let Some(value) = chosen("examples").or(chosen("enum")) {
            return value.clone();
        }
        if let Some(alternative) = chosen("oneOf") {
            return self.of(alternative, place);
        }
        match chosen("type").unwrap_or(&schema["type"]).as_str().unwrap() {
            "null" => Value::Null,
            "boolean" => json!(true),
            "integer" => json!(7),
            "number" => json!(1.5),
            "string" => json!("text"),
            "array" => {
                let item = self.of(&schema["items"], &format!("{place}/0"));
                json!(vec![item; schema["minItems"].as_u64().unwrap_or(1) as usize])
            }
            _ => self.object(schema, place),
        }
    }

    fn object(&mut self, schema: &Value, place: &str) -> Value {
        let fields: Vec<(&str, &Value)> = match schema["properties"].as_object() {
            Some(named) => named.iter().map(|(key, field)| (&**key, field)).collect(),
            None => vec![("ok", &schema["additionalProperties"])],
        };
        let filled = |(key, field)| (key, self.of(field, &format!("{place}/{key}")));
        fields.into_iter().map(filled).collect()
    }
}

pub(super) fn example_of(name: &str) -> Value {
    let mut examples = Examples { choice: 0, enumerations: Vec::new() };
    examples.of(&DESCRIPTION["components"]["schemas"][name], "")
}

/// A field that only one side has, or has with another type, does not survive the round trip.
#[track_caller]
fn assert_describes<T: Serialize + DeserializeOwned>(name: &str) {
    for choice in 0..9 {
        let mut examples = Examples { choice, enumerations: Vec::new() };
        let example = examples.of(&DESCRIPTION["components"]["schemas"][name], "");
        let read = serde_json::from_value::<T>(example.clone());
        let view = read.unwrap_or_else(|error| panic!("mend {name} in openapi.yaml: {error}"));
        assert_eq!(json!(view), example, "mend {name} in openapi.yaml");

        // Serde answers an unknown word with all those it knows, each between backticks.
        for (place, words) in examples.enumerations {
            let mut wrong = example.clone();
            *wrong.pointer_mut(&place).unwrap() = json!("?");
            let error = serde_json::from_value::<T>(wrong).err().unwrap().to_string();
            assert_eq!(error.matches('`').count() / 2 - 1, words, "{name}{place}: {error}");
        }
    }
}

#[test]
fn every_view_is_described_field_for_field() {
    assert_describes::<Problem>("Problem");
    assert_describes::<Done>("Done");
    assert_describes::<Status>("Status");
    assert_describes::<SensorView>("Sensor");
    assert_describes::<Sample>("Sample");
    assert_describes::<QueryView>("Query");
    assert_describes::<Alarms>("Alarms");
    assert_describes::<BundleView>("Bundle");
    assert_describes::<Imported>("Imported");
    assert_describes::<Site>("Site");
    assert_describes::<ManifestView>("Manifest");
    assert_describes::<Comparison>("Comparison");
    assert_describes::<PendingChange>("PendingChange");
    assert_describes::<ProbationView>("Probation");
}

#[test]
fn the_described_paths_are_the_routed_ones() {
    let routed: BTreeSet<_> = table().into_iter().map(|(path, _)| path).collect();
    let described = DESCRIPTION["paths"].as_object().unwrap().keys().cloned().collect();
    assert_eq!(routed, described);
}

#[test]
fn each_path_takes_just_the_described_methods_and_answers_as_described() {
    let rig = Rig::new();
    for (path, operations) in DESCRIPTION["paths"].as_object().unwrap() {
        for method in ["get", "post", "put", "delete", "patch"] {
            let operation = &operations[method];
            let line = format!("{} {}", method.to_uppercase(), path.replace(['{', '}'], ""));
            let schema = &operation["requestBody"]["content"]["application/json"]["schema"];
            let mut examples = Examples { choice: 0, enumerations: Vec::new() };
            let body = schema.is_object().then(|| examples.of(schema, "").to_string());
            let status = std::thread::scope(|scope| {
                let asking = scope.spawn(|| rig.ask(&line, &body.unwrap_or_default()).status);
                // Ends a stream, if that is what it opened.
                super::wait_until(|| {
                    rig.backend.opened.lock().unwrap().clear();
                    asking.is_finished()
                });
                asking.join().unwrap()
            });
            if operation.is_null() {
                assert_eq!(status, 405, "{line}");
                continue;
            }
            assert!(resolved(&operation["responses"][status.to_string()]).is_object(), "{line}");
            let is_open = rig.ask_with(&line, "").status != 401;
            assert_eq!(is_open, operation["security"] == json!([]), "{line}");
        }
    }
}

#[test]
fn it_is_served_as_json_and_its_references_all_resolve() {
    fn follow(value: &Value) {
        match resolved(value) {
            Value::Object(fields) => fields.values().for_each(follow),
            Value::Array(items) => items.iter().for_each(follow),
            _ => {}
        }
    }
    let served = Rig::new().ask("GET /api/v1/openapi.json", "").body;
    assert_eq!(serde_json::from_str::<Value>(&served).unwrap(), *DESCRIPTION);
    follow(&DESCRIPTION);
}
