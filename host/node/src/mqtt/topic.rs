//! Topics and topic filters: checking them, matching them, and keeping them from overlapping.

use std::collections::BTreeSet;

use foldhash::HashMap;
use smallvec::SmallVec;

/// The most levels in a filter, and in a topic that is published.
const MAX_LEVELS: usize = 128;

/// Why text is no topic or no filter. A broker would close the connection over each of these.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum TopicError {
    /// It is empty or too long.
    #[error("a topic must have 1 to 65,535 bytes, in at most {MAX_LEVELS} levels")]
    Length,
    /// It holds a control character or a Unicode noncharacter.
    #[error("a topic cannot hold control characters; remove them")]
    Control,
    /// A topic holds a wildcard.
    #[error("a message cannot be published to a wildcard; remove the `+` or `#`")]
    Wildcard,
    /// A filter's `+` shares its level.
    #[error("`+` stands for one whole level; put it alone between slashes, as in `tele/+/SENSOR`")]
    Plus,
    /// A filter's `#` shares its level, or is not last.
    #[error("`#` stands for all remaining levels; put it alone at the end, as in `sensors/#`")]
    Hash,
}

/// Whether a broker would refuse a topic that holds `c`.
pub(crate) fn is_forbidden(c: char) -> bool {
    c.is_control() || matches!(c, '\u{fdd0}'..='\u{fdef}') || c as u16 >= 0xfffe
}

fn check_text(text: &str) -> Result<(), TopicError> {
    if !(1..=usize::from(u16::MAX)).contains(&text.len()) || text.split('/').count() > MAX_LEVELS {
        return Err(TopicError::Length);
    }
    if text.contains(is_forbidden) { Err(TopicError::Control) } else { Ok(()) }
}

/// Checks a topic to publish on.
pub(crate) fn check(topic: &str) -> Result<(), TopicError> {
    check_text(topic)?;
    if has_wildcard(topic) { Err(TopicError::Wildcard) } else { Ok(()) }
}

/// Checks a filter to subscribe to.
pub(crate) fn check_filter(filter: &str) -> Result<(), TopicError> {
    check_text(filter)?;
    let mut levels = filter.split('/').peekable();
    while let Some(level) = levels.next() {
        if level.contains('#') && (level != "#" || levels.peek().is_some()) {
            return Err(TopicError::Hash);
        }
        if level.contains('+') && level != "+" {
            return Err(TopicError::Plus);
        }
    }
    Ok(())
}

fn has_wildcard(filter: &str) -> bool {
    filter.contains(['+', '#'])
}

/// Filters, each with values, found by topic in time that follows the topic's length.
#[derive(Debug)]
pub(crate) struct Router<T> {
    named: HashMap<Box<str>, Self>,
    /// Below a `+`.
    any: Option<Box<Self>>,
    /// Of the filters that end here.
    exact: SmallVec<[T; 1]>,
    /// Of the filters that end here with `#`.
    rest: Vec<T>,
}

impl<T> Default for Router<T> {
    fn default() -> Self {
        Self { named: HashMap::default(), any: None, exact: SmallVec::new(), rest: Vec::new() }
    }
}

impl<T> Router<T> {
    /// Adds a value under a valid filter.
    pub(crate) fn insert(&mut self, filter: &str, value: T) {
        let mut node = self;
        for level in filter.split('/') {
            node = match level {
                "#" => return node.rest.push(value),
                "+" => node.any.get_or_insert_default(),
                name => node.named.entry(name.into()).or_default(),
            };
        }
        node.exact.push(value);
    }

    /// Calls `found` with the values of every filter that matches `topic`.
    pub(crate) fn route(&self, topic: &str, mut found: impl FnMut(&T)) {
        // A leading wildcard does not match the broker's own topics.
        self.descend(topic.split('/'), !topic.starts_with('$'), &mut found);
    }

