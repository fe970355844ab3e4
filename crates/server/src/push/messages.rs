//! The receivers' messages around a profile, with only the fields that jlume uses.

use prost::Message;

/// Pyroscope's `push.v1.PushRequest`.
#[derive(Message)]
pub(super) struct Push {
    #[prost(message, repeated, tag = "1")]
    pub series: Vec<Series>,
}

#[derive(Message)]
pub(super) struct Series {
    #[prost(message, repeated, tag = "1")]
    pub labels: Vec<Label>,
    #[prost(message, repeated, tag = "2")]
    pub samples: Vec<RawSample>,
}

#[derive(Clone, Message)]
pub(super) struct Label {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(string, tag = "2")]
    pub value: String,
}

#[derive(Message)]
pub(super) struct RawSample {
    #[prost(bytes = "vec", tag = "1")]
    pub pprof: Vec<u8>,
}

/// OTLP's `ExportProfilesServiceResponse`.
#[derive(Message)]
pub(super) struct Exported {
    #[prost(message, optional, tag = "1")]
    pub partial_success: Option<PartialSuccess>,
}

#[derive(Message)]
pub(super) struct PartialSuccess {
    #[prost(int64, tag = "1")]
    pub rejected_profiles: i64,
    #[prost(string, tag = "2")]
    pub error_message: String,
}

/// The `google.rpc.Status` with which a Collector refuses.
#[derive(Message)]
pub(super) struct Status {
    #[prost(string, tag = "2")]
    pub message: String,
}
