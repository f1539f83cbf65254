//! Each file that is refused, beside what the user is told.

use super::sensors::sensors;
use super::{in_paris, read, read_with};

fn beside(inputs: &[&str], refuse: impl Fn(&str) -> Option<String>) -> String {
    let one = |input: &&str| {
        let message = refuse(input).unwrap_or_else(|| panic!("{input} was accepted"));
        format!("{}\n=> {message}\n\n", input.replace(['\u{3}', '\u{4}'], ""))
    };
    inputs.iter().map(one).collect()
}

#[test]
fn ambiguous_readings() {
    let inputs = [
        "time,id,t\n03/04/2025,a,1\n04/04/2025,a,1",
        "time,id,t\n13/04/25,a,1",
        "time,id,t\n13/04/2025,a,1\n03/04/2025,a,1\n04/13/2025,a,1",
        "time,id,t\n45658.5,a,1",
        "time,id,t\n2025013114,a,1",
        "time,id,t\n2025-01-31 14:00 EST,a,1",
        "Local time,id,t\n2025-01-31 14:00,a,1",
        "time;id;t\n1;a;1,234",
        "time;id;t\n1;a;1.013\n2;a;998",
        "time,id,quantity,value,unit\n1,a,t,20,C\n1,a,rh,50,%\n2,b,t,68,F",
        "time,tz,id,t\n2025-01-31 14:00,Asia/Tokyo,a,1",
        "time,id,t\n1,a,20,5",
        "time,id,t\n1,a,20 °C\n2,a,68 °F",
    ];
    insta::assert_snapshot!(beside(&inputs, |input| read(input).err()));
}

#[test]
fn broken_readings() {
    let inputs = [
        "",
        "PK\u{3}\u{4}",
        "{\"time\": 1}",
        "when,id,t\n1,a,1",
        "2025-01-31,a,1",
        "time,room,t\n1,a,1\n1,b,2",
        "time,probe,value\n1,7,1\n2,8,1",
        "from,to,t\n2025-01-31,2025-02-01,1",
        "time,t\n10:00,1",
        "year,month,day,id,t\n2025,1,31,a,1",
        "time,id\n1,a",
        "time,id,t,t\n1,a,1,2",
        "time,id,t\n1,a,1\n2025-02-30,a,1",
        "time,id,t\n1,a,1\nnoon,a,1\n3,a,1",
        "time,id,t\n1,a,1\n,b,1\n3,a,1",
        "time,id,t\n1,,1",
        "time,id,t\n1.76723E+09,a,1",
        "date,time,id,t\n2025-01-31,1430,a,1",
        "time,id,t,u\n1,a,1,2\ntime,id,u,t\n2,a,2,1",
        "time,id,t\n1,a,1\n2,\"a,1\n3,a,1",
    ];
    insta::assert_snapshot!(beside(&inputs, |input| read(input).err()));
}

#[test]
fn clock_changes() {
    let inputs = [
        "time,id,t\n2025-03-30 02:30,a,1",
        "time,id,t\n2025-10-26 02:30,a,1\n2025-10-25 12:00,a,1\n2025-10-26 02:30,a,1",
    ];
    insta::assert_snapshot!(beside(&inputs, |input| read_with(input, &in_paris()).err()));
}

#[test]
fn broken_sensors() {
    let inputs = [
        "x,y\n1,2",
        "id,lat\na,1",
        "id,x,y\na,1,",
        "id,x,y\n,1,2",
        "id,x,y\na,1,2\na,1,3",
        "id,x,y\na,1,5,2,5",
        "id,x (deg),y\na,1,2",
        "id;x;y\na;1,250;2",
        "id,lat,lon\na,145.1,-40.8",
        "id,lat,lon\na,3°00'12W,48°51'18N",
        "id,lat,lon\na,48°75'N,3°W",
    ];
    insta::assert_snapshot!(beside(&inputs, |input| sensors(input).err()));
}

#[test]
fn a_row_of_too_many_cells_is_refused_with_or_without_quotes() {
    for cell in [",a", ",\"a\""] {
        let error = read(format!("time,id,t\n1,a,1\n2{}\n", cell.repeat(131_072))).unwrap_err();
        assert!(error.contains("line 3 has more than 131072 cells"), "{error}");
    }
}
