//! Decoding, requests and wrong answers. The end-to-end tests have a real server.

use super::*;
use crate::{Cause, Fault};

impl<F: FnMut(&Device, Block) -> Result<Vec<u16>, Fault>> Transport for F {
    fn read(&mut self, device: &Device, block: Block) -> Result<Vec<u16>, Fault> {
        self(device, block)
    }
}

pub(crate) fn device(unit: u8, fields: Vec<Field>) -> Device {
    Device { link: Link::tcp("meter").unwrap(), unit, timeout: Device::USUAL_TIMEOUT, fields }
}

fn input(address: u16, kind: Type) -> Field {
    Field { kind, ..Field::plain(Table::Input, address) }
}

#[test]
fn every_type_is_read_in_every_order() {
    for (kind, order, words, value) in [
        (Type::U16, Order::Big, &[0xff85][..], 65413.0),
        (Type::I16, Order::Big, &[0xff85], -123.0),
        (Type::I16, Order::Little, &[0x85ff], -123.0),
        (Type::U32, Order::Big, &[0x0102, 0x0304], 16_909_060.0),
        (Type::U32, Order::Little, &[0x0403, 0x0201], 16_909_060.0),
        (Type::U32, Order::WordSwap, &[0x0304, 0x0102], 16_909_060.0),
        (Type::U32, Order::ByteSwap, &[0x0201, 0x0403], 16_909_060.0),
        (Type::I32, Order::Big, &[0xffff, 0xfffe], -2.0),
        (Type::U64, Order::WordSwap, &[0, 0, 1, 0], 4_294_967_296.0),
        (Type::I64, Order::Big, &[0xffff, 0xffff, 0xffff, 0xfffd], -3.0),
        (Type::F32, Order::Big, &[0x4366, 0x199a], 230.1),
        (Type::F32, Order::Big, &[0, 1], 1e-45),
        (Type::F64, Order::Big, &[0xc004, 0, 0, 0], -2.5),
    ] {
        assert_eq!(
            Field { order, ..input(0, kind) }.decode(words),
            Ok(value),
            "{kind:?} {order:?}"
        );
    }
}

#[test]
fn a_decimal_scale_and_offset_give_the_exact_decimal() {
    let field = Field { scale: 0.01, offset: -40.1, ..input(0, Type::I16) };
    for raw in (i16::MIN..=i16::MAX).step_by(7) {
        let expected = format!("{}e-2", i32::from(raw) - 4010).parse().unwrap();
        assert_eq!(field.decode(&[raw as u16]), Ok(expected));
    }
}

#[test]
fn a_marker_or_a_float_that_is_no_number_is_a_fault() {
    let cause = |field: Field, words: &[u16]| field.decode(words).map_err(|fault| fault.cause);
    for marker in [-32768.0, 32768.0] {
        let field = Field { invalid: vec![marker], scale: 0.1, ..input(0, Type::I16) };
        assert_eq!(cause(field.clone(), &[0x8000]), Err(Cause::NotMeasured));
        assert_eq!(cause(field, &[0x8001]), Ok(-3276.7));
    }
    for words in [[0x7fc0, 0], [0xff80, 0]] {
        assert_eq!(cause(input(0, Type::F32), &words), Err(Cause::Implausible));
    }
}

/// Each register holds its address, but for 12, which is refused. Gives the values and requests.
fn sample(reader: &mut Reader) -> (Vec<Option<f64>>, Vec<(u16, u16)>) {
    let mut asked = Vec::new();
    let values = reader.sample(&mut |_: &Device, Block { start, count, .. }| {
        asked.push((start, count));
        let words = Vec::from_iter(start..=start + (count - 1));
        if words.contains(&12) { Err(Fault::new(Cause::Exception, "no")) } else { Ok(words) }
    });
    (values.unwrap().into_iter().map(Result::ok).collect(), asked)
}

#[test]
fn neighbours_go_in_one_request_up_to_its_limit_and_a_gap_is_not_read() {
    let fields =
        vec![input(3, Type::U16), input(0, Type::U32), input(1, Type::U16), input(2, Type::U16)];
    let apart = [input(5, Type::U16), Field::plain(Table::Holding, 4), input(65535, Type::U16)];
    let (values, asked) = sample(&mut Reader::new(device(1, [fields, apart.into()].concat())));
    assert_eq!(values, [3.0, 1.0, 1.0, 2.0, 5.0, 4.0, 65535.0].map(Some));
    assert_eq!(asked, [(4, 1), (0, 4), (5, 1), (65535, 1)]);

    let floats = (0..63).map(|n| input(100 + 2 * n, Type::F32)).collect();
    assert_eq!(sample(&mut Reader::new(device(1, floats))).1, [(100, 124), (224, 2)]);
}

#[test]
fn a_refused_address_costs_only_its_own_field() {
    let mut reader = Reader::new(device(1, [11, 12, 13].map(|it| input(it, Type::U16)).into()));
    assert_eq!(sample(&mut reader).0, [Some(11.0), None, Some(13.0)]);
    assert_eq!(sample(&mut reader).1, [(11, 1), (12, 1), (13, 1)]);
}

#[test]
fn a_tcp_address_may_leave_out_the_usual_port() {
    let shown = |address| Link::tcp(address).ok().map(|link| link.to_string());
    assert_eq!(
        ["meter", "[::1]", "a.b:1502"].map(|it| shown(it).unwrap()),
        ["meter:502", "[::1]:502", "a.b:1502"]
    );
    assert_eq!(
        ["", "tcp://meter:502", "meter:0", "meter:x", "::1"].map(shown),
        [const { None }; 5]
    );
}

#[test]
fn an_answer_that_does_not_fit_is_a_fault_and_a_connection_closed_while_idle_is_none() {
    use std::io::{Read, Write};
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let link = Link::tcp(&listener.local_addr().unwrap().to_string()).unwrap();
    // Each is a length, a unit, a function and data, and then the server hangs up.
    let sound: &[u8] = &[7, 1, 4, 4, 0, 5, 0, 6];
    let (short, of_another) = (&[5, 1, 4, 2, 0, 5][..], &[7, 2, 4, 4, 0, 5, 0, 6][..]);
    std::thread::spawn(move || {
        for answer in [short, of_another, &[3, 1, 4, 200], sound, sound] {
            let (mut stream, mut request) = (listener.accept().unwrap().0, [0; 12]);
            stream.read_exact(&mut request).unwrap();
            stream.write_all(&[&request[..5], answer].concat()).unwrap();
        }
    });
    let device = Device { link, timeout: Span::from_secs(60), ..device(1, Vec::new()) };
    let (mut line, block) = (Line::default(), Block { table: Table::Input, start: 0, count: 2 });
    let mut read = || line.read(&device, block).map_err(|fault| fault.cause);
    assert_eq!([read(), read()], [Err(Cause::Checksum), Err(Cause::Checksum)]);
    assert!(read().is_err());
    assert_eq!([read(), read()], [Ok(vec![5, 6]), Ok(vec![5, 6])]);
}
