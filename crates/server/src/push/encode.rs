//! Profiles as requests that are within the receivers' default limits.

use jlume_formats::{Format, WriteOptions};
use jlume_model::{Profile, Sample, Timestamp};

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

    /// The requests that hold the samples of `piece`, as the queue stores them.
    pub fn requests(self, target: &Target, piece: &Profile) -> Vec<Vec<u8>> {
        let mut profile = piece.clone();
        profile.provenance.target = Some(target.service.clone());
        let resource = target.labels().map(|([_, name], value)| (name.to_owned(), value.to_owned())).collect();
        let query = if self == Self::Pyroscope { ingest_query(target, piece) } else { String::new() };
        let bodies = self.bodies(profile, &WriteOptions { resource, ..WriteOptions::default() });
        bodies.iter().map(|body| [query.as_bytes(), b"\n", body].concat()).collect()
    }

    fn bodies(self, mut profile: Profile, options: &WriteOptions) -> Vec<Vec<u8>> {
        let mut bodies = Vec::new();
        for mut table in std::mem::take(&mut profile.tables) {
            table.aggregate(None);
            let rows = std::mem::take(&mut table.samples);
            profile.tables = vec![table];
            let mut parts: Vec<&[Sample]> = rows.chunks(MOST_ROWS).collect();
            while let Some(part) = parts.pop() {
                profile.tables[0].samples = part.to_vec();
                let (format, mut body) = (if self == Self::Otlp { Format::Otlp } else { Format::Pprof }, Vec::new());
                jlume_formats::write(&profile, format, options, &mut body).expect("memory can be written");
                // gzip ends with the size of what it holds.
                let unpacked =
                    body.last_chunk().filter(|_| format == Format::Pprof).map(|size| u32::from_le_bytes(*size));
                if unpacked.map_or(body.len(), |size| size as usize) > MOST_BYTES && part.len() > 1 {
                    parts.extend(part.chunks(part.len().div_ceil(2)));
                } else {
                    bodies.push(body);
                }
            }
        }
        bodies
    }
}

fn ingest_query(target: &Target, piece: &Profile) -> String {
    // Pyroscope's `name{key=value}` has no way to escape, and these characters need none in a URL either.
    let plain = |text: &str| -> String {
        let chars = text.chars().take(MOST_LABEL_CHARS);
        chars.map(|c| if c.is_ascii_alphanumeric() || "-._".contains(c) { c } else { '_' }).collect()
    };
    let provenance = &piece.provenance;
    let pid = target.identity.0.to_string();
    let labels = target.labels().map(|([name, _], value)| (name, value));
    // Processes that shared all labels would be one series, whose profiles Pyroscope may take for duplicates.
    let labels = labels.chain(provenance.host.as_deref().map(|host| ("host", host))).chain([("pid", pid.as_str())]);
    let labels: Vec<_> = labels.map(|(name, value)| format!("{name}%3D{}", plain(value))).collect();
    let [from, until] = [provenance.start, provenance.end].map(|time| time.unwrap_or_else(Timestamp::now).nanos());
    format!(
        "?name={}%7B{}%7D&from={from}&until={until}&format=pprof&spyName=jlume",
        plain(&target.service),
        labels.join("%2C")
    )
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
        let bodies = Protocol::Pyroscope.bodies(read(text.as_bytes()), &WriteOptions::default());
        let parts: Vec<_> = bodies.iter().map(|body| read(body).main_table().unwrap().clone()).collect();
        assert_eq!(parts.iter().map(|part| part.total(Weight::Event)).sum::<u64>(), 60_000);
        assert!(parts.iter().all(|part| part.samples.len() * 200 <= MOST_BYTES), "{} parts", parts.len());
    }
}
