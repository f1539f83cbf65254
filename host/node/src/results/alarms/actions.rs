//! What people do about alarms: acknowledge them, silence them, and end silences.

use isotherm_core::query::suggest;
use isotherm_core::summary::Key;
use isotherm_core::text::{listed, quoted};
use isotherm_core::{Span, Time};

use super::Raised;
use crate::api::{Action, Deed, Done, Problem, ProblemKind, Silence};
use crate::runtime::Runtime;

/// In characters.
const MAX_NOTE: usize = 1000;
const MAX_SILENCE: Span = Span::from_secs(366 * 86_400);
/// How a key without a value is written.
const NO_VALUE: &str = "-";

fn parts(key: &Key) -> impl Iterator<Item = &str> {
    key.iter().map(|part| part.as_deref().unwrap_or(NO_VALUE))
}

fn in_words(key: &Key) -> String {
    Vec::from_iter(parts(key)).join(" ")
}

fn check(runtime: &Runtime, name: Option<&str>, note: Option<&str>) -> Result<(), Problem> {
    if note.is_some_and(|note| note.chars().count() > MAX_NOTE) {
        let message = format!("a note may have at most {MAX_NOTE} characters");
        return Err(Problem::new(ProblemKind::Invalid, message).with_help("shorten it"));
    }
    let alarms = || runtime.engine.queries.iter().filter(|(_, it)| it.has_state()).map(|it| it.0);
    let Some(name) = name.filter(|name| alarms().all(|it| it != name)) else { return Ok(()) };
    let help = suggest(name, alarms())
        .map_or("`isotherm query list` shows the queries that have a state".to_owned(), |it| {
            format!("did you mean `{it}`?")
        });
    let message = format!("there is no alarm {}", quoted(name));
    Err(Problem::new(ProblemKind::NotFound, message).with_help(help))
}

fn record(runtime: &mut Runtime, deed: Deed, note: Option<String>) {
    runtime.results.archived.add_action(&Action { time: runtime.engine.now(), deed, note });
}

/// The raised rows that `words` name: all without any, those whose keys begin with fewer words than
/// a key has, and else a row for each whole key.
fn choose(name: &str, raised: Vec<Key>, words: &[String]) -> Result<Vec<Key>, Problem> {
    let width = raised.iter().map(|key| key.len()).max().unwrap_or_default().max(1);
    let names = |words: &[String], key: &Key| {
        words.len() <= key.len() && words.iter().zip(parts(key)).all(|(word, part)| word == part)
    };
    let is_wrong = |chunk: &&[String]| {
        (words.len() > width && chunk.len() < width) || !raised.iter().any(|key| names(chunk, key))
    };
    if let Some(wrong) = words.chunks(width).find(is_wrong) {
        let help = match &raised[..] {
            [] => "nothing of it is raised".to_owned(),
            [only] if only.is_empty() => "it has no keys; give only its name".to_owned(),
            _ => format!(
                "these are raised: {}",
                listed(&Vec::from_iter(raised.iter().map(in_words)))
            ),
        };
        let message = format!("`{name}` has no raised row {}", quoted(&wrong.join(" ")));
        return Err(Problem::new(ProblemKind::NotFound, message).with_help(help));
    }
    let is_named = |key: &Key| words.is_empty() || words.chunks(width).any(|it| names(it, key));
    Ok(raised.into_iter().filter(is_named).collect())
}

