//! The reader, the conversion to profiles and the writer, against real JVMs and other parsers.

mod corpus;
