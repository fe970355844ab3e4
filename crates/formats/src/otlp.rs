//! A table as the body of an OpenTelemetry export request, in version 1.10 of the profiles protocol.

use std::io::{self, Write};

use hashbrown::HashMap;
use jlume_model::{FrameKind, Interner, Profile, Provenance, SampleTable, Unit};
use prost::Message;

use crate::WriteOptions;
use crate::flat::{self, Flat};

pub(crate) fn write(
    profile: &Profile,
    table: &SampleTable,
    options: &WriteOptions,
    out: &mut impl Write,
) -> io::Result<()> {
    let mut flat = Flat::new(profile, table, options);
    let (event, provenance) = (&table.event, &profile.provenance);
    let (name, unit, counts_samples) = (flat::sample_type(&event.name), flat.unit_name(), flat.unit == Unit::Samples);
    let period = flat.period;
    let mut value_type =
        |kind, unit| Some(proto::ValueType { kind: flat.string(kind) as u64, unit: flat.string(unit) as u64 });
    // Receivers take the event's name from the period's type, and Pyroscope refuses that without a period.
    let sample_type = value_type(if counts_samples { "samples" } else { name }, unit);
    let period_type = value_type(name, if period.is_some() { "nanoseconds" } else { unit });
    let (samples, dictionary) = samples(&mut flat);
    let message = proto::Profile {
        sample_type,
        samples,
        time_unix_nano: provenance.start.map_or(0, |start| start.nanos()),
        duration_nano: provenance.duration().map_or(0, |duration| duration.as_nanos() as u64),
        period_type,
        period: period.unwrap_or(1),
    };
    let scope = Some(proto::Scope { name: "jlume".to_owned(), version: env!("CARGO_PKG_VERSION").to_owned() });
    let scope_profiles = vec![proto::ScopeProfiles { scope, profiles: vec![message] }];
    let resource_profiles =
        vec![proto::ResourceProfiles { resource: Some(resource(provenance, options)), scope_profiles }];
    out.write_all(&proto::Request { resource_profiles, dictionary: Some(dictionary) }.encode_to_vec())
}

fn resource(provenance: &Provenance, options: &WriteOptions) -> proto::Resource {
    let text = |value: &Option<String>| value.clone().map(proto::AnyValue::of_text);
    let attributes = [
        ("service.name", text(&provenance.target)),
        ("host.name", text(&provenance.host)),
        ("process.pid", provenance.pid.map(|pid| proto::AnyValue { text: None, integer: Some(pid.into()) })),
        ("process.runtime.description", text(&provenance.runtime)),
    ];
    let further =
        options.resource.iter().map(|(key, value)| (key.as_str(), Some(proto::AnyValue::of_text(value.clone()))));
    let present = attributes.into_iter().filter(|(_, value)| value.is_some()).chain(further);
    proto::Resource { attributes: present.map(|(key, value)| proto::KeyValue { key: key.to_owned(), value }).collect() }
}

/// Entry 0 of every table of the dictionary is blank.
fn table<T: Default>(entries: impl Iterator<Item = T>) -> Vec<T> {
    std::iter::once(T::default()).chain(entries).collect()
}

fn entry(index: usize) -> u64 {
    index as u64 + 1
}

fn samples(flat: &mut Flat) -> (Vec<proto::Sample>, proto::Dictionary) {
    let (thread_key, frame_key) = (flat.string("thread.name"), flat.string("profile.frame.type"));
    let strings: Vec<_> = flat.strings.iter().map(|(_, text)| text).collect();
    let mut attributes = Interner::default();
    let mut attribute = |key: usize, value: Option<_>| -> Vec<u64> {
        value.map(|value: &str| entry(attributes.intern((key, value.to_owned())).index())).into_iter().collect()
    };
    let mut stacks = Interner::default();
    let mut threads = HashMap::new();
    let samples = flat.rows.iter().map(|row| proto::Sample {
        stack_index: entry(stacks.intern(flat.stack(row).map(entry).collect::<Vec<_>>()).index()),
        attribute_indices: threads
            .entry(row.thread)
            .or_insert_with(|| attribute(thread_key, row.thread.map(|name| strings[name])))
            .clone(),
        values: vec![flat::value(row.weight)],
    });
    let samples = samples.collect();
    let locations = table(flat.locations.iter().map(|(_, location)| proto::Location {
        mapping_index: location.module.map_or(0, entry),
        lines: vec![proto::Line { function_index: entry(location.function), line: location.line.into() }],
        attribute_indices: attribute(frame_key, frame_type(location.kind)),
    }));
    let dictionary = proto::Dictionary {
        mappings: table(flat.modules.iter().map(|(_, name)| proto::Mapping { filename: *name as u64 })),
        locations,
        functions: table(flat.functions.iter().map(|(_, name)| proto::Function { name: *name as u64 })),
        links: vec![proto::Link { trace_id: vec![0; 16], span_id: vec![0; 8] }],
        strings: strings.iter().map(|text| (*text).to_owned()).collect(),
        attributes: table(attributes.iter().map(|(_, (key, value))| proto::Attribute {
            key: *key as u64,
            value: Some(proto::AnyValue::of_text(value.clone())),
        })),
        stacks: table(stacks.iter().map(|(_, stack)| proto::Stack { location_indices: stack.clone() })),
    };
    (samples, dictionary)
}

