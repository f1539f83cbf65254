//! The clusters as bytes: a version, the next id, and four little-endian words for each cluster.

use isotherm_sdk::{Error, Time};

use crate::{Cluster, MAX_CLUSTERS, MEMORY};

const VERSION: u8 = 1;

/// Ids are keys, and a key holds whole numbers up to this.
const MAX_ID: u64 = 1 << f64::MANTISSA_DIGITS;

pub(crate) fn write(next_id: u64, clusters: &[Cluster]) -> Vec<u8> {
    let words = clusters.iter().flat_map(|&Cluster { id, centre, weight, used }| {
        [id, centre.to_bits(), weight.into(), used.0.cast_unsigned()]
    });
    let words = [next_id].into_iter().chain(words);
    [VERSION].into_iter().chain(words.flat_map(u64::to_le_bytes)).collect()
}

pub(crate) fn read(bytes: &[u8]) -> Result<(u64, Vec<Cluster>), Error> {
    let Some((&VERSION, body)) = bytes.split_first() else {
        return Err("the clusters were saved by a version that this one cannot read".into());
    };
    parse(body).ok_or_else(|| "the saved clusters are damaged".into())
}

fn parse(body: &[u8]) -> Option<(u64, Vec<Cluster>)> {
    let ([next_id, words @ ..], []) = body.as_chunks() else { return None };
    let (rows, []) = words.as_chunks::<4>() else { return None };
    let next_id = u64::from_le_bytes(*next_id);
    let cluster = |row: &[[u8; 8]; 4]| {
        let [id, centre, weight, used] = row.map(u64::from_le_bytes);
        let (centre, weight) = (f64::from_bits(centre), u32::try_from(weight).ok()?);
        let sound = id < next_id && centre.is_finite() && (1..=MEMORY).contains(&weight);
        sound.then_some(Cluster { id, centre, weight, used: Time(used.cast_signed()) })
    };
    let clusters: Vec<_> = rows.iter().map(cluster).collect::<Option<_>>()?;
    let sorted = clusters.is_sorted_by_key(|cluster| cluster.centre);
    (sorted && clusters.len() <= MAX_CLUSTERS && next_id < MAX_ID).then_some((next_id, clusters))
}
