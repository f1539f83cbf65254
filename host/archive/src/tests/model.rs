//! Random lives of an archive: late readings, repeats, imports, restarts and clocks that go back.

use fastrand::Rng;
use isotherm_core::query;

use super::*;

const SENSORS: [&str; 5] = ["a", "b", "c", "d", "far"];
const QUANTITIES: [&str; 3] = ["h", "t", "w"];

#[derive(Clone, Default)]
struct Model {
    readings: Readings,
    arrivals: Vec<(i64, Identity, f64)>,
    lines: BTreeMap<&'static str, Vec<Line>>,
}

fn reading(rng: &mut Rng, time: i64) -> Plain<'static> {
    let value =
        if rng.u8(..20) == 0 { rng.f64() * 50.0 } else { f64::from(rng.i32(0..500)) / 10.0 };
    (rng.choice(SENSORS).unwrap(), rng.choice(QUANTITIES).unwrap(), time, value)
}

fn key((sensor, quantity, time, _): Plain<'_>) -> Identity {
    (time, sensor.to_owned(), quantity.to_owned())
}

fn check_a_scan(rig: &Rig, model: &Model, rng: &mut Rng, now: i64) {
    let from = if rng.bool() { i64::MIN } else { rng.i64(-200..now + 10) };
    let to = if rng.bool() { i64::MAX } else { rng.i64(-200..now + 10) };
    let (low, sensor) = (rng.i32(0..60), rng.choice(SENSORS).unwrap());
    let sql =
        format!("SELECT * FROM t, h WHERE t.value > {low} AND h.sensor = '{sensor}' WINDOW 1s");
    let terms = if rng.bool() { query::parse(&sql).unwrap().terms().to_vec() } else { Vec::new() };
    let sensors = if rng.u8(..4) == 0 { vec!["a".into(), "c".into()] } else { Vec::new() };
    let times = Time::from_micros(from)..Time::from_micros(to);
    let selection = Selection { times, sensors, terms };

    let mut expected = model.readings.clone();
    expected.retain(|(time, name, _), _| {
        (from..to).contains(time)
            && (selection.sensors.is_empty() || selection.sensors.contains(name))
    });
    let first = expected.keys().find(|it| selection.terms.is_empty() || it.2 != "w");
    let ends = expected.keys().last().map(|last| (first.unwrap_or(last).0, last.0));
    expected.retain(|(_, name, quantity), value| {
        selection.terms.is_empty()
            || (quantity == "t" && *value > f64::from(low))
            || (quantity == "h" && name == sensor)
    });
    let max_rows = rng.choice([20, 300, 100_000]).unwrap();
    let mut scan = Scan::new(&rig.archive().reader().0, &selection, max_rows).unwrap();
    let period = scan.period().unwrap().map(|it| (it.start().micros(), it.end().micros()));
    assert_eq!((period, drain(&mut scan)), (ends, expected), "{selection:?}");
}

fn live(seed: u64) {
    let rng = &mut Rng::with_seed(seed);
    let mut rig = Rig::new(if seed.is_multiple_of(2) { ROOMY } else { SMALL_JOURNALS });
    let (mut model, mut committed, mut now) = (Model::default(), Model::default(), 0);
    for _ in 0..120 {
        match rng.u8(..20) {
            0..7 => {
                for _ in 0..rng.usize(..30) {
                    now += rng.i64(0..3);
                    let lateness = if rng.u8(..8) == 0 { rng.i64(0..200) } else { 0 };
                    let reading = reading(rng, now - lateness);
                    rig.arrive(now, reading);
                    model.arrivals.push((now, key(reading), reading.3));
                    if reading.0 != "far" {
                        model.readings.entry(key(reading)).or_insert(reading.3);
                    }
                }
            }
            7 | 8 => {
                let (query, line) =
                    (rng.choice(["p", "q"]).unwrap(), line(now, &format!("{now}é")));
                rig.archive().add_line(query, line.clone());
                model.lines.entry(query).or_default().push(line);
            }
            9..13 => {
                rig.commit();
                committed = model.clone();
            }
            13 => {
                rig.restart();
                model = committed.clone();
            }
            14 => {
                rig.commit();
                let time = |rng: &mut Rng| rng.i64(-200..=now);
                let times = Vec::from_iter((0..40).map(|_| time(rng)));
                let mut readings = Vec::from_iter(times.into_iter().map(|it| reading(rng, it)));
                readings.retain(|reading| reading.0 != "far");
                let before = model.readings.len();
                readings.iter().for_each(|&it| _ = model.readings.entry(key(it)).or_insert(it.3));
                assert_eq!(rig.import(&readings).added as usize, model.readings.len() - before);
                committed = model.clone();
            }
            15 => {
                now = (now - rng.i64(0..60)).max(0);
                model.arrivals.retain(|(_, (time, ..), _)| *time <= now);
                model.arrivals.iter_mut().for_each(|(at, ..)| *at = now.min(*at));
                rig.archive().step_back(Time::from_micros(now));
            }
            16 => rig.archive().compact().unwrap(),
            _ => check_a_scan(&rig, &model, rng, now),
        }
    }
    rig.archive().settle().unwrap();
    assert_eq!(rig.readings(), model.readings);
    let recalled = rig.recalled();
    assert!(model.arrivals.ends_with(&recalled));
    assert!(recalled.len() == model.arrivals.len() || rig.limits == SMALL_JOURNALS);
    for (query, expected) in &model.lines {
        assert_eq!(&lines(&rig.archive().reader(), query), expected);
    }
    assert_eq!(rig.archive().status().damage, []);
    rig.archive = None;
    assert_eq!(all(&Reader::open(rig.folder.path()).unwrap()), committed.readings);
}

#[test]
fn it_answers_as_a_plain_map_does() {
    for seed in 0..10 {
        println!("seed {seed}");
        live(seed);
    }
}
