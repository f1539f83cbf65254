//! The shapes that loggers write, several files at once, and what the user is told of them.

use super::{Read, read, read_folder, read_with};
use crate::{Decimal, Options, TimeFormat};

fn keeping(quantity: &str) -> Options {
    Options { keep: vec![quantity.into()], ..Options::default() }
}

fn of_quantity(quantity: &str) -> Options {
    Options { quantity: Some(quantity.into()), ..Options::default() }
}

fn columns(columns: &[&str]) -> Options {
    let columns = columns.iter().map(|column| column.parse().unwrap()).collect();
    Options { columns, ..Options::default() }
}

fn warnings(read: &Read) -> Vec<&str> {
    read.account.lines().filter_map(|line| line.strip_prefix("warning: ")).collect()
}

const TWO: [&str; 2] = ["2025-03-14T10:00:00Z file temp 20.5", "2025-03-14T13:30:00Z file temp 21"];

#[test]
fn the_header_the_separator_and_the_time_are_found_whatever_they_are_called() {
    for text in [
        "time,temp,rh\n2025-03-14 10:00,20.5,50\n2025-03-14 13:30,21,51",
        "Started,2025-03-01\nEnded,2025-04-01\nNo,Aika,Temp\n1,2025-03-14 10:00,20.5\n2,2025-03-14 13:30,21",
        "Serial,A7\nWhen,Temp\n,°C\n2025-03-14 10:00,20.5\n2025-03-14 13:30,21",
        "When,Temp\n2025-03-14 10:00,20.5\nWhen,Temp\n2025-03-14 13:30,21\n2025-03-14 14:00,",
        "No,When,Temp\n,,-\n1,2025-03-14 10:00,20.5\n2,2025-03-14 13:30,21",
        "\"Two\nlines\",x\ntime,temp\n20250314100000.0,20.5\n2.0250314133000e13,21",
        ",When,Temp\n0,2025-03-14 10:00,20.5\n1,2025-03-14 13:30,21",
        "Date Time, GMT+01:00;Temp, °C (a, b);RH, %\n14.03.2025 11:00;20,5;50,1\n14.03.2025 14:30;21;51,2",
        "Date Time, UTC\tTemp, °C\n2025-03-14 10:00\t20.5\n2025-03-14 13:30\t21",
        "Date (GMT+01:00),Tijd,Temp\n2025-03-14,11:00,20.5\n2025-03-14,14:30,21",
        "Day,Time,Temp\n3/14/2025,10:00a,20.5\n3/14/2025,1:30p,21",
        "Time of day;Temp;Pvm\n10:00;20,5;14.3.2025\n13:30;21;14.3.2025",
        "date time temp\n2025-03-14   10:00 20.5\n2025-03-14 13:30   21",
        "time,flag,temp,flag\n2025-03-14 10:00,0,20.5,0\n2025-03-14 13:30,0,21,1",
    ] {
        let read = read_with(text, &keeping("temp"));
        assert_eq!(read.map(|it| it.readings), Ok(TWO.map(String::from).to_vec()), "{text}");
    }
    let text = "time,temp,humidity\n2025-03-14 10:00,20.5,50\n2025-03-14 13:30,21,51";
    let needless = Options { quantity: Some("temp".into()), ..keeping("temp") };
    assert_eq!(read_with(text, &needless).unwrap().readings, TWO);
    let daily = read_with("date,time of max,temp\n2025-03-14,13:30,21", &keeping("temp")).unwrap();
    assert_eq!(daily.readings, ["2025-03-14T00:00:00Z file temp 21"]);
}

#[test]
fn a_header_is_found_below_many_titles_that_hold_dates_and_numbers() {
    let rows = String::from_iter((0..50).map(|minute| format!("1,2025-03-14 10:{minute:02},1\n")));
    for titles in [0, 20, 900] {
        let settings = "Setting,5\n".repeat(titles);
        let text = format!("Logger,A7\nStarted,2025-03-01\n{settings}No,When,temp\n{rows}");
        assert_eq!(read_with(text, &keeping("temp")).unwrap().counts.used, 50, "{titles}");
    }
}

#[test]
fn a_header_of_several_rows_names_a_column_by_all_of_them() {
    for header in [",Out,,In,\nTime,Temp,Hum,Temp,Hum", "Time,Out,,In,\n,Temp,Hum,Temp,Hum"] {
        let text = format!("{header}\n0,1,2,3,4");
        let read = read_with(&text, &keeping("in_hum")).unwrap();
        assert_eq!(read.readings, ["1970-01-01T00:00:00Z file in_hum 4"], "{header}");
        let read = read_with(&text, &columns(&["Out Hum=rh"])).unwrap();
        assert_eq!(read.readings, ["1970-01-01T00:00:00Z file rh 2"], "{header}");
    }
    let refused = read_with("time,t,t\n0,1,2", &columns(&["t=temp"])).unwrap_err();
    assert!(refused.contains("columns #2 and #3 both stand for `t`"), "{refused}");
}

#[test]
fn flags_name_the_header_the_columns_and_what_is_missing() {
    let options = Options {
        header: Some(2),
        time_column: Some("#2".into()),
        sensor_column: Some("#1".into()),
        missing: vec!["-999".into(), "err".into()],
        ..columns(&["#3=t", "b=aa:bb:t"])
    };
    let read = read_with("time,x\nwho,when,a,b,c\ns,5,-999.0,2,3\ns,6,1,ERR,3", &options).unwrap();
    assert_eq!(read.readings, ["1970-01-01T00:00:05Z aa:bb t 2", "1970-01-01T00:00:06Z s t 1"]);
    assert_eq!((read.counts.missing, read.counts.invalid), (2, 0));
    assert_eq!(warnings(&read), [""; 0]);

    let (bare, named) = ("1741946400;20,5\n1741959000;21", columns(&["#2=temp"]));
    let options = Options { time_column: Some("#1".into()), ..named };
    assert!(read_with(bare, &options).unwrap_err().contains("pass --header 0"));
    assert_eq!(read_with(bare, &Options { header: Some(0), ..options }).unwrap().readings, TWO);
}