/// Without `keys` it also takes in that sensors are silent.
pub(crate) fn acknowledge(
    runtime: &mut Runtime,
    (name, keys): (String, &[String]),
    note: Option<String>,
) -> Result<Done, Problem> {
    check(runtime, Some(&name), note.as_deref())?;
    let nothing = || Problem::new(ProblemKind::Conflict, format!("nothing of `{name}` is raised"));
    let board = runtime.results.outputs.board_mut(&name).ok_or_else(nothing)?;
    let rows = choose(&name, board.rows.values().map(|row| row.key.clone()).collect(), keys)?;
    if keys.is_empty() {
        board.acknowledged.extend(board.outage.keys().cloned());
    }
    if rows.is_empty() && board.outage.is_empty() {
        return Err(
            nothing().with_help("to keep it quiet for a time, use `isotherm alarm silence`")
        );
    }
    for key in &rows {
        board.rows.entry(Raised::id(key)).and_modify(|row| row.acknowledged = true);
        runtime.engine.acknowledge(&name, key);
    }
    let named = Vec::from_iter(rows.iter().filter(|key| !key.is_empty()).map(in_words));
    let done = match (&*rows, &*named) {
        ([], _) => format!("acknowledged that `{name}` is unknown"),
        (_, []) => format!("acknowledged `{name}`"),
        _ => format!("acknowledged {} of `{name}`", listed(&named)),
    };
    record(runtime, Deed::Ack { name, rows }, note);
    Ok(Done::new(done))
}

fn scope(name: Option<&str>, condition: Option<&str>) -> String {
    let name = name.map_or("every alarm".to_owned(), |name| format!("`{name}`"));
    name + &condition.map(|it| format!(" where {}", quoted(it))).unwrap_or_default()
}

pub(crate) fn silence(
    runtime: &mut Runtime,
    (name, condition): (Option<String>, Option<String>),
    length: Span,
    note: Option<String>,
) -> Result<Done, Problem> {
    check(runtime, name.as_deref(), note.as_deref())?;
    if length <= Span::ZERO || length > MAX_SILENCE {
        let message = format!("a silence must last for some time, and at most {MAX_SILENCE}");
        return Err(Problem::new(ProblemKind::Invalid, message).with_help("give, say, `2h`"));
    }
    let (since, directory) = (runtime.engine.now(), &runtime.engine.sensors.directory);
    let until: Time = since + length;
    let what = scope(name.as_deref(), condition.as_deref());
    let mut done = Done::new(format!("silenced {what} for {length}"));
    let silence = Silence {
        name: name.clone(),
        condition: condition.clone(),
        since,
        until,
        note: note.clone(),
    };
    if let Some(condition) = runtime.results.outputs.silences_mut().add(silence)?
        && !directory.sensors().any(|sensor| condition.selects(directory.sensor(sensor)))
    {
        let warning = "no known sensor passes this condition, so it mutes nothing yet";
        done.warnings.push(warning.to_owned());
    }
    record(runtime, Deed::Silence { name, condition, until }, note);
    Ok(done)
}

/// Ends the silences that have this `name` and this `condition`, as far as those are given.
pub(crate) fn unsilence(
    runtime: &mut Runtime,
    (name, condition): (Option<String>, Option<String>),
    note: Option<String>,
) -> Result<Done, Problem> {
    check(runtime, None, note.as_deref())?;
    let is_meant = |it: &Silence| {
        (name.is_none() || it.name == name) && (condition.is_none() || it.condition == condition)
    };
    let done = match runtime.results.outputs.silences_mut().end(is_meant) {
        0 => {
            return Err(Problem::new(ProblemKind::NotFound, "there is no such silence")
                .with_help("`isotherm alarm list` shows them, each with its name and condition"));
        }
        1 => "ended 1 silence".to_owned(),
        count => format!("ended {count} silences"),
    };
    record(runtime, Deed::Unsilence { name, condition }, note);
    Ok(Done::new(done))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_name_whole_keys_or_the_start_of_one() {
        let key = |text: &str| text.split(' ').map(|it| (it != "-").then(|| it.into())).collect();
        let chosen = |words: &str| {
            let words = Vec::from_iter(words.split_whitespace().map(str::to_owned));
            let rows = choose("hot", ["a r1", "a r2", "b -"].map(key).to_vec(), &words);
            rows.map_or_else(
                |it| it.message,
                |it| Vec::from_iter(it.iter().map(in_words)).join(", "),
            )
        };
        assert_eq!(chosen(""), "a r1, a r2, b -");
        assert_eq!(chosen("a"), "a r1, a r2");
        assert_eq!(chosen("a r2 b -"), "a r2, b -");
        assert_eq!(chosen("a r2 b"), "`hot` has no raised row `b`");
        assert_eq!(chosen("r1"), "`hot` has no raised row `r1`");
    }
}