    fn descend(&self, mut levels: std::str::Split<char>, wild: bool, found: &mut impl FnMut(&T)) {
        if wild {
            self.rest.iter().for_each(&mut *found);
        }
        let Some(level) = levels.next() else {
            return self.exact.iter().for_each(found);
        };
        if let Some(node) = self.named.get(level) {
            node.descend(levels.clone(), true, found);
        }
        if wild && let Some(node) = &self.any {
            node.descend(levels, true, found);
        }
    }
}

/// Filters that match all that the given ones do, but of which no two match the same topic, since
/// a broker may send a message once for each subscription that it matches.
pub(super) fn disjoint(filters: impl IntoIterator<Item = String>) -> BTreeSet<String> {
    let (wild, plain): (Vec<_>, Vec<_>) = filters.into_iter().partition(|f| has_wildcard(f));
    let mut kept: Vec<String> = Vec::new();
    for mut filter in wild {
        while let Some(index) = kept.iter().position(|other| overlap(other, &filter)) {
            filter = widen(&kept.swap_remove(index), &filter);
        }
        kept.push(filter);
    }
    let mut result: BTreeSet<_> =
        plain.into_iter().filter(|topic| !kept.iter().any(|wild| overlap(wild, topic))).collect();
    result.extend(kept);
    result
}

/// Whether some topic matches both filters.
fn overlap(a: &str, b: &str) -> bool {
    if a.starts_with('$') != b.starts_with('$') {
        return false;
    }
    let (mut a, mut b) = (a.split('/'), b.split('/'));
    loop {
        match (a.next(), b.next()) {
            (Some("#"), _) | (_, Some("#")) | (None, None) => return true,
            (Some(a), Some(b)) if a == b || a == "+" || b == "+" => {}
            _ => return false,
        }
    }
}

/// The narrowest filter that matches all that two overlapping filters do.
fn widen(a: &str, b: &str) -> String {
    let (mut a, mut b, mut levels) = (a.split('/'), b.split('/'), Vec::new());
    while levels.last() != Some(&"#") {
        levels.push(match (a.next(), b.next()) {
            (None, None) => break,
            (Some(a), Some(b)) if a == b => a,
            (Some(a), Some(b)) if a != "#" && b != "#" => "+",
            _ => "#",
        });
    }
    levels.join("/")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn matches(filter: &[&str], topic: &[&str]) -> bool {
        match (filter, topic) {
            (["#"], _) | ([], []) => true,
            ([f, filter @ ..], [t, topic @ ..]) => (f == t || *f == "+") && matches(filter, topic),
            _ => false,
        }
    }

    fn count<'a>(filters: impl IntoIterator<Item = &'a String>, topic: &str) -> usize {
        let hidden = |filter: &str| topic.starts_with('$') && filter.starts_with(['+', '#']);
        let levels: Vec<_> = topic.split('/').collect();
        let matching = |f: &&String| !hidden(f) && matches(&Vec::from_iter(f.split('/')), &levels);
        filters.into_iter().filter(matching).count()
    }

    #[test]
    fn routing_and_merging_agree_with_matching_each_filter_in_turn() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut draw = |levels: &[&str]| {
            Vec::from_iter((0..rng.usize(1..5)).map(|_| levels[rng.usize(..levels.len())]))
                .join("/")
        };
        for _ in 0..500 {
            let mut filters = Vec::from_iter((0..6).map(|_| draw(&["a", "é", "$s", "", "+", "#"])));
            filters.retain(|filter| check_filter(filter).is_ok());
            let mut router = Router::default();
            filters.iter().for_each(|filter| router.insert(filter, ()));
            let merged = disjoint(filters.clone());
            for topic in (0..20).map(|_| draw(&["a", "é", "$s", ""])) {
                let mut routed = 0;
                router.route(&topic, |()| routed += 1);
                assert_eq!(routed, count(&filters, &topic), "{topic} in {filters:?}");
                assert!((routed.min(1)..=1).contains(&count(&merged, &topic)), "{merged:?}");
            }
        }
    }

    #[test]
    fn filters_that_do_not_overlap_stay_as_they_are() {
        let filters = ["#", "$SYS/+", "$x/a/#", "$x/b"].map(String::from);
        assert_eq!(disjoint(filters.clone()), filters.into());
    }
}