#[test]
fn a_folder_of_loggers_is_one_recording_even_if_some_must_be_read_twice() {
    let rows = |cell: &str| String::from_iter((0..40).map(|time| format!("{time};{cell}\n")));
    let files = [
        ("bed.1.csv", format!("time;temp\n{}", rows("1"))),
        ("bed.2.CSV.txt", format!("time;temp\n{}40;0.5\n", rows("1,000"))),
        ("c.csv", "time,rh\n7,50".to_owned()),
        ("d.dat", "time,sensor,temp\n3,bed.1,9\n50,e,2".to_owned()),
        ("README.md", "Notes".to_owned()),
        (".hidden.csv", String::new()),
    ];
    let read = read_folder(&files, &keeping("temp")).unwrap();
    let count = |end: &str| read.readings.iter().filter(|line| line.ends_with(end)).count();
    assert_eq!([" bed.1 temp 1", " bed.2 temp 1000", " e temp 2"].map(count), [40, 40, 1]);
    assert!(read.readings.is_sorted());
    assert_eq!((read.counts.used, read.counts.repeated), (82, 1));
    assert_eq!(read.notices, ["left out, for not being named as tables are: `README.md`"]);
    assert_eq!(warnings(&read), ["no reading is used from `c.csv`"]);
}

#[test]
fn loggers_in_different_units_are_not_mixed() {
    let files = [("a.csv", "time,\"Temp, °C\"\n1,20"), ("b.csv", "time,\"Temp, °F\"\n1,68")];
    for options in [keeping("temp"), columns(&["#2=temp"]), of_quantity("temp")] {
        let refused = read_folder(&files, &options).unwrap_err();
        assert!(refused.starts_with("b.csv, line 1: values here are in `°F`"), "{refused}");
    }
}

#[test]
fn a_dotted_date_gets_a_note_only_if_the_rows_speak_against_its_day_being_first() {
    for (times, note) in [
        (
            ["23.05.11 23:45", "23.05.12 00:00"],
            "closer together if it is 11 May 2023; pass --time-format ymd",
        ),
        (
            ["03.04.2025 23:45", "03.05.2025 00:00"],
            "closer together if it is 4 March 2025; pass --time-format mdy",
        ),
        (["23.05.11 10:00", "23.05.11 11:00"], "as much sense if it is 11 May 2023"),
        (["03.04.2025", "03.14.2025"], "is read as 4 March 2025, since"),
        (["23.05.11 23:45", "24.05.11 00:00"], ""),
        (["03.04.2025 10:00", "03.04.2025 11:00"], ""),
        (["01.04.2025", "01.05.2025"], ""),
    ] {
        let notices =
            read(format!("time;t\n{};1\n{};2", times[0], times[1])).unwrap().notices.concat();
        assert!(
            notices.contains(note) && notices.is_empty() == note.is_empty(),
            "{times:?}: {notices}"
        );
    }
}

#[test]
fn a_marker_is_pointed_out_unless_it_lies_among_the_other_values() {
    for (values, note) in [
        ("3 -999 4", "`t` has -999 once; if that means no reading, pass --missing=-999"),
        ("-127 3 -127", "`t` has -127 2 times; if that means no reading, pass --missing=-127"),
        ("999 999 1002", ""),
        ("99.9 99.9 60", ""),
        ("-99 -99 -80", ""),
    ] {
        let rows =
            String::from_iter(values.split(' ').zip(0..).map(|(it, n)| format!("{n},{it}\n")));
        assert_eq!(read(format!("time,t\n{rows}")).unwrap().notices.concat(), note);
    }
}

#[test]
fn the_account_says_how_a_file_was_understood_and_what_is_in_doubt() {
    let idle = Options {
        sensor: Some("porch".into()),
        missing: vec!["-1".into()],
        timezone: Some(jiff::tz::TimeZone::UTC),
        time_format: Some(TimeFormat::DayFirst),
        decimal: Some(Decimal::Comma),
        ..of_quantity("temperature")
    };
    let porch = Options { sensor: Some("porch".into()), ..Options::default() };
    let cases = [
        ("Date,\"Time, GMT-05:00\",Temp,RH\n2025-03-14,10:00,1,2", Options::default()),
        ("time,#,\"Temp, °C\",RH,BattV,Probe (°F)\n1,1,2,3,4,5", of_quantity("temperature")),
        ("time,north (°C),south (°C),shed\n1,1,2,3", of_quantity("temperature")),
        ("time,No,AirTC_Avg\n1,1,2", keeping("temperature")),
        ("time,north,south\n1,1,2", keeping("temperature")),
        (
            "entity_id,state,last_changed\ns.a_temperature,1,1\ns.a_humidity,1,1",
            of_quantity("temperature"),
        ),
        ("time,sensor,humidity\n1,a,1", of_quantity("temperature")),
        ("time,Temp,RH\n1,1,2", columns(&["#3=temperature"])),
        ("time,room,t\n1,a,1\n2,b,1", Options::default()),
        ("time,probe,t\n1,1,1\n1,2,1", Options::default()),
        ("id,time,t\n1,1,1\n2,2,1", porch),
        ("time,sensor,quantity,value\n2025-03-14T10:00Z,a,t,1.5", idle),
    ];
    let told = cases.map(|(text, options)| {
        format!("{text}\n=>\n{}", read_with(text, &options).unwrap().account)
    });
    insta::assert_snapshot!(told.join("\n"));
}
