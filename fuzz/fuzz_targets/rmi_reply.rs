#![no_main]

use jlume_control::jmx::{Address, read_return};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    // The start of a normal return, or of an exception, saves the fuzzer from finding it.
    for kind in [1, 2] {
        let message = [&[0x51, 0xac, 0xed, 0, 5, 0x77, 1, kind], bytes].concat();
        if let Ok(reply) = read_return(&message[..], false) {
            let value = reply.value();
            let _ = (value.class(), value.integer(), value.bytes(), value.string_map().count());
            let _ = value.items().filter_map(|item| item.item("id")).count();
        }
    }
    // A service URL can hold a stub, which is how a registry answers too.
    let stub = base64::Engine::encode(&base64::prelude::BASE64_STANDARD, [&[0xac, 0xed, 0, 5], bytes].concat());
    let _ = format!("service:jmx:rmi:///stub/{stub}").parse::<Address>();
});
