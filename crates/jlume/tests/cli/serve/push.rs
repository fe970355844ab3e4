//! Pushing to receivers that are down at first.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use jlume_testkit::{Answer, Stacks, decode_otlp, wait_until};

use super::{Scene, stacks};

/// Keeps the head and body of each request while it is up, and otherwise answers 503.
#[derive(Default)]
struct Receiver {
    is_up: AtomicBool,
    requests: Mutex<Vec<(String, Vec<u8>)>>,
}

impl Receiver {
    fn start() -> (Arc<Self>, String) {
        let (receiver, listener) = (Arc::<Self>::default(), TcpListener::bind("127.0.0.1:0").unwrap());
        let started = (receiver.clone(), format!("http://{}", listener.local_addr().unwrap()));
        std::thread::spawn(move || {
            listener.incoming().flatten().for_each(|stream| receiver.answer(stream).unwrap_or(()))
        });
        started
    }

    fn answer(&self, stream: std::net::TcpStream) -> Option<()> {
        let mut input = BufReader::new(&stream);
        let head: Vec<_> = input.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
        let mut body = vec![0; head.iter().find_map(|line| line.strip_prefix("content-length: "))?.parse().ok()?];
        input.read_exact(&mut body).ok()?;
        let is_up = self.is_up.load(Relaxed);
        self.requests.lock().unwrap().extend(is_up.then(|| (head.join("\n"), body)));
        write!(&stream, "HTTP/1.1 {} x\r\nconnection: close\r\n\r\n", if is_up { 200 } else { 503 }).ok()
    }
}

#[test]
fn receivers_get_the_historys_totals_after_an_outage_and_a_restart() {
    let (receiver, url) = Receiver::start();
    let config = format!("[push]\notlp.url = '{url}'\npyroscope = {{ url = '{url}', headers.X-Scope-OrgID = 'shop' }}");
    let mut scene = Scene::new(&config);
    wait_until("both have failed", || scene.server.log().matches("503 Service Unavailable; trying again").count() == 2);
    scene.jvm.wait();
    wait_until("the sampler has ended", || scene.server.metric("jlume_samplers") == 0.0);
    scene.restart(&config);
    assert!(scene.server.metric("jlume_push_queue_bytes") > 0.0);
    receiver.is_up.store(true, Relaxed);
    wait_until("the queues are empty", || scene.server.metric("jlume_push_queue_bytes") == 0.0);

    let history = scene.server.get(&format!("/v1/history?service={}&format=collapsed", scene.name));
    let (mut pyroscope, mut otlp) = (0, 0);
    for (head, body) in receiver.requests.lock().unwrap().drain(..) {
        if head.starts_with(&format!("POST /ingest?name={}%7B", scene.name)) {
            assert!(head.contains("&format=pprof") && head.contains("x-scope-orgid: shop"), "{head}");
            pyroscope += stacks(&Answer { status: 200, body }).total();
        } else {
            assert!(head.starts_with("POST /v1development/profiles "), "{head}");
            let Some(text) = decode_otlp(&body) else { return };
            assert!(
                text.contains(&format!("service.name:{}", scene.name))
                    && text.contains("samples/count cpu/nanoseconds")
            );
            let values = text.lines().skip(2).map(|line| line.rsplit_once(" [").unwrap().1.trim_end_matches(']'));
            otlp += values.map(|value| value.parse::<u64>().unwrap()).sum::<u64>();
        }
    }
    let total = Stacks::parse(&history.expect(200)).total();
    assert!(total > 0);
    assert_eq!((pyroscope, otlp), (total, total));
}

#[test]
fn a_full_queue_drops_and_counts() {
    let scene = Scene::new(&format!("[push]\nqueue_size = '0KiB'\notlp.url = '{}'", Receiver::start().1));
    wait_until("it drops", || scene.server.metric("jlume_pushes_total{receiver=\"otlp\",outcome=\"dropped\"}") > 0.0);
    assert_eq!(scene.server.metric("jlume_push_queue_bytes"), 0.0);
}
