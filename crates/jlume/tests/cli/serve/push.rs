//! Pushing to an OpenTelemetry Collector and to Pyroscope's push service.

use std::io::{Read, Write};
use std::net::TcpListener;

use jlume_testkit::{Receiver, Stacks, spare_address, wait_until};

use super::Scene;

fn pushes(scene: &Scene, receiver: &str, outcome: &str) -> f64 {
    scene.server.metric(&format!("jlume_pushes_total{{receiver=\"{receiver}\",outcome=\"{outcome}\"}}"))
}

/// The sum of the first values of the samples in the profiles whose line of types starts so.
fn total(received: &str, types: &str) -> u64 {
    let profiles = received.split("map[").filter_map(|profile| profile.split_once('\n')?.1.strip_prefix(types));
    let values = profiles.flat_map(|profile| profile.lines().skip(1)).map(|line| line.rsplit_once(" [").unwrap().1);
    values.map(|values| values.split([' ', ']']).next().unwrap().parse::<u64>().unwrap()).sum()
}

#[test]
fn receivers_get_the_historys_totals_after_an_outage_and_a_restart() {
    let [Some(otlp), Some(pyroscope)] = ["otlp", "pyroscope"].map(Receiver::new) else { return };
    let config = format!(
        "continuous.events = ['cpu', 'wall']\n[push]\notlp.url = '{}'\n\
         pyroscope = {{ url = '{}', headers.X-Scope-OrgID = 'shop' }}",
        otlp.url, pyroscope.url
    );
    let mut receivers = [otlp, pyroscope];
    receivers.iter_mut().for_each(Receiver::start);
    let mut scene = Scene::new(&config);
    wait_until("both have a profile", || receivers.iter().all(|receiver| receiver.received().contains("Till.price")));
    receivers.iter_mut().for_each(Receiver::stop);
    let logged = scene.server.log().len();
    scene.jvm.wait();
    wait_until("the samplers have ended", || scene.server.metric("jlume_samplers") == 0.0);
    let is_waiting = scene.server.metric("jlume_push_queue_bytes") > 0.0;
    assert!(is_waiting && !scene.server.log().contains("dropped"), "{}", &scene.server.log()[logged..]);
    scene.restart(&config);
    wait_until("both have failed", || scene.server.log().matches("; trying again").count() >= 2);
    receivers.iter_mut().for_each(Receiver::start);
    wait_until("the queues are empty", || scene.server.metric("jlume_push_queue_bytes") == 0.0);

    let [otlp, pyroscope] = receivers.each_ref().map(Receiver::received);
    for event in ["cpu", "wall"] {
        let history = scene.server.get(&format!("/v1/history?service={}&event={event}&format=collapsed", scene.name));
        let (stored, types) =
            (Stacks::parse(&history.expect(200)).total(), format!("samples/count {event}/nanoseconds"));
        assert_eq!([total(&otlp, &types), total(&pyroscope, &types)], [stored; 2], "{}", scene.server.log());
    }
    let (name, pid) = (&scene.name, scene.jvm.pid());
    for label in [format!("service.name:{name}"), format!("process.pid:{pid} "), "<thread.name=cashier>".to_owned()] {
        assert!(otlp.contains(&label), "{label} in {otlp:.2000}");
    }
    for label in ["__name__:process_cpu ", "__name__:wall ", &format!("service_name:{name}"), "tenant:shop"] {
        assert!(pyroscope.contains(label), "{label} in {pyroscope:.2000}");
    }
}

#[test]
fn a_full_queue_and_a_refusal_are_counted() {
    let full = Scene::new(&format!("[push]\nqueue_size = '0KiB'\notlp.url = 'http://{}'", spare_address()));
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let refused = Scene::new(&format!("push.otlp.url = 'http://{}'", listener.local_addr().unwrap()));
    // First it is too busy, and then it has a partial success that rejects one profile.
    let answers = [("503 Busy", &b""[..]), ("200 OK", b"\x0a\x0b\x08\x01\x12\x07too old")];
    for ((status, body), mut stream) in answers.into_iter().zip(listener.incoming().flatten()) {
        stream.read_exact(&mut [0]).unwrap();
        write!(stream, "HTTP/1.1 {status}\r\nconnection: close\r\ncontent-length: {}\r\n\r\n", body.len()).unwrap();
        stream.write_all(body).unwrap();
        let _ = stream.read_to_end(&mut Vec::new());
    }
    wait_until("it is rejected", || pushes(&refused, "otlp", "rejected") == 1.0);
    let log = refused.server.log();
    assert!(log.contains("503 Service Unavailable; trying again") && log.contains("too old"), "{log}");
    wait_until("it drops", || pushes(&full, "otlp", "dropped") > 0.0);
    assert_eq!(full.server.metric("jlume_push_queue_bytes"), 0.0);
}
