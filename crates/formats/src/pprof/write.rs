//! A table as a gzipped pprof profile.

use std::io::{self, Write};

use flate2::Compression;
use flate2::write::GzEncoder;
use jlume_model::{Profile, SampleTable, Unit};
use prost::Message;
use prost::bytes::Bytes;

use super::proto;
use crate::WriteOptions;
use crate::flat::{self, Flat, Row};

pub(crate) fn write(
    profile: &Profile,
    table: &SampleTable,
    options: &WriteOptions,
    out: &mut impl Write,
) -> io::Result<()> {
    let mut flat = Flat::new(profile, table, options);
    let (event, provenance) = (&table.event, &profile.provenance);
    let (name, unit) = (flat::sample_type(&event.name), flat.unit_name());
    let counts_samples = flat.unit == Unit::Samples;
    let period = flat.period;
    let mut value_type =
        |kind, unit| proto::ValueType { kind: flat.string(kind) as u64, unit: flat.string(unit) as u64 };
    // pprof shows the last type first. The period's type names the event where the samples are only counted.
    let weight_type = value_type(name, if period.is_some() { "nanoseconds" } else { unit });
    let mut sample_type = vec![value_type("samples", "count")];
    sample_type.extend((period.is_some() || !counts_samples).then_some(weight_type));
    let values = |row: &Row| match period {
        Some(period) => vec![row.weight, row.weight.saturating_mul(period)],
        None if counts_samples => vec![row.weight],
        None => vec![row.count, row.weight],
    };
    let key = flat.string("thread") as u64;
    let sample = |row| proto::Sample {
        location_id: flat.stack(row).map(id).collect(),
        value: values(row).into_iter().map(flat::value).collect(),
        label: row.thread.map(|name| proto::Label { key, text: name as u64 }).into_iter().collect(),
    };
    let sample = flat.rows.iter().map(|row| sample(row).encode_to_vec().into()).collect();
    let losses = provenance.losses.iter().map(|loss| format!("Samples lost, {}: {}.", loss.reason, loss.samples));
    let comments = losses.chain(provenance.notes.iter().cloned());
    let message = proto::Profile {
        sample_type,
        sample,
        time_nanos: provenance.start.map_or(0, |start| start.nanos()),
        duration_nanos: provenance.duration().map_or(0, |duration| duration.as_nanos() as u64),
        period_type: Some(weight_type),
        period: period.unwrap_or(0),
        comment: comments.map(|comment| flat.string(&comment) as u64).collect(),
        ..tables(&flat)
    };
    let mut gzip = GzEncoder::new(out, Compression::default());
    gzip.write_all(&message.encode_to_vec())?;
    gzip.finish().map(drop)
}

/// Ids start at 1.
fn id(index: usize) -> u64 {
    index as u64 + 1
}

fn tables(flat: &Flat) -> proto::Profile {
    // Saying that a mapping has functions keeps pprof from looking for its file.
    let mapping = |index, name: usize| proto::Mapping { id: id(index), filename: name as u64, has_functions: true };
    // pprof demangles and shortens a name that equals the system name, so there is none.
    let function = |index, name: usize| proto::Function { id: id(index), name: name as u64, ..Default::default() };
    let location = flat.locations.iter().map(|(index, location)| proto::Location {
        id: id(index.index()),
        mapping_id: location.module.map_or(0, id),
        address: 0,
        line: vec![proto::Line { function_id: id(location.function), line: location.line.into() }],
    });
    proto::Profile {
        mapping: flat.modules.iter().map(|(index, name)| mapping(index.index(), *name)).collect(),
        function: flat.functions.iter().map(|(index, name)| function(index.index(), *name)).collect(),
        location: location.collect(),
        string_table: flat.strings.iter().map(|(_, text)| Bytes::copy_from_slice(text.as_bytes())).collect(),
        ..Default::default()
    }
}
