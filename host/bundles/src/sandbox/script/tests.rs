//! Scripts in the real engine.

use super::*;
use crate::conformance;
use crate::fixture::{SANDBOX, bind};

const NOW: Time = Time::from_micros(1_735_689_600_123_457);

fn bundle(kind: &str, source: &str) -> Bundle {
    let yaml = format!(
        "{{name: js, version: 1.0.0, kind: {kind}, script: main.js, limits: {{deadline: 200ms, memory: 8MiB}},
          parameters: {{over: {{type: duration, default: 2s, description: How long}}}}}}"
    );
    Bundle::new(yaml.as_bytes(), source.as_bytes()).unwrap()
}

fn operator(source: &str) -> Box<dyn Operator> {
    SANDBOX.operator(&bind(&bundle("operator", source), "")).unwrap()
}

/// What `operator` makes of one reading, or what it does wrong.
fn process(operator: &mut Box<dyn Operator>, value: f64) -> String {
    let names = vec!["bed".into(), "t".into()];
    let given = Samples {
        names,
        sensor: vec![0],
        quantity: vec![1],
        time: vec![NOW.micros()],
        value: vec![value],
    };
    let row = |it: &Samples, row: usize| {
        let (quantity, age) = (&it.names[it.quantity[row] as usize], it.time[row] - NOW.micros());
        format!("{quantity}={}@{age}", it.value[row])
    };
    match operator.process(NOW, &given) {
        Ok((out, _)) => Vec::from_iter((0..out.value.len()).map(|at| row(&out, at))).join(" "),
        Err(fault) => fault.cause.to_string(),
    }
}

#[test]
fn an_operator_returns_a_reading_a_list_or_nothing_and_what_else_it_does_is_named() {
    for (body, expected) in [
        ("return r", "t=1.5@0"),
        ("return", ""),
        (
            "return [r, null, {quantity: 'hot', value: r.value > 1, time: r.time - 0.5}]",
            "t=1.5@0 hot=1@-500",
        ),
        ("return {value: parameters.over + Date.now() - Math.floor(r.time)}", "t=2000@0"),
        ("return {value: atob('QQ==').charCodeAt(0)}", "t=65@0"),
        ("return r.value", "threw TypeError: it returned 1.5 for a reading, at main.js"),
        (
            "return {value: 0 / 0}",
            "threw TypeError: it returned NaN as `value`, which must be a finite number, at main.js",
        ),
        (
            "return {...r, sensor: 'other'}",
            "returned nonsense: a reading of `other`, a sensor that it was never given",
        ),
        (
            "\nreturn r.no.such",
            "threw TypeError: cannot read property 'such' of undefined, at main.js:3",
        ),
        (
            "\nconst a = 1;\nif (a + b) return r",
            "threw ReferenceError: b is not defined, at main.js:4",
        ),
        ("\n\nthrow new Error('no')", "threw Error: no, at main.js:4"),
        ("throw 'no'", "threw no, at main.js"),
        ("return process(r)", "threw RangeError: Maximum call stack size exceeded, at main.js:2"),
    ] {
        let source = format!("// A first line\nfunction process(r) {{ {body} }} // A last");
        assert_eq!(process(&mut operator(&source), 1.5), expected, "{body}");
    }
}

#[test]
fn a_syntax_error_or_a_missing_function_is_refused_before_anything_starts() {
    for (source, expected) in [
        (
            "function process(r) {\n  return r +;\n}",
            "SyntaxError: unexpected token in expression: ';', at main.js:2",
        ),
        ("}); function process() {", "at main.js:1"),
        ("function proces() {}", "main.js has no function `process`, which each operator needs"),
        ("\n\nrequire('fs')", "ReferenceError: require is not defined, at main.js:3"),
    ] {
        let error = SANDBOX.verify(&bundle("operator", source)).unwrap_err();
        assert!(error.is_input() && error.to_string().ends_with(expected), "{error}");
    }
}

