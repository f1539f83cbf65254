//! The many shapes in which devices write a value.

use super::Bench;

#[test]
fn words_for_on_and_off_and_numbers_with_units_are_read() {
    let read = |quantity: &str, payload| {
        let samples = Bench::feed(&format!("quantity: {quantity}")).send("t", payload);
        samples.first().map(|it| it.rsplit(' ').next().unwrap().parse::<f64>().unwrap())
    };
    assert_eq!(
        ["ON", "off", "True", "\"false\""].map(|it| read("q", it).unwrap()),
        [1.0, 0.0, 1.0, 0.0]
    );
    for (quantity, payload, value) in [
        ("temperature", "21.5 °C", 21.5),
        ("temperature", "71.6F", 22.0),
        ("dew_point", "71.6 °F", 22.0),
        ("temperature, unit: F", "-4 C", -4.0),
        ("pressure", "101.3 kPa", 1013.0),
        ("tension", "35 kPa", 35.0),
        ("light", "2700K", 2700.0),
        ("humidity", "45%", 45.0),
        ("dust", "12 µg/m³", 12.0),
        ("energy", "+3.5kWh", 3.5),
    ] {
        assert_eq!(read(quantity, payload), Some(value), "{payload}");
    }
    for payload in ["404 error", "1.5k", "0x1F", "21,5 °C", "12:30", "2025-10-26", "1.2.3 V", "V"]
    {
        assert_eq!(read("q", payload), None, "{payload}");
    }
}

#[test]
fn records_are_taken_from_a_list_or_an_object_and_share_the_rest_of_the_message() {
    let mut listed = Bench::feed("records: /all, id: '{/id}', time: /at, fields: {q: /v}");
    let payload = r#"{"at":1761480000,"all":[{"id":"a","v":1},{"id":"b","v":2,"at":1761479999}]}"#;
    let expected = ["a q 1 at 2025-10-26T12:00:00Z", "b q 2 at 2025-10-26T11:59:59Z"];
    assert_eq!(listed.send("t", payload), expected);
    assert_eq!(listed.send("t", &format!("[{payload}]")), expected);

    let mut keyed = Bench::feed("records: '', id: '{/_key}', fields: {q: /v}");
    assert_eq!(
        keyed.send("t", r#"{"hall":{"v":1},"count":2,"loft":{"v":3}}"#),
        ["hall q 1", "loft q 3"]
    );

    let mut unnamed = Bench::feed("records: '', id: '{/id}', fields: {q: /v}");
    assert!(unnamed.send("t", r#"{"hall":{"v":1}}"#).is_empty());
    assert_eq!(unnamed.faults(), ["bad_id"]);
}

#[test]
fn delimited_text_is_read_by_position_and_line_by_line() {
    let read = |split: &str, payload| {
        Bench::feed(&format!("split: {split:?}, id: '{{/2}}', fields: {{q: /1}}"))
            .send("t", payload)
    };
    assert_eq!(read(",", "x, 004.5 ,a\r\n\0"), ["a q 4.5"]);
    assert_eq!(read(";", "x;1;a\r\n\r\nx;2;\"b\"\n"), ["a q 1", "b q 2"]);
    assert_eq!(read("\t", "\t1\ta"), ["a q 1"]);
    assert_eq!(read(" ", "  x   1  a"), ["a q 1"]);
    assert_eq!(read("\n", "x\n1\na\n"), ["a q 1"]);
}

#[test]
fn a_senml_records_name_wins_over_senmls_own_keys() {
    let mut bench =
        Bench::feed("format: senml, fields: {temperature: /t, volts: /v, humidity: /u}");
    let pack = r#"[{"n":"t","u":"K","t":-1,"v":294.65},{"n":"v","v":3.3},{"n":"u","v":60}]"#;
    let expected = ["s temperature 21.5 at 2025-10-26T11:59:59Z", "s volts 3.3", "s humidity 60"];
    assert_eq!(bench.send("t", pack), expected);
    assert_eq!(bench.troubles, []);
    assert!(
        Bench::feed("format: senml, fields: {q: /t}").send("t", r#"[{"n":"h","v":6}]"#).is_empty()
    );
}

#[test]
fn a_faults_hint_names_the_key_that_would_mend_it() {
    for (keys, payload, key) in [
        ("fields: {q: /v}", r#"{"data":{"all":[{"v":1}]}}"#, r#"`records: "/data/all"`"#),
        ("fields: {q: /v}", r#"{"DS18B20":{"v":1}}"#, r#"`records: ""`"#),
        ("fields: {q: /v}, records: /al", r#"{"all":[{"v":1}]}"#, "`records`"),
        ("fields: {q: /temp}", r#"[{"n":"temp","v":1}]"#, "`format: senml`"),
        ("fields: {q: /v}", "room,id=a v=1", "`format: influx`"),
        ("fields: {q: /2}", "K17,C1,4.5", r#"`split: ","`"#),
        ("fields: {q: /v}", "ON", "`quantity`"),
        ("fields: {q: /v}", "21.5", "`quantity`"),
        ("quantity: q", "1;2", r#"`split: ";"`"#),
        ("quantity: q", "21,5", "decimal point"),
        ("quantity: q", r#"{"a":1,"b":2}"#, "`fields`"),
    ] {
        let mut bench = Bench::feed(keys);
        bench.send("t", payload);
        let hint = bench.troubles[0].1.hint.as_ref().unwrap();
        assert!(hint.contains(key), "{payload}: {hint}");
    }
}
