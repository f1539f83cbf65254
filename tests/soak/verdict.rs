//! Judges all that the gateways have published.

use std::collections::{BTreeMap, BTreeSet};
use std::thread;
use std::time::Duration;

use serde_json::Value;

use super::central::Subscription;
use super::load::Reading;
use super::station::Station;

/// How often, and how far apart, the results are judged while the last ones may be on their way.
const LOOKS: usize = 12;
const BETWEEN_LOOKS: Duration = Duration::from_secs(5);

/// Prints what the run came to, and gives whatever is wrong.
pub(super) fn judge(stations: &[Station]) -> Vec<String> {
    let mut readings: Vec<_> = stations.iter().flat_map(|it| it.logger.readings.clone()).collect();
    readings.sort_by_key(|reading| reading.time);
    let mut verdicts = Vec::new();
    for _ in 0..LOOKS {
        thread::sleep(BETWEEN_LOOKS);
        verdicts = stations.iter().flat_map(|station| of_queries(station, &readings)).collect();
        if verdicts.iter().all(Result::is_ok) {
            break;
        }
    }

    let mut faults = BTreeMap::<_, usize>::new();
    stations.iter().flat_map(|it| &it.suffered).for_each(|it| *faults.entry(it).or_default() += 1);
    let swaps: usize = stations.iter().map(|station| station.swaps).sum();
    eprintln!("{} readings, {swaps} swaps, {faults:?}", readings.len());
    for Station { gateway, node, .. } in stations {
        let mut dropped = node.status().dropped;
        dropped.retain(|_, count| *count > 0);
        eprintln!("{}: dropped {dropped:?} since its last start", gateway.name);
    }
    verdicts.iter().flatten().for_each(|summary| eprintln!("{summary}"));
    verdicts.into_iter().filter_map(Result::err).collect()
}

/// A summary, or what is wrong.
type Verdict = Result<String, String>;

fn of_queries(Station { gateway, mqtt, .. }: &Station, readings: &[Reading]) -> Vec<Verdict> {
    if gateway.subscriptions.is_empty() {
        return Vec::new();
    }
    let judge = |query| {
        let results = mqtt.results(gateway.name, query);
        let epochs: Vec<_> = results.chunk_by(|a, b| a["epoch"] == b["epoch"]).collect();
        let verdict = match gateway.subscriptions.iter().find(|it| it.name == query) {
            Some(subscription) => of_subscription(subscription, &epochs, readings),
            None => of_join(&epochs),
        };
        let named = |text| format!("{} `{query}`: {text}", gateway.name);
        verdict
            .and_then(|summary| check_numbers(&epochs).map(|()| summary))
            .map(named)
            .map_err(named)
    };
    gateway.queries().map(judge).collect()
}

/// An epoch never comes back, and `seq` skips only from one to the next. That it rises, but for
/// exact repeats, was checked as the results were taken.
fn check_numbers(epochs: &[&[Value]]) -> Result<(), String> {
    let mut seen = BTreeSet::new();
    for results in epochs {
        if !seen.insert(results[0]["epoch"].as_u64().unwrap()) {
            return Err(format!("an epoch came back with {}", results[0]));
        }
        let seq = |result: &Value| result["seq"].as_u64().unwrap();
        if let Some([a, b]) = results.array_windows().find(|[a, b]| seq(a) + 1 != seq(b)) {
            return Err(format!("results are missing between {a} and {b}"));
        }
    }
    Ok(())
}

/// A reading may be given again in a new epoch, since a crash forgets what was not committed.
fn of_subscription(query: &Subscription, epochs: &[&[Value]], readings: &[Reading]) -> Verdict {
    let line = |it: &Reading| format!("{} {} {} {}", it.time, it.sensor, it.quantity, it.value);
    let expected: BTreeSet<_> = query.answer(readings).into_iter().map(line).collect();
    let mut given = BTreeMap::new();
    for result in epochs.iter().copied().flatten() {
        let [time, sensor, quantity] =
            ["time", "sensor", "quantity"].map(|key| result[key].as_str().unwrap());
        let line = format!("{time} {sensor} {quantity} {}", result["value"].as_f64().unwrap());
        if given.insert(line, &result["epoch"]) == Some(&result["epoch"]) {
            return Err(format!("twice in one epoch: {result}"));
        }
    }
    let given: BTreeSet<_> = given.into_keys().collect();
    if given == expected {
        return Ok(format!("all {} results, in {} epochs", expected.len(), epochs.len()));
    }
    let [missing, wrong] = [&expected - &given, &given - &expected]
        .map(|lines| format!("{} (from {:?} to {:?})", lines.len(), lines.first(), lines.last()));
    Err(format!("of {} results, missing: {missing}; wrong: {wrong}", expected.len()))
}

/// What a join finds depends on when readings arrive, so there is no one answer. But through every
/// swap its lines must fold, and fold to nothing once the windows have emptied.
fn of_join(epochs: &[&[Value]]) -> Verdict {
    let mut live = BTreeSet::new();
    for results in epochs {
        live.clear();
        if let Some(result) = results.iter().find(|result| !fold(&mut live, result)) {
            return Err(format!("this does not follow from the lines before it: {result}"));
        }
    }
    match epochs.iter().map(|results| results.len()).sum() {
        0 => Err("it found nothing".to_owned()),
        count if live.is_empty() => Ok(format!("{count} results, in {} epochs", epochs.len())),
        _ => Err(format!("these never ended: {live:?}")),
    }
}

/// Applies a tuple or an event, and says whether it made sense.
fn fold(live: &mut BTreeSet<String>, result: &Value) -> bool {
    if let Some(sign) = result["sign"].as_str() {
        let pair = ["i", "ts", "j", "j_ts"].map(|key| result[key].as_str().unwrap()).join(" ");
        return if sign == "+" { live.insert(pair) } else { live.remove(&pair) };
    }
    let (id, has_ended) = (result["id"].to_string(), result["members"][0].is_null());
    let was_live = if has_ended { live.remove(&id) } else { !live.insert(id) };
    match result["event"].as_str().unwrap() {
        "appear" => !was_live,
        "merge" | "split" => was_live || !has_ended,
        _ => was_live,
    }
}
