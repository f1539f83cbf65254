//! Real components in the real sandbox: misbehaviour of each sort, and each limit from both sides.

use isotherm_core::Time;
use isotherm_core::service::{Arrivals, Cause, Pass, Readings, Samples};
use wasmtime::component::{ComponentNamedList, Lift};

use super::limits::{MAX_LARGE_RESERVATIONS, MAX_OUTPUT};
use super::*;
use crate::fixture::{SANDBOX, bind, call, faulty, join_query, yaml};
use crate::{Kind, Registry};

const PAGE: u32 = 64 << 10;
const SETTING: Setting =
    Setting { window: Span::from_secs(10), radius: None, single_keys: false, quota: None };

/// Exports that do exactly as much as they are asked to, under an operator's name.
const GAUGE: &str = r#"(component
    (core module $m
        (memory (export "memory") 1)
        (table $table 0 funcref)
        (func (export "grow") (param i32) (drop (memory.grow (local.get 0))))
        (func (export "grow-table") (param i32) (result i32)
            (table.grow $table (ref.null func) (local.get 0)))
        (func $recurse (export "recurse") (param i32) (call $recurse (local.get 0)))
        (func (export "give") (param i32) (result i32)
            (i32.store (i32.const 4) (local.get 0))
            (i32.const 0)))
    (core instance $i (instantiate $m))
    (func (export "grow") (param "n" u32) (canon lift (core func $i "grow")))
    (func (export "grow-table") (param "n" u32) (result s32) (canon lift (core func $i "grow-table")))
    (func (export "recurse") (param "n" u32) (canon lift (core func $i "recurse")))
    (func (export "give") (param "n" u32) (result (list u8))
        (canon lift (core func $i "give") (memory (core memory $i "memory"))))
    (instance $none)
    (export "isotherm:bundle/operator@1.0.0" (instance $none)))"#;

type Gauge = Instance<wasmtime::component::Instance>;

fn operator_from(wat: &str, more: &str) -> Bundle {
    let yaml = yaml("gauge@1.0.0", "operator", more);
    Bundle::new(yaml.as_bytes(), &wat::parse_str(wat).unwrap()).unwrap()
}

fn instantiate(bundle: &Bundle) -> Result<Gauge, StartError> {
    SANDBOX.instantiate(&bind(bundle, ""), (), |_| Ok(()), |_, _, instance| Ok(*instance))
}

fn gauge(memory: &str) -> Gauge {
    instantiate(&operator_from(GAUGE, &format!("limits: {{memory: {memory}}}"))).unwrap()
}

fn ask<R: ComponentNamedList + Lift + 'static>(
    gauge: &mut Gauge,
    name: &str,
    n: u32,
) -> Result<R, Cause> {
    let answer = gauge.call(|instance, store| {
        instance.get_typed_func::<(u32,), R>(&mut *store, name)?.call(store, (n,))
    });
    answer.map_err(|fault| fault.cause)
}

fn samples(second: i64, value: f64) -> Samples {
    let (names, time) = (vec!["a".into(), "temperature".into()], vec![second * 1_000_000]);
    Samples { names, sensor: vec![0], quantity: vec![1], time, value: vec![value] }
}

/// Shows one reading to a fresh instance of the faulty bundle of this kind.
fn show(kind: &str, value: f64) -> Result<(), Fault> {
    let binding = bind(&faulty(kind), "");
    let (sensor, time, key) = (vec![0], vec![0], vec![value]);
    match kind {
        "operator" => {
            SANDBOX.operator(&binding).unwrap().process(Time::MIN, &samples(0, value)).map(drop)
        }
        "similarity" => {
            let (mut similarity, _) = SANDBOX.similarity(&binding, SETTING.window).unwrap();
            similarity.measure(&Readings { sensor, time, value: key }, Pass::Live).map(drop)
        }
        _ => {
            let (low, high, expiry) = (key.clone(), key.clone(), vec![1]);
            let mut join = SANDBOX.join(&binding, SETTING).unwrap();
            join.push(
                &Arrivals { id: vec![0], sensor, now: time, expiry, key, low, high },
                Pass::Live,
            )?;
            join.pull(1).map(drop)
        }
    }
}

