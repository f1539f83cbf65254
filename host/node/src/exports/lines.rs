//! Readings as Influx line protocol: `QUANTITY,node=N,sensor=S,TAG=V value=X NANOSECONDS`.

use std::collections::BTreeMap;

use isotherm_core::{Directory, Reading, Sensor};

/// Keys that mean something else to a server, or here. So do all that begin with `_`.
const RESERVED: [&str; 5] = ["db", "node", "sensor", "time", "value"];

/// A line for each reading, with its line break.
pub(super) fn write(readings: &[Reading], directory: &Directory, node: &str) -> Vec<String> {
    let tags = Vec::from_iter(directory.sensors().map(|it| tags(directory.sensor(it), node)));
    let measurements = Vec::from_iter(directory.quantities().map(|it| escape(it, ", ")));
    let line = |Reading { sensor, quantity, time, value }: &Reading| {
        let (measurement, tags) = (&measurements[quantity.index()], &tags[sensor.index()]);
        format!("{measurement}{tags} value={value:?} {}\n", i128::from(time.micros()) * 1000)
    };
    readings.iter().map(line).collect()
}

/// The protocol has no empty tags.
fn tags(sensor: Sensor<'_>, node: &str) -> String {
    let theirs = sensor.tags.iter().map(|(key, value)| {
        let is_reserved = key.is_empty() || key.starts_with('_') || RESERVED.contains(&&**key);
        (if is_reserved { format!("tag_{key}") } else { key.clone() }, &**value)
    });
    let ours = [("node".to_owned(), node), ("sensor".to_owned(), sensor.name)];
    let all = BTreeMap::from_iter(theirs.chain(ours).filter(|(_, value)| !value.is_empty()));
    all.iter()
        .map(|(key, value)| format!(",{}={}", escape(key, ",= "), escape(value, ",= ")))
        .collect()
}

/// Servers disagree on backslashes, no line can hold a line break, and one that begins with `#` is
/// a comment. So those are written as in a URL.
fn escape(text: &str, special: &str) -> String {
    let escaped = |(at, it): (usize, char)| match it {
        '\\' | '\0'..' ' => format!("%{:02X}", it as u8),
        '#' if at == 0 => "%23".to_owned(),
        _ if special.contains(it) => format!("\\{it}"),
        _ => it.to_string(),
    };
    text.char_indices().map(escaped).collect()
}

#[cfg(test)]
mod tests {
    use isotherm_core::Time;

    use super::*;

    #[test]
    fn names_stay_names() {
        let mut directory = Directory::default();
        let sensor = directory.add_sensor("bed 1,a=b\\").unwrap();
        let quantity = directory.add_quantity("#air, dry=1").unwrap();
        let tags = [("time", "noon"), ("row", "a\nb"), ("none", ""), ("__name__", "x")];
        directory.describe(
            sensor,
            None,
            tags.map(|(key, value)| (key.into(), value.into())).into(),
        );
        let reading = Reading { sensor, quantity, time: Time::from_micros(-3), value: 1e21 };
        assert_eq!(
            write(&[reading], &directory, "shed").concat(),
            "%23air\\,\\ dry=1,node=shed,row=a%0Ab,sensor=bed\\ 1\\,a\\=b%5C,tag___name__=x,tag_time=noon \
             value=1e21 -3000\n"
        );
    }
}
