//! pprof's `profile.proto`.

mod read;
mod write;

pub(crate) use read::{could_start, read};
pub(crate) use write::write;

/// The messages, with only the fields that jlume reads or writes. Text fields are indexes into `string_table`.
pub(crate) mod proto {
    use prost::Message;
    use prost::bytes::Bytes;

    #[derive(Clone, PartialEq, Message)]
    pub struct Profile {
        #[prost(message, repeated, tag = "1")]
        pub sample_type: Vec<ValueType>,
        /// Each an encoded [`Sample`], so that only one at a time is held decoded.
        #[prost(bytes = "bytes", repeated, tag = "2")]
        pub sample: Vec<Bytes>,
        #[prost(message, repeated, tag = "3")]
        pub mapping: Vec<Mapping>,
        #[prost(message, repeated, tag = "4")]
        pub location: Vec<Location>,
        #[prost(message, repeated, tag = "5")]
        pub function: Vec<Function>,
        /// Bytes, because Go writes strings that are not UTF-8.
        #[prost(bytes = "bytes", repeated, tag = "6")]
        pub string_table: Vec<Bytes>,
        #[prost(uint64, tag = "9")]
        pub time_nanos: u64,
        #[prost(uint64, tag = "10")]
        pub duration_nanos: u64,
        #[prost(message, optional, tag = "11")]
        pub period_type: Option<ValueType>,
        #[prost(uint64, tag = "12")]
        pub period: u64,
        #[prost(uint64, repeated, tag = "13")]
        pub comment: Vec<u64>,
    }

    #[derive(Clone, Copy, PartialEq, Message)]
    pub struct ValueType {
        #[prost(uint64, tag = "1")]
        pub kind: u64,
        #[prost(uint64, tag = "2")]
        pub unit: u64,
    }

    #[derive(Clone, PartialEq, Message)]
    pub struct Sample {
        /// Innermost first.
        #[prost(uint64, repeated, tag = "1")]
        pub location_id: Vec<u64>,
        #[prost(int64, repeated, tag = "2")]
        pub value: Vec<i64>,
        #[prost(message, repeated, tag = "3")]
        pub label: Vec<Label>,
    }

    #[derive(Clone, PartialEq, Message)]
    pub struct Label {
        #[prost(uint64, tag = "1")]
        pub key: u64,
        #[prost(uint64, tag = "2")]
        pub text: u64,
    }

    #[derive(Clone, PartialEq, Message)]
    pub struct Mapping {
        #[prost(uint64, tag = "1")]
        pub id: u64,
        #[prost(uint64, tag = "5")]
        pub filename: u64,
        #[prost(bool, tag = "7")]
        pub has_functions: bool,
    }

    #[derive(Clone, PartialEq, Message)]
    pub struct Location {
        #[prost(uint64, tag = "1")]
        pub id: u64,
        #[prost(uint64, tag = "2")]
        pub mapping_id: u64,
        #[prost(uint64, tag = "3")]
        pub address: u64,
        /// Innermost first; all but the last are inlined.
        #[prost(message, repeated, tag = "4")]
        pub line: Vec<Line>,
    }

    #[derive(Clone, PartialEq, Message)]
    pub struct Line {
        #[prost(uint64, tag = "1")]
        pub function_id: u64,
        #[prost(int64, tag = "2")]
        pub line: i64,
    }

    #[derive(Clone, PartialEq, Message)]
    pub struct Function {
        #[prost(uint64, tag = "1")]
        pub id: u64,
        #[prost(uint64, tag = "2")]
        pub name: u64,
        #[prost(uint64, tag = "3")]
        pub system_name: u64,
        #[prost(uint64, tag = "4")]
        pub filename: u64,
    }
}
