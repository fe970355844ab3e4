//! Profiles as requests that are within the receivers' default limits.

use jlume_formats::{Format, WriteOptions};
use jlume_model::{Profile, Sample, SampleTable};
use prost::Message;

use super::messages::{Label, Push, RawSample, Series};
use crate::targets::Target;

/// Pyroscope's limit on the sample records of one profile, also over OTLP.
const MOST_ROWS: usize = 16_000;
/// It takes 4 MiB, but its rate limit has a burst of only 2 MB.
const MOST_BYTES: usize = 2_000_000;
const MOST_LABEL_CHARS: usize = 256;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Protocol {
    Pyroscope,
    Otlp,
}

impl Protocol {
    pub fn name(self) -> &'static str {
        match self {
            Self::Pyroscope => "pyroscope",
            Self::Otlp => "otlp",
        }
    }

    /// The bodies of the requests that hold the samples of `piece`.
    pub fn requests(self, target: &Target, piece: &Profile) -> Vec<Vec<u8>> {
        let mut profile = piece.clone();
        profile.provenance.target = Some(target.service.clone());
        let resource = target.labels().map(|([_, name], value)| (name.to_owned(), value.to_owned())).collect();
        let options = WriteOptions { resource, ..WriteOptions::default() };
        let mut requests = Vec::new();
        for mut table in std::mem::take(&mut profile.tables) {
            if self == Self::Otlp {
                requests.extend(self.encode(&mut profile, table, &options));
                continue;
            }
            // Each thread's name would be a series of its own, and a tenant may have only 5,000.
            table.samples.iter_mut().for_each(|sample| sample.thread = None);
            let labels = series_labels(target, &table.event.name, piece.provenance.host.as_deref());
            requests.extend(self.encode(&mut profile, table, &options).into_iter().map(|pprof| {
                let series = Series { labels: labels.clone(), samples: vec![RawSample { pprof }] };
                Push { series: vec![series] }.encode_to_vec()
            }));
        }
        requests
    }

    /// A table in as many parts as it takes. It becomes the only one of `profile`.
    fn encode(self, profile: &mut Profile, mut table: SampleTable, options: &WriteOptions) -> Vec<Vec<u8>> {
        table.aggregate(None);
        let rows = std::mem::take(&mut table.samples);
        profile.tables = vec![table];
        let (mut parts, mut encoded): (Vec<&[Sample]>, _) = (rows.chunks(MOST_ROWS).collect(), Vec::new());
        while let Some(part) = parts.pop() {
            profile.tables[0].samples = part.to_vec();
            let (format, mut body) = (if self == Self::Otlp { Format::Otlp } else { Format::Pprof }, Vec::new());
            jlume_formats::write(profile, format, options, &mut body).expect("memory can be written");
            // gzip ends with the size of what it holds.
            let unpacked = body.last_chunk().filter(|_| format == Format::Pprof).map(|size| u32::from_le_bytes(*size));
            if unpacked.map_or(body.len(), |size| size as usize) > MOST_BYTES && part.len() > 1 {
                parts.extend(part.chunks(part.len().div_ceil(2)));
            } else {
                encoded.push(body);
            }
        }
        encoded
    }
}

fn series_labels(target: &Target, event: &str, host: Option<&str>) -> Vec<Label> {
    // These are the names that Grafana knows.
    let name = match event {
        "cpu" => "process_cpu",
        "alloc" | "leak" => "memory",
        "lock" => "block",
        other => other,
    };
    // Processes that shared all labels would be one series, whose profiles Pyroscope may take for duplicates.
    let pid = target.identity.0.to_string();
    // Without `__delta__`, it would subtract each profile of memory from the next.
    let fixed = [("__name__", name), ("__delta__", "false"), ("service_name", &target.service), ("pid", &pid)];
    let known = target.labels().map(|([name, _], value)| (name, value)).chain(host.map(|host| ("host", host)));
    let label = |(name, value): (&str, &str)| Label {
        name: name.to_owned(),
        value: value.chars().take(MOST_LABEL_CHARS).collect(),
    };
    fixed.into_iter().chain(known).map(label).collect()
}

#[cfg(test)]
mod tests {
    use jlume_formats::ReadOptions;
    use jlume_model::Weight;

    use super::*;

    #[test]
    fn a_large_profile_is_split_and_keeps_its_total() {
        let text: String = (0..20_000).map(|row| format!("main;{row:0200} 3\n")).collect();
        let read = |bytes: &[u8]| jlume_formats::read(bytes, &ReadOptions::default()).unwrap();
        let mut profile = read(text.as_bytes());
        let table = profile.tables.remove(0);
        let bodies = Protocol::Pyroscope.encode(&mut profile, table, &WriteOptions::default());
        let parts: Vec<_> = bodies.iter().map(|body| read(body).main_table().unwrap().clone()).collect();
        assert_eq!(parts.iter().map(|part| part.total(Weight::Event)).sum::<u64>(), 60_000);
        assert!(parts.iter().all(|part| part.samples.len() * 200 <= MOST_BYTES), "{} parts", parts.len());
    }
}