fn frame_type(kind: FrameKind) -> Option<&'static str> {
    match kind {
        FrameKind::Kernel => Some("kernel"),
        FrameKind::Vm | FrameKind::Native => Some("native"),
        _ => (kind.is_java() || kind == FrameKind::Stub).then_some("jvm"),
    }
}

/// The messages, with only the fields that jlume writes. An `int32` that is not negative is encoded as a `uint64` is.
mod proto {
    use prost::Message;

    #[derive(Message)]
    pub struct Request {
        #[prost(message, repeated, tag = "1")]
        pub resource_profiles: Vec<ResourceProfiles>,
        #[prost(message, optional, tag = "2")]
        pub dictionary: Option<Dictionary>,
    }

    #[derive(Message)]
    pub struct ResourceProfiles {
        #[prost(message, optional, tag = "1")]
        pub resource: Option<Resource>,
        #[prost(message, repeated, tag = "2")]
        pub scope_profiles: Vec<ScopeProfiles>,
    }

    #[derive(Message)]
    pub struct Resource {
        #[prost(message, repeated, tag = "1")]
        pub attributes: Vec<KeyValue>,
    }

    #[derive(Message)]
    pub struct KeyValue {
        #[prost(string, tag = "1")]
        pub key: String,
        #[prost(message, optional, tag = "2")]
        pub value: Option<AnyValue>,
    }

    /// One of the fields is set.
    #[derive(Message)]
    pub struct AnyValue {
        #[prost(string, optional, tag = "1")]
        pub text: Option<String>,
        #[prost(int64, optional, tag = "3")]
        pub integer: Option<i64>,
    }

    impl AnyValue {
        pub fn of_text(text: String) -> Self {
            Self { text: Some(text), integer: None }
        }
    }

    #[derive(Message)]
    pub struct ScopeProfiles {
        #[prost(message, optional, tag = "1")]
        pub scope: Option<Scope>,
        #[prost(message, repeated, tag = "2")]
        pub profiles: Vec<Profile>,
    }

    #[derive(Message)]
    pub struct Scope {
        #[prost(string, tag = "1")]
        pub name: String,
        #[prost(string, tag = "2")]
        pub version: String,
    }

    #[derive(Message)]
    pub struct Profile {
        #[prost(message, optional, tag = "1")]
        pub sample_type: Option<ValueType>,
        #[prost(message, repeated, tag = "2")]
        pub samples: Vec<Sample>,
        #[prost(fixed64, tag = "3")]
        pub time_unix_nano: u64,
        #[prost(uint64, tag = "4")]
        pub duration_nano: u64,
        #[prost(message, optional, tag = "5")]
        pub period_type: Option<ValueType>,
        #[prost(uint64, tag = "6")]
        pub period: u64,
    }

    pub use crate::pprof::proto::ValueType;

    #[derive(Message)]
    pub struct Sample {
        #[prost(uint64, tag = "1")]
        pub stack_index: u64,
        #[prost(uint64, repeated, tag = "2")]
        pub attribute_indices: Vec<u64>,
        #[prost(int64, repeated, tag = "4")]
        pub values: Vec<i64>,
    }

    #[derive(Message)]
    pub struct Dictionary {
        #[prost(message, repeated, tag = "1")]
        pub mappings: Vec<Mapping>,
        #[prost(message, repeated, tag = "2")]
        pub locations: Vec<Location>,
        #[prost(message, repeated, tag = "3")]
        pub functions: Vec<Function>,
        #[prost(message, repeated, tag = "4")]
        pub links: Vec<Link>,
        #[prost(string, repeated, tag = "5")]
        pub strings: Vec<String>,
        #[prost(message, repeated, tag = "6")]
        pub attributes: Vec<Attribute>,
        #[prost(message, repeated, tag = "7")]
        pub stacks: Vec<Stack>,
    }

    #[derive(Message)]
    pub struct Mapping {
        #[prost(uint64, tag = "4")]
        pub filename: u64,
    }

    #[derive(Message)]
    pub struct Location {
        #[prost(uint64, tag = "1")]
        pub mapping_index: u64,
        #[prost(message, repeated, tag = "3")]
        pub lines: Vec<Line>,
        #[prost(uint64, repeated, tag = "4")]
        pub attribute_indices: Vec<u64>,
    }

    #[derive(Message)]
    pub struct Line {
        #[prost(uint64, tag = "1")]
        pub function_index: u64,
        #[prost(uint64, tag = "2")]
        pub line: u64,
    }

    #[derive(Message)]
    pub struct Function {
        #[prost(uint64, tag = "1")]
        pub name: u64,
    }

    #[derive(Message)]
    pub struct Link {
        #[prost(bytes = "vec", tag = "1")]
        pub trace_id: Vec<u8>,
        #[prost(bytes = "vec", tag = "2")]
        pub span_id: Vec<u8>,
    }

    #[derive(Message)]
    pub struct Attribute {
        #[prost(uint64, tag = "1")]
        pub key: u64,
        #[prost(message, optional, tag = "2")]
        pub value: Option<AnyValue>,
    }

    #[derive(Message)]
    pub struct Stack {
        /// Innermost first.
        #[prost(uint64, repeated, tag = "1")]
        pub location_indices: Vec<u64>,
    }
}