#[test]
fn each_kind_is_stopped_when_it_traps_loops_or_exhausts_its_memory() {
    for kind in ["join", "operator", "similarity"] {
        let [trapped, looped, full] =
            [9001.0, 9002.0, 9003.0].map(|it| show(kind, it).unwrap_err());
        assert_eq!(trapped.bundle.name, format!("faulty-{kind}@1.0.0"));
        assert!(
            matches!(&trapped.cause, Cause::Trap(it) if it.ends_with("told to trap")),
            "{trapped}"
        );
        assert_eq!(looped.cause, Cause::Deadline(Span::from_millis(500)));
        assert_eq!(looped.log, ["info: about to misbehave: loop"]);
        assert_eq!(full.cause, Cause::Memory(32 << 20));
        assert_eq!(show(kind, 20.0), Ok(()));
    }
}

#[test]
fn a_refusal_is_the_users_mistake_and_a_trap_at_start_is_not() {
    let (query, _) = join_query("");
    let distance = Registry::standard().bind(&query.similarity, Kind::Similarity).unwrap();
    let start = |arguments| {
        SANDBOX.strategies(&distance, &bind(&faulty("join"), arguments), &query).err().unwrap()
    };
    let refused = start("fault = 'refuse'");
    assert!(refused.is_input() && refused.to_string().ends_with("it was told to refuse"));
    let trapped = start("fault = 'trap', after = -1");
    assert!(!trapped.is_input() && matches!(trapped, StartError::Fault(_)));
}

#[test]
fn a_bundles_log_outlives_its_instances() {
    let (sandbox, bundle) = (Sandbox::new(None), faulty("operator"));
    for fault in ["memory", "trap"] {
        assert!(
            sandbox.operator(&bind(&bundle, &format!("fault = '{fault}', after = -1"))).is_err()
        );
    }
    let log = sandbox.log(bundle.digest());
    assert_eq!(log[..2], ["info: about to misbehave: memory", "info: about to misbehave: trap"]);
}

#[test]
fn memory_grows_to_its_limit_and_not_a_page_further() {
    let mut gauge = gauge("2MiB");
    assert_eq!(ask(&mut gauge, "grow", 31), Ok(()));
    assert_eq!(ask::<()>(&mut gauge, "grow", 1), Err(Cause::Memory(2 << 20)));
}

#[test]
fn a_table_grows_to_its_limit_and_no_further() {
    let mut gauge = gauge("2MiB");
    assert_eq!(ask(&mut gauge, "grow-table", 100_000), Ok((0,)));
    assert_eq!(ask(&mut gauge, "grow-table", 1), Ok((-1,)));
}

#[test]
fn an_answer_may_fill_its_limit_and_not_a_byte_more() {
    let mut gauge = gauge("65MiB");
    ask::<()>(&mut gauge, "grow", MAX_OUTPUT as u32 / PAGE).unwrap();
    let mut give = |bytes| ask(&mut gauge, "give", bytes as u32).map(|(it,): (Vec<u8>,)| it.len());
    assert_eq!(give(MAX_OUTPUT), Ok(MAX_OUTPUT));
    assert!(matches!(give(MAX_OUTPUT + 1), Err(Cause::Nonsense(_))));
}

#[test]
fn an_answer_outside_its_memory_and_endless_recursion_are_faults() {
    assert!(matches!(
        ask::<(Vec<u8>,)>(&mut gauge("2MiB"), "give", PAGE + 1),
        Err(Cause::Nonsense(_))
    ));
    let overflow = Cause::Trap("call stack exhausted".into());
    assert_eq!(ask::<()>(&mut gauge("2MiB"), "recurse", 0), Err(overflow));
}

#[test]
fn limits_apply_from_before_the_first_call() {
    let with = |field: &str| {
        let wat = GAUGE.replace("(table $table", &format!("{field} (table $table"));
        instantiate(&operator_from(&wat, "limits: {deadline: 20ms}")).err().unwrap().to_string()
    };
    assert!(with("(func $spin (loop (br 0))) (start $spin)").contains("overran its deadline"));
    assert!(with("(memory 1)").contains("memory count too high"));
}

