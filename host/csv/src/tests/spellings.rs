//! Every way of saving the same readings gives the same readings.

use std::io::Write;

use proptest::prelude::*;

use super::{in_paris, read, read_with};
use crate::{Decimal, Options, ReadingsWriter, TimeFormat};

const CLEAN: &str =
    "time,sensor,temp\n2025-03-04T10:00:00Z,café,20.5\n2025-03-14T00:00:00Z,007,-1013\n";
const READINGS: [&str; 2] =
    ["2025-03-04T10:00:00Z café temp 20.5", "2025-03-14T00:00:00Z 007 temp -1013"];

#[track_caller]
fn assert_same(bytes: impl AsRef<[u8]>) {
    let options = Options { keep: vec!["temp".into()], ..Options::default() };
    let text = String::from_utf8_lossy(bytes.as_ref());
    assert_eq!(
        read_with(&bytes, &options).map(|read| read.readings),
        Ok(READINGS.map(String::from).to_vec()),
        "{text}"
    );
}

#[test]
fn encodings_and_compression_change_nothing() {
    assert_same(format!("\u{feff}{CLEAN}"));
    assert_same(CLEAN.chars().map(|c| c as u8).collect::<Vec<_>>());
    for text in [CLEAN.to_owned(), format!("\u{feff}{CLEAN}")] {
        assert_same(text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
        assert_same(text.encode_utf16().flat_map(u16::to_be_bytes).collect::<Vec<_>>());
    }
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(CLEAN.as_bytes()).unwrap();
    let gzip = gzip.finish().unwrap();
    assert_same(&gzip);
    assert!(read(&gzip[..gzip.len() - 9]).unwrap_err().contains("cut short"));
    let mixed = read([CLEAN.as_bytes(), b"1,caf\xe9,2\n"].concat()).unwrap_err();
    assert!(mixed.starts_with("file.csv, line 4: it starts as UTF-8"), "{mixed}");
}

#[test]
fn separators_and_line_ends_change_nothing() {
    for separator in [";", "\t", "|", " , ", "   "] {
        assert_same(CLEAN.replace(',', separator));
    }
    for line_end in ["\r\n", "\r", "\n\n,,\n", ",,\n"] {
        assert_same(CLEAN.replace('\n', line_end));
    }
    assert_same(CLEAN.trim_end());
    assert_same(format!("sep=^\n{}", CLEAN.replace(',', "^")));
    assert_same(CLEAN.replace(',', ";").replace('.', ",").replace("1013", "1.013"));
    assert_same(CLEAN.replace("20.5", " \"20,5\" ").replace("007", "=\"007\""));
}

#[test]
fn titles_units_and_footers_change_nothing() {
    assert_same(format!("Garden; all sensors\nDate,2025-04-01\nStation,7\n\n{CLEAN}"));
    assert_same(CLEAN.replace("temp\n", "temp\nTS,,°C\n"));
    assert_same(CLEAN.replace("20.5\n", "20.5\n# moved on 5 March, at 9\nTIME,sensor,temp\n"));
    for footer in ["Total,,-992.5", ",,-992.5", "2 rows", "Exported by,Ann,v2"] {
        let text = format!("{CLEAN}{footer}\n");
        assert_same(&text);
        assert!(read(text).unwrap().notices[0].starts_with("line 4: skipped"));
    }
}

#[test]
fn usual_headers_are_known_in_any_case() {
    for header in ["DATE,Station,TEMP", "Timestamp (UTC),Device ID,Temp (°C)", ",id,temp [C]"] {
        assert_same(CLEAN.replace("time,sensor,temp", header));
    }
}

#[test]
fn the_three_layouts_agree() {
    assert_same(
        "value,quantity,sensor,time\n20.5,temp,café,1741082400\n1,rain,007,5\n-1013,temp,007,1741910400\n",
    );
    let options = Options { quantity: Some("temp".into()), ..Options::default() };
    let wide =
        read_with("time,café,007,note\n1741082400,20.5,NA,dry\n1741910400,,-1013,\n", &options)
            .unwrap();
    assert_eq!(wide.readings, READINGS);
    assert_eq!((wide.counts.missing, wide.counts.invalid), (2, 0));
    assert_eq!(wide.notices, ["left out, for having no numbers: `note`"]);
}

#[test]
fn dates_are_read_however_they_are_spelled() {
    for (first, second) in [
        ("04/03/2025 10:00", "14/03/2025"),
        ("3/4/2025 10:00:00 AM", "3/14/2025 12:00 AM"),
        ("4.3.2025 10:00", "13.3.2025 24:00"),
        ("2025/03/04 11:00 +01:00", "2025-03-13 19:00:00-0500"),
        ("\"Tue, 4 Mar 2025 10:00:00 GMT\"", "\"March 14th, 2025\""),
        ("4 mars 2025 10:00", "Fri Mar 14 00:00:00 UTC 2025"),
        ("20250304100000", "20250314"),
        ("1741082400.0", "1741910400000"),
        ("1741082400000000", "1.741910400000e+09"),
    ] {
        assert_same(format!("time,sensor,temp\n{first},café,20.5\n{second},007,-1013\n"));
    }
    assert_same("Date,Time,id,temp\n04/03/2025,10:00,café,20.5\n14/03/2025,0:00:00,007,-1013\n");
    assert_same("date,hour,id,temp\n2025-03-04,10,café,20.5\n2025-03-14,0,007,-1013\n");
    assert_same(
        "Time (GMT+01:00),id,temp\n2025-03-04 11:00,café,20.5\n2025-03-14 01:00,007,-1013\n",
    );
}

#[test]
fn flags_settle_what_the_file_does_not() {
    let only = |cells: &str, time_format, decimal| {
        let options = Options { time_format, decimal, ..Options::default() };
        read_with(format!("time;id;t\n{cells}\n"), &options).unwrap().readings.concat()
    };
    assert_eq!(
        only("03/04/2025;a;1", Some(TimeFormat::DayFirst), None),
        "2025-04-03T00:00:00Z a t 1"
    );
    assert_eq!(
        only("03/04/25;a;1", Some(TimeFormat::MonthFirst), None),
        "2025-03-04T00:00:00Z a t 1"
    );
    assert_eq!(only("45658.75;a;1", Some(TimeFormat::Excel), None), "2025-01-01T18:00:00Z a t 1");
    assert_eq!(only("45658;a;1", Some(TimeFormat::Unix), None), "1970-01-01T12:40:58Z a t 1");
    assert_eq!(only("0;a;1,234", None, Some(Decimal::Comma)), "1970-01-01T00:00:00Z a t 1.234");
    assert_eq!(only("0;a;1,234", None, Some(Decimal::Point)), "1970-01-01T00:00:00Z a t 1234");
}

#[test]
fn a_later_row_settles_an_ambiguous_number() {
    for (cells, expected) in [
        (["1,234", "0,5"], [1.234, 0.5]),
        (["1,234", "0.5"], [1234.0, 0.5]),
        (["1.234", "2,5 °C"], [1234.0, 2.5]),
        (["1.234", "1,000.5"], [1.234, 1000.5]),
        (["1 234,5", "−２"], [1234.5, -2.0]),
        (["(1.5)", "2e-1"], [-1.5, 0.2]),
    ] {
        let readings =
            read(format!("time;id;t\n1;a;{}\n2;a;{}\n", cells[0], cells[1])).unwrap().readings;
        let values: Vec<f64> =
            readings.iter().map(|line| line.rsplit(' ').next().unwrap().parse().unwrap()).collect();
        assert_eq!(values, expected, "{cells:?}");
    }
}

#[test]
fn a_column_goes_by_its_own_decimal_mark_and_failing_that_by_the_others() {
    let own = read("time;id;t;u\n1;a;1,234;1.234\n2;a;0,5;0.5\n").unwrap().readings;
    assert!(own[..2].iter().all(|line| line.ends_with(" 1.234")), "{own:?}");
    let borrowed = read("time;id;t;p\n1;a;0,5;1.013\n").unwrap().readings;
    assert_eq!(borrowed[1], "1970-01-01T00:00:01Z a p 1013");
}

#[test]
fn what_is_no_number_is_counted_and_shown() {
    let cells = ["", "NaN", "na", "inf", "1e999", "3rd", "12k", "1.2.3", "<0.5", "7"];
    let rows: String = cells.iter().map(|cell| format!("1,a,{cell}\n")).collect();
    let read = read(format!("time,id,t\n{rows}")).unwrap();
    assert_eq!((read.counts.used, read.counts.missing, read.counts.invalid), (1, 3, 6));
    assert_eq!(read.notices, ["line 5: `inf` is not a finite number, so it counts as invalid"]);
}

#[test]
fn the_order_of_rows_tells_the_two_passes_through_a_repeated_hour() {
    let mut rows: Vec<_> = (["01:30", "02:30", "02:30", "03:30"].iter().zip(0..))
        .flat_map(|(clock, n)| ["a", "b"].map(|id| format!("2025-10-26 {clock},{id},{n}\n")))
        .collect();
    for _oldest_first_then_newest_first in 0..2 {
        let mut readings =
            read_with(format!("time,id,t\n{}", rows.concat()), &in_paris()).unwrap().readings;
        readings.retain(|line| line.contains(" a "));
        let hours = [
            "25T23:30:00Z a t 0",
            "26T00:30:00Z a t 1",
            "26T01:30:00Z a t 2",
            "26T02:30:00Z a t 3",
        ];
        assert_eq!(readings, hours.map(|end| format!("2025-10-{end}")));
        rows.reverse();
    }
    let named = read_with("time,id,t\n2025-10-26 02:30 CET,a,1\n", &in_paris()).unwrap();
    assert_eq!(named.readings, ["2025-10-26T01:30:00Z a t 1"]);
}

#[test]
fn rows_and_quotes_may_straddle_the_pieces_that_a_file_is_read_in() {
    let rows: String = (0..9000).map(|n| format!("{n},\"é\r\n\",{n}\r\n")).collect();
    assert_eq!(read(format!("time,id,t\r\n{rows}")).unwrap().counts.used, 9000);
    let refused = read(format!("time,id,t\r\n{rows}1,a,2,3\r\n")).unwrap_err();
    assert!(refused.starts_with("file.csv, line 18002:"), "{refused}");
}

proptest! {
    #![proptest_config(super::seeded(200))]

    #[test]
    fn what_is_written_reads_back_the_same(
        name in "[-=+@'\" ,;#\t\r\n\u{feff}aé0]{1,5}",
        micros in -1_000_000_000_000_000_i64..4_000_000_000_000_000,
        value in prop_oneof![prop::num::f64::NORMAL, (-9_999_999..9_999_999).prop_map(|n| f64::from(n) / 1e3)],
    ) {
        let (time, mut file) = (isotherm_core::Time::from_micros(micros), Vec::new());
        ReadingsWriter::new(&mut file).unwrap().write(time, &name, &name, value).unwrap();
        prop_assert_eq!(read(file).unwrap().readings, [format!("{time} {name} {name} {value}")]);
    }

    #[test]
    fn no_cells_make_the_reader_panic(time in "[-0-9:/.,+ TZeEé１apm']{0,24}", rest in "[-0-9.,;\"\r\n\0 e°(]{0,16}") {
        if let Err(message) = read_with(format!("time;id;t\n1;a;1\n{time};a;{rest}"), &in_paris()) {
            prop_assert!(message.starts_with("file.csv, line "), "{message}");
        }
    }
}
