//! A broker that seems far away: a relay on loopback delays every byte, and takes any amount of them meanwhile.

use std::io::{Read, Write};
use std::net::{Ipv4Addr, Shutdown, TcpListener, TcpStream};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use weir_harness::{Broker, free_port};

const CHUNK_BYTES: usize = 256 << 10;

/// Also returns the address at which it is that far away. Its own address stays near.
pub fn broker(round_trip: Duration) -> (Broker, String) {
    if round_trip.is_zero() {
        let broker = Broker::start();
        let address = broker.address.clone();
        return (broker, address);
    }
    let (relay, port) = (TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap(), free_port());
    let address = relay.local_addr().unwrap().to_string();
    // A listener of its own advertises the relay, or clients would go round it after their first request.
    let broker = Broker::start_with(&format!(
        "listeners=PLAINTEXT://{{broker}},CONTROLLER://{{controller}},FAR://127.0.0.1:{port}\n\
         advertised.listeners=PLAINTEXT://{{broker}},FAR://{address}\n\
         listener.security.protocol.map=PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,FAR:PLAINTEXT"
    ));
    thread::spawn(move || {
        for client in relay.incoming().flatten() {
            if let Ok(server) = TcpStream::connect((Ipv4Addr::LOCALHOST, port)) {
                carry(client.try_clone().unwrap(), server.try_clone().unwrap(), round_trip / 2);
                carry(server, client, round_trip / 2);
            }
        }
    });
    (broker, address)
}

/// One direction. The queue needs no bound, since a client has only so many requests under way.
fn carry(mut from: TcpStream, mut to: TcpStream, delay: Duration) {
    let (queue, queued) = mpsc::channel();
    thread::spawn(move || {
        let mut buffer = vec![0; CHUNK_BYTES];
        while let Ok(count @ 1..) = from.read(&mut buffer)
            && queue.send((Instant::now() + delay, buffer[..count].to_vec())).is_ok()
        {}
    });
    thread::spawn(move || {
        let _ = to.set_nodelay(true);
        let _ = queued.iter().try_for_each(|(due, bytes)| {
            thread::sleep(due.saturating_duration_since(Instant::now()));
            to.write_all(&bytes)
        });
        let _ = to.shutdown(Shutdown::Both);
    });
}
