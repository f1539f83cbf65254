//! What posts hold, and what becomes of those that fail.

use isotherm_core::engine::{Report, State};
use serde_json::{Value, json};

use super::super::fill::Filler;
use super::super::notice::{Event, Notice};
use super::super::post::Writer;
use super::super::webhook::MAX_WAITING;
use super::*;
use crate::manifest::Output;
use crate::results::alarms::{Raised, Subject};

const ODD: &str = "a/#+ \"é\"&=\n";

fn raise(block: &str) -> Notice {
    let fields = json!({"time": NIGHT, "block": block, "low": -0.04}).as_object().unwrap().clone();
    let row = Raised {
        since: NIGHT,
        subject: Subject { fields, ..Subject::default() },
        ..Raised::default()
    };
    Notice::new(Event::Raise, &row, Report { state: State::Active, since: NIGHT, count: 1 }, NIGHT)
}

/// The post that a webhook with these keys makes of `notices`.
fn post(keys: &str, notices: &[Notice]) -> Post {
    let mut bench = Bench::new(BLOCKS, &format!("webhook: {{{keys}}}"));
    let Output::Webhook(settings) = &bench.manifest.queries[0].outputs[0].clone() else {
        unreachable!()
    };
    Writer { settings, voice: &bench.gateway().outputs.groups["frost"].voice }
        .post(notices, None)
        .unwrap()
}

