//! Rows as CSV.

use std::io::{self, Write};

use isotherm_core::row::Extreme;
use isotherm_csv::text_cell;

use super::line::{Centre, Change, Line, Shape};

pub(super) fn header(shape: Shape) -> &'static str {
    match shape {
        Shape::Reading => "time,sensor,quantity,value",
        Shape::Pair => "time,sign,i,j,value,ts,j_value,j_ts",
        Shape::Phenomenon => "time,event,id,members,related,mean,min,max,x,y,lat,lon",
    }
}

/// These come last, after any that a gateway adds, so that no earlier column has moved.
pub(super) fn last_columns(shape: Shape) -> &'static str {
    match shape {
        Shape::Phenomenon => {
            ",lowest,lowest_sensor,lowest_time,highest,highest_sensor,highest_time"
        }
        _ => "",
    }
}

pub(super) fn write_last_columns(line: &Line, out: &mut Vec<u8>) -> io::Result<()> {
    let Line::Phenomenon(Change { lowest, highest, .. }) = line else { return Ok(()) };
    [lowest, highest].into_iter().try_for_each(|extreme| match extreme {
        Some(Extreme { value, sensor, time }) => {
            write!(out, ",{value},{},{time}", text_cell(sensor))
        }
        None => write!(out, ",,,"),
    })
}

pub(super) fn write(line: &Line, out: &mut Vec<u8>) -> io::Result<()> {
    match line {
        Line::Reading { time, sensor, quantity, value } => {
            write!(out, "{time},{},{},{value}", text_cell(sensor), text_cell(quantity))
        }
        Line::Pair { time, sign, i, j, value, ts, j_value, j_ts } => {
            let (i, j) = (text_cell(i), text_cell(j));
            write!(out, "{time},{sign},{i},{j},{value},{ts},{j_value},{j_ts}")
        }
        Line::Phenomenon(change) => write_change(change, out),
    }
}

fn write_change(change: &Change, out: &mut Vec<u8>) -> io::Result<()> {
    let Change { time, event, id, members, related, mean, min, max, centre, .. } = change;
    // Ids may hold anything, so the list is itself a row of cells, separated by semicolons.
    let members = members.iter().map(|member| text_cell(member)).collect::<Vec<_>>().join(";");
    let related = related.iter().map(u64::to_string).collect::<Vec<_>>().join(";");
    let members = members.replace('"', "\"\"");
    write!(out, "{time},{},{id},\"{members}\",\"{related}\"", text_cell(event))?;
    let centre = match *centre {
        Some(Centre::Plane { x, y }) => [Some(x), Some(y), None, None],
        Some(Centre::Globe { lat, lon }) => [None, None, Some(lat), Some(lon)],
        None => [None; 4],
    };
    [*mean, *min, *max].iter().chain(&centre).try_for_each(|figure| match figure {
        Some(figure) => write!(out, ",{figure}"),
        None => write!(out, ","),
    })
}