#[test]
fn a_component_that_imports_wasi_or_lacks_its_functions_does_not_load() {
    let import =
        r#"(component (import "wasi:random/random@0.2.0" (instance (export "get" (func))))"#;
    let error =
        SANDBOX.verify(&operator_from(&GAUGE.replace("(component", import), "")).unwrap_err();
    assert!(error.is_input() && error.to_string().contains("imports `wasi:random/random@0.2.0`"));
    assert!(SANDBOX.operator(&bind(&operator_from(GAUGE, ""), "")).err().unwrap().is_input());
}

#[test]
fn hundreds_of_instances_fit_in_the_address_space_of_a_pi() {
    let (join, operator) = (bind(&faulty("join"), ""), bind(&faulty("operator"), ""));
    let joins = (0..3 * MAX_LARGE_RESERVATIONS).map(|_| SANDBOX.join(&join, SETTING).unwrap());
    let operators = (0..300).map(|_| SANDBOX.operator(&operator).unwrap());
    let (mut joins, _operators): (Vec<_>, Vec<_>) = (joins.collect(), operators.collect());
    assert!(joins.iter_mut().all(|join| join.snapshot().is_ok()));
    if let Ok(statm) = std::fs::read_to_string("/proc/self/statm") {
        let pages: u64 = statm.split(' ').next().unwrap().parse().unwrap();
        assert!(pages * 4096 < 320 << 30, "{pages} pages");
    }
}

#[test]
fn an_operator_is_woken_by_its_timer() {
    let mut operator = SANDBOX.operator(&bind(&faulty("operator"), "echo = 5 s")).unwrap();
    let (now, later) = (Time::from_secs(1), Time::from_secs(6));
    assert_eq!(operator.process(now, &samples(1, 20.0)), Ok((samples(1, 20.0), Some(later))));
    assert_eq!(operator.process(later, &Samples::default()), Ok((samples(6, 20.0), None)));
}

#[test]
fn smooth_hands_its_average_to_its_successor_and_leaves_other_quantities_alone() {
    let start = |text| {
        SANDBOX.operator(&Registry::standard().bind(&call(text), Kind::Operator).unwrap()).unwrap()
    };
    for (successor, expected) in [("smooth", 25.0), ("smooth(quantity = 'humidity')", 30.0)] {
        let (mut old, mut new) = (start("smooth"), start(successor));
        old.process(Time::from_secs(0), &samples(0, 20.0)).unwrap();
        new.restore(&old.snapshot().unwrap()).unwrap();
        let (out, _) = new.process(Time::from_secs(10), &samples(10, 30.0)).unwrap();
        assert_eq!(out, samples(10, expected));
    }
}

#[test]
fn entries_of_a_shared_operator_have_their_own_parameters_and_state() {
    let start = |text| {
        SANDBOX.operator(&Registry::standard().bind(&call(text), Kind::Operator).unwrap()).unwrap()
    };
    let mut entries = ["deadband(band = 1)", "deadband(band = 5)"].map(start);
    let passed = [20.0, 22.0, 22.5, 26.0].map(|value| {
        entries
            .each_mut()
            .map(|it| it.process(Time::MIN, &samples(0, value)).unwrap().0.value.len())
    });
    assert_eq!(passed, [[1, 1], [1, 0], [0, 0], [1, 1]]);
}

#[test]
fn a_fault_ruins_all_entries_of_a_shared_instance_and_the_next_gets_a_new_one() {
    let (alone, sandbox) = (faulty("operator"), Sandbox::new(None));
    let yaml = include_str!("../../../../tests/fixtures/faulty-operator/bundle.yaml");
    let shared = Bundle::new(format!("{yaml}shared: true").as_bytes(), alone.component()).unwrap();
    for (bundle, is_spared) in [(alone, true), (shared, false)] {
        let start = || sandbox.operator(&bind(&bundle, "")).unwrap();
        let (mut culprit, mut neighbour) = (start(), start());
        culprit.process(Time::MIN, &samples(0, 9001.0)).unwrap_err();
        assert_eq!(neighbour.process(Time::MIN, &samples(0, 1.0)).is_ok(), is_spared);
        assert!(start().process(Time::MIN, &samples(0, 1.0)).is_ok());
    }
}