#[test]
fn what_is_filled_in_stays_text_wherever_it_goes() {
    let odd = |body: &str| {
        let post = post(&format!("url: 'http://h', body: '{body}'"), &[raise(ODD)]);
        (post.headers["content-type"].to_str().unwrap().to_owned(), post.body)
    };
    let (kind, body) =
        odd(r#"{"text": "\"{block}\"", "low": {low:.1}, "bare": [{block}, {tag.x}]}"#);
    let expected = json!({"text": format!("\"{ODD}\""), "low": 0.0, "bare": [ODD, null]});
    assert_eq!(
        (&*kind, serde_json::from_str::<Value>(&body).unwrap()),
        ("application/json", expected)
    );
    let (kind, body) = odd("token=a%2Bb&message=0 °C in {block}");
    assert_eq!(kind, "application/x-www-form-urlencoded");
    let pairs = Vec::from_iter(url::form_urlencoded::parse(body.as_bytes()).map(|it| it.1));
    assert_eq!(pairs, ["a+b", &format!("0 °C in {ODD}")]);
    assert_eq!(
        odd("n={count} at {block}"),
        ("text/plain; charset=utf-8".into(), "n=1 at a/#+ \"é\"&=\u{fffd}".into())
    );

    let keys = "url: 'http://h/{block}/x?q={block}', headers: {Title: '{block}', Tags: '{query}'}";
    let sent = post(keys, &[raise(ODD)]);
    let encoded = "a%2F%23%2B%20%22%C3%A9%22%26%3D%0A";
    assert_eq!(sent.url, format!("http://h/{encoded}/x?q={encoded}"));
    assert_eq!(
        [&sent.headers["title"], &sent.headers["tags"]],
        ["=?UTF-8?B?YS8jKyAiw6kiJj0g?=", "frost"]
    );
    assert_eq!(post(keys, &[raise("..")]).url, "http://h/__/x?q=__");
    let written = post("url: 'http://h', headers: {Title: '0 °C'}", &[raise(ODD)]);
    assert_eq!(written.headers["title"], "=?UTF-8?B?MCDCsEM=?=");

    let mut bench = Bench::new(BLOCKS, "");
    let topic = Filler::new(&bench.gateway().outputs.groups["frost"].voice, &raise(ODD))
        .topic("a/{block}/b");
    assert_eq!(topic, "a/a%2F%23%2B \"é\"&=%0A/b");
}

#[test]
fn times_are_local_but_for_since_and_a_word_that_is_no_field_stays() {
    let body = "{time} {raised:%H:%M %Z} {since} {since:%H} {nothing} {low}";
    assert_eq!(
        post(&format!("url: 'http://h', body: '{body}'"), &[raise("north")]).body,
        "2026-04-12 03:00:00 03:00 CEST 2026-04-12T01:00:00Z 03 {nothing} -0.04"
    );
}

#[test]
fn a_text_has_twenty_lines_at_most_and_fits_ntfy() {
    let body = |count, block: &str| {
        post("url: 'http://h', body: '{block}'", &vec![raise(block); count]).body
    };
    assert_eq!(body(20, "a"), ["a"; 20].join("\n"));
    assert_eq!(body(23, "a"), "a\n".repeat(20) + "and 3 more");
    let long = body(20, &"a".repeat(256));
    assert!(long.len() <= 4096 && long.ends_with("\nand 5 more"), "{long}");
}

#[test]
fn the_default_body_has_the_events_of_a_tick_and_a_json_template_is_posted_for_each() {
    let mut bench = Bench::with_webhook(BLOCKS, "");
    bench.run(3, "-1 5 -4");
    let [post] = &bench.posts()[..] else { panic!("there should be one post") };
    assert_eq!(post.headers["title"], "frost is active on shed");
    let (mut body, time) =
        (serde_json::from_str::<Value>(&post.body).unwrap(), "2026-04-12T01:00:05Z");
    body["since"] = body["since"].as_str().unwrap()[..19].into();
    let event = |block, low| json!({"time": time, "event": "raise", "raised": time, "block": block, "low": low});
    let message = "frost is raised for block north: low -1, since 03:00\n\
                   frost is raised for block south: low -4, since 03:00";
    assert_eq!(
        body,
        json!({
            "node": "shed", "query": "frost", "state": "active", "since": &time[..19], "count": 2,
            "message": message, "events": [event("north", -1.0), event("south", -4.0)],
        })
    );

    let mut bench = Bench::with_webhook(BLOCKS, r#"body: '{"text": "Frost in {block}"}'"#);
    bench.run(3, "-1 5 -4");
    bench.run(5, "- - -");
    let texts = ["Frost in north", "Frost in south", "frost is unknown on shed"];
    assert_eq!(
        bench.bodies().iter().zip(texts).filter(|(body, text)| body.contains(text)).count(),
        3
    );
}

#[test]
fn a_night_without_internet_and_a_restart_lose_nothing_and_end_in_one_post() {
    let night = |body: &str| {
        let mut bench = Bench::with_webhook(BLOCKS, &format!("body: '{body}', repeat: 10s"));
        bench.answer_with(Err("no route".into()));
        bench.run(60, "-1 5 5");
        bench.run(60, "5 5 -2");
        bench.restart(3600);
        bench.run(20, "5 5 -3");
        assert_eq!(bench.gateway().outputs.status()[0].waiting, 4);
        bench.posts();
        bench.answer_with(answer(200));
        bench.acknowledge();
        bench.run(100, "5 5 -3");
        bench.bodies()
    };
    assert_eq!(
        night("{event} {block} {low}"),
        ["Delayed news of frost, which was last active:\n\
          03:00 raise north -1\n03:01 raise south -2\n03:01 clear north 5\n04:02 raise south -3"]
    );
    assert_eq!(
        night(r#"["{event} {block}", {late}]"#),
        [r#"["clear north", true]"#, r#"["raise south", true]"#]
    );
}

#[test]
fn a_failed_post_is_tried_again_when_the_server_says_but_a_refused_one_is_not() {
    let mut bench = Bench::with_webhook(OLDER, "body: '{state}'");
    bench.answer_with(answer(429).map(|it| Answer { pause: Some(Duration::from_secs(10)), ..it }));
    bench.run(10, "-1 5 5");
    assert_eq!(bench.bodies(), ["active"]);
    bench.answer_with(answer(401));
    bench.run(100, "-1 5 5");
    assert_eq!(bench.bodies(), ["active"]);
    let counts = bench.gateway().outputs.status().remove(0).counts;
    assert_eq!((counts.failures, counts.dropped), (2, 1));
    assert_eq!(
        counts.problem.unwrap(),
        "phone answered 401 Unauthorized; check `url`, `headers` and `body`"
    );
}

#[test]
fn a_full_queue_drops_its_oldest_notices_and_counts_them() {
    let mut bench = Bench::with_webhook(OLDER, "body: '{state}'");
    bench.answer_with(
        answer(503).map(|it| Answer { pause: Some(Duration::from_secs(86_400)), ..it }),
    );
    for _ in 0..=MAX_WAITING / 2 {
        bench.run(1, "-1 5 5");
        bench.run(1, "5 5 5");
    }
    let status = bench.gateway().outputs.status().remove(0);
    assert_eq!((status.waiting, status.counts.dropped), (MAX_WAITING, 2));
}