#[test]
fn entries_share_an_engine_and_neither_their_variables_nor_their_faults() {
    let source = "let count = 0;
        function process(r) {
            while (r.value === 1) { try { for (;;); } catch {} }
            for (const all = []; r.value === 2; ) all.push(new Array(1000).fill(0));
            return {value: ++count};
        }";
    let binding = bind(&bundle("operator", source), "");
    let [first, second] = [(); 2].map(|()| Script::start(&SANDBOX, &binding).unwrap());
    assert_eq!((first.engine.entry, second.engine.entry), (1, 2));
    let (mut first, mut second) = (Box::new(first) as Box<dyn Operator>, Box::new(second) as _);
    assert_eq!([0.0, 0.0].map(|value| process(&mut first, value)), ["t=1@0", "t=2@0"]);
    assert_eq!(process(&mut first, 1.0), "overran its deadline of 200 ms");
    let mut third = SANDBOX.operator(&binding).unwrap();
    assert_eq!(process(&mut third, 2.0), "ran out of its 8192 KiB of memory");
    assert_eq!(process(&mut second, 0.0), "t=1@0");
}

#[test]
fn state_is_carried_over_with_what_json_would_lose_however_the_script_begins_it() {
    let body = "function process(r) {
        console.log('seen', {n: state.seen.size});
        return [state.low, state.seen.add(r.value).size].map((it) => ({value: Math.min(it, 9)}));
    }";
    for start in [
        "state.low ??= Infinity; state.seen ??= new Set();",
        "const state = {low: Infinity, seen: new Set()};",
    ] {
        let (mut old, mut new) =
            (operator(&format!("{start}{body}")), operator(&format!("{start} {body}")));
        process(&mut old, 1.0);
        new.restore(&old.snapshot().unwrap()).unwrap();
        assert_eq!(process(&mut new, 2.0), "t=9@0 t=2@0");
        assert_eq!(new.fault(Cause::Memory(0)).log, [r#"info: seen {"n":1}"#]);
    }
}

#[test]
fn a_decoder_gives_records_or_a_reason() {
    let source = "function decode({topic, bytes, text}) {
        return [() => ({topic, first: bytes[0]}), () => [{text}], () => {}, () => 'too \"short\"'][bytes.length - 1]();
    }";
    let mut decoder = SANDBOX.decoder(&bind(&bundle("decoder", source), "")).unwrap();
    let answers = [&b"\xff"[..], "é".as_bytes(), b"abc", b"abcd"]
        .map(|it| decoder.decode(NOW, "a/b", it).unwrap());
    let json =
        [r#"{"topic":"a/b","first":255}"#, r#"[{"text":"é"}]"#, "[]"].map(|it| Ok(it.to_owned()));
    assert_eq!((&answers[..3], &answers[3]), (&json[..], &Err("too \"short\"".into())));
}

#[test]
fn the_kit_holds_scripts_to_their_kinds_rules() {
    let broken = |kind, source: &str| {
        let checks = conformance::check(&SANDBOX, &bundle(kind, source), Vec::new()).unwrap();
        Vec::from_iter(checks.into_iter().filter(|it| it.outcome.is_err()).map(|it| it.rule))
    };
    let near = |above| {
        format!(
            "const measure = ({{value}}) => ({{key: value, low: value - 1, high: value + {above}}})"
        )
    };
    assert_eq!(broken("similarity", &near(1)), [""; 0]);
    assert!(broken("similarity", &near(2))[0].starts_with("is symmetric"));
    assert_eq!(
        broken("operator", "const process = (r) => ({value: 1 / r.value})"),
        ["copes with extreme values and late readings"]
    );
    assert_eq!(broken("decoder", "const decode = ({text}) => JSON.parse(text).all"), [""; 0]);
    assert!(
        !broken("decoder", "function decode({bytes}) { for (let at = 0; bytes[at] !== 0; at++); }")
            .is_empty()
    );
}
